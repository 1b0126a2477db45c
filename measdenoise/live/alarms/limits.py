"""Limits on the denoised value."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from measdenoise.data.arraytypes import Doubles, Mask
from measdenoise.data.patterns import Patterns
from measdenoise.data.result import Flag
from measdenoise.data.settings import check_number
from measdenoise.errors import SettingsError
from measdenoise.live.events import Alarm, AlarmKind, Stretch
from measdenoise.live.source import Group
from measdenoise.measure import within_half_a_turn

NOISE_LEVELS = 2  # The default hysteresis is this many noise levels.
BEYOND_DOUBT = 4  # The tracker's value counts if it passes a limit by this many standard errors.
LONGEST_WAIT = 2.0  # Later samples get this many seconds to settle a doubt. A quiet channel may never send any.
MOST_CHANGES = 8  # No more are reported for one limit in one stretch, since an oscillation could cause thousands.


@dataclass(frozen=True)
class Limit:
    """An alarm for values outside `low` to `high`. It clears once the value is back inside by `hysteresis`.

    Attributes:
        channel: A name, or a pattern with * and ?.
        hysteresis: In the channel's unit. By default twice its noise level, and at most half the range.
    """

    channel: str
    low: float | None = None
    high: float | None = None
    hysteresis: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.channel, str) and self.channel):
            raise SettingsError(f"a limit's channel={self.channel!r} must be a name, or a pattern such as '*'")
        for name in ("low", "high", "hysteresis"):
            if (value := getattr(self, name)) is not None:
                check_number(name, value, 0 if name == "hysteresis" else -1e300, 1e300)
        if self.low is None and self.high is None:
            raise SettingsError(f"the limit on {self.channel!r} has neither a low nor a high value; give one or both")
        if self.room <= (self.hysteresis or 0):
            raise SettingsError(f"low={self.low} must be below high={self.high}, by more than any hysteresis")

    @property
    def room(self) -> float:
        """The width of the allowed range."""
        return math.inf if self.low is None or self.high is None else self.high - self.low

    def rows_of(self, group: Group) -> list[int]:
        pattern = Patterns([self.channel])
        return [row for row, name in enumerate(group.channels) if name == self.channel or pattern.matching([name])]


@dataclass
class _Bound:
    """One end of a limit on one channel, with the state of its alarm."""

    row: int
    kind: AlarmKind
    level: float
    limit: Limit
    active: bool = False
    changed_at: int = -1  # This is the sample at which the alarm was last raised or cleared.

    def excess(self, values: Doubles) -> Doubles:
        """How far the values lie beyond this bound; negative on its allowed side."""
        return values - self.level if self.kind == "high" else self.level - values


class LimitWatch:
    """Raises and clears the alarms of one group's limits.

    The engine's first value for each sample decides. The tracker's comes sooner, and counts if it is beyond doubt.
    A suspect reading, such as a spike or a code, may be a true excursion. So it can raise an alarm, but not clear one.
    """

    def __init__(self, group: Group, limits: Sequence[Limit], period: float | None) -> None:
        self._group = group
        self._period = period
        self._judged = 0  # The engine's values have been judged up to this sample.
        self.bounds: list[_Bound] = []
        for limit in limits:
            sides: tuple[tuple[AlarmKind, float | None], ...] = (("low", limit.low), ("high", limit.high))
            rows = limit.rows_of(group)
            self.bounds += [_Bound(row, kind, at, limit) for row in rows for kind, at in sides if at is not None]

    def anticipate(self, tracked: Stretch, noise: Doubles, errors: Doubles, suspect: Mask) -> Iterator[Alarm]:
        """Judge the tracker's values, with these standard `errors`, for samples that the engine has not reached."""
        fresh = tracked.part(self._judged, tracked.stop)
        own = np.s_[:, fresh.start - tracked.start :]
        yield from self._changes(fresh, noise, BEYOND_DOUBT * errors[own], suspect[own])

    def judge(self, denoised: Stretch, stop: int, noise: Doubles, held_since: Mapping[int, int]) -> Iterator[Alarm]:
        """Judge the engine's values before `stop`. In the rows of `held_since`, all are suspect from that sample."""
        fresh = denoised.part(self._judged, stop)
        self._judged = max(self._judged, stop)
        suspect = denoised.flagged(Flag.INVALID | Flag.SPIKE, fresh.start, fresh.stop)
        for row, first in held_since.items():
            suspect[row, max(first - fresh.start, 0) :] = True
        yield from self._changes(fresh, noise, np.broadcast_to(0.0, fresh.values.shape), suspect)

    def _changes(self, stretch: Stretch, noise: Doubles, doubts: Doubles, suspect: Mask) -> Iterator[Alarm]:
        """Yield the alarms that these values raise or clear. A value must do so anywhere within its doubt."""
        for bound in self.bounds if stretch.values.size else ():
            skipped = max(bound.changed_at + 1 - stretch.start, 0)
            values = stretch.values[bound.row, skipped:]
            if self._period and bound.limit.low is not None and bound.limit.high is not None:
                middle = (bound.limit.low + bound.limit.high) / 2  # The ends bound an arc, which may span the wrap.
                values = within_half_a_turn(values, self._period, of=middle)
            furthest = (np.fmax if bound.kind == "high" else np.fmin).reduce(values, initial=bound.level)
            if furthest == bound.level and not bound.active:  # This usual case takes only one pass.
                continue
            hysteresis = bound.limit.hysteresis
            if hysteresis is None:
                hysteresis = min(NOISE_LEVELS * np.nan_to_num(noise[bound.row]), bound.limit.room / 2)
            excess = bound.excess(values)
            doubt = doubts[bound.row, skipped:]
            inside = (excess <= -hysteresis - doubt) & ~suspect[bound.row, skipped:]
            decisive = np.flatnonzero((excess > doubt) | inside)
            changes = decisive[np.diff(excess[decisive] > 0, prepend=bound.active)]
            if len(changes) > MOST_CHANGES:  # Whole pairs are left out, so the last state is right.
                changes = changes[: MOST_CHANGES - len(changes) % 2]
            for at in changes:
                yield self._change(bound, stretch.start + skipped + int(at), float(values[at]))

    def _change(self, bound: _Bound, sample: int, value: float) -> Alarm:
        bound.active = not bound.active
        bound.changed_at = sample
        name, unit = self._group.channels[bound.row], self._group.units[bound.row]
        side = "above" if (bound.kind == "high") == bound.active else "below"
        level, found = (f"{number:.6g} {unit or ''}".rstrip() for number in (bound.level, value))
        message = f"{name} is {'' if bound.active else 'back '}{side} {level}, at {found}"
        return Alarm(bound.kind, name, bound.active, message, time.time(), sample, value)
