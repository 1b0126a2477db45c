"""What a monitor knows about one group: its counts, its newest values and its alarms."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from measdenoise.data.arraytypes import Doubles, Mask
from measdenoise.data.findings import Doubt
from measdenoise.data.result import DIAGNOSTIC_STEP
from measdenoise.data.settings import Settings
from measdenoise.engine.latency import Latency
from measdenoise.errors import DataError
from measdenoise.live.alarms.invalid import InvalidWatch
from measdenoise.live.alarms.limits import LONGEST_WAIT, Limit, LimitWatch
from measdenoise.live.alarms.noise import NoiseWatch
from measdenoise.live.backlog import joined
from measdenoise.live.deadlines import Arrivals
from measdenoise.live.events import Alarm, AlarmKind, Listener, Stretch
from measdenoise.live.pace import Pace
from measdenoise.live.source import LONGEST_GAP, Block, Group
from measdenoise.live.status import ChannelStatus
from measdenoise.live.tracker import Tracker

TRACKED_VALUES, FEWEST_TRACKED = 2**15, 256  # at one go: in all channels, and in each
UNJUDGED = 4  # of the newest samples in a preview, whose values are still too rough for limits
FEWEST_JUDGED = 16  # samples; among fewer, a change cannot be told from noise
IN_DOUBT = FEWEST_JUDGED + UNJUDGED  # the most samples that can be waiting for the engine to judge them
LONGEST_TRACKED_GAP = 4
STEADY_LEVELS = 16  # of the newest noise levels, which lie 128 samples apart
FEWEST_SAMPLES = 4  # for a first idea of the noise
STEP = 8  # times the median change between samples
YOUNG = 64  # samples, below which the engine understates the noise or states none


class Feed:
    """The reader calls `accept`, the engine's thread `pushed`, `finalised` and `previewed`; any, the rest.

    The reader takes only `_counting`, which nobody holds for long.
    """

    def __init__(
        self, group: Group, settings: Settings, limits: Sequence[Limit], noise_jump: float | None, listener: Listener
    ) -> None:
        count = len(group.channels)
        self.group, self._listener, self._settings = group, listener, settings
        self.received = self.done = self.lost = self.dropped = 0
        self.stale, self.pace = False, Pace(group.rate)
        self._counting, self._judging = threading.Lock(), threading.RLock()
        self._arrivals = Arrivals()
        self._untracked: deque[Stretch] = deque()
        self._most_tracked = max(TRACKED_VALUES // count, FEWEST_TRACKED)
        self._tracker, self._tracked, self._too_fast = Tracker(count, settings.period), 0, False
        self._first_values = np.empty((count, 0))
        self._value, self._std, self._noise, self._steady_noise = np.full((4, count), np.nan)
        self._proven_noise = np.full(count, np.inf)  # where the engine doubts its level, the size of what it removes
        self._limits = LimitWatch(group, limits, settings.period)
        self._noise_watch = NoiseWatch(group, noise_jump, settings.period)
        self._invalid = InvalidWatch(group, (bound.row for bound in self._limits.bounds))
        self._in_doubt: deque[Stretch] = deque(maxlen=IN_DOUBT)  # the newest values, until `stop_waiting`
        self._sampled_at = math.inf
        # Only the engine removes hum and limits the bandwidth.
        self._tracker_serves_limits = bool(self._limits.bounds) and not (settings.hum or settings.max_bandwidth)

    def accept(self, block: Block, now: float) -> Stretch | None:
        """Check and number a block's samples."""
        values, t = _checked(block)
        self.pace.hear(now, block.lost == 0)
        if not values.size:
            return None
        lost = self.pace.missed(values.shape[1], now) if block.lost is None else int(block.lost)
        stretch = Stretch(self.group, self.received + lost, values, t)
        self.pace.count(stretch.stop, now)
        with self._counting:
            self.received, self.lost, self._sampled_at = stretch.stop, self.lost + lost, now
            self._arrivals.add(stretch.stop, now)
            self._untracked.append(stretch)
            while len(self._untracked) > 1 and stretch.stop - self._untracked[0].stop >= self._most_tracked:
                self._untracked.popleft()
                self._too_fast = True
        return stretch

    def due(self, latency: Latency, pushed: int, now: float) -> int:
        with self._counting:
            return self._arrivals.due(latency, self.done, pushed, now)

    def track(self, always: bool = True) -> None:
        """Give the newest samples their provisional values. Unless `always`, only if that can be done for all."""
        with self._judging:
            with self._counting:
                if self._too_fast and not always:
                    return
                waiting, self._untracked, self._too_fast = self._untracked, deque(), False
                first = self.received - self._most_tracked
            if waiting and waiting[0].start < first:
                waiting[0] = waiting[0].part(min(first, waiting[0].stop - 1), waiting[0].stop)
            for stretch in joined(waiting, 2 * TRACKED_VALUES):
                self._follow(stretch)

    def stop_waiting(self, now: float) -> None:
        """Decide the alarms that have waited too long for later samples."""
        with self._judging:
            self._announce(self._invalid.overdue(now, self.received))
            while self._in_doubt and now - self._sampled_at > LONGEST_WAIT:
                newest = self._in_doubt.popleft()
                noise = self._noise * (newest.stop >= IN_DOUBT)  # before that, it is too rough to set a hysteresis
                errors = np.zeros(newest.values.shape)
                self._announce(self._limits.anticipate(newest, noise, errors, suspect=errors > 0))

    def pushed(self, raw: Stretch) -> None:
        self._noise_watch.take(raw)
        with self._judging:
            self._announce(self._invalid.judge_raw(raw, time.monotonic()))

    def previewed(self, preview: Stretch) -> None:
        with self._judging:
            self._take_noise(preview, preview.stop - DIAGNOSTIC_STEP)
            settled = preview.part(self.done, preview.stop - 1)  # for the very newest, the tracker does better
            if settled.values.size:
                self._listener.provisional(settled)
            self._judge(preview, preview.stop - UNJUDGED)

    def finalised(self, final: Stretch) -> None:
        with self._counting:
            self.done = final.stop
            self._arrivals.forget(final.stop)
        self._listener.final(final)
        with self._judging:
            self._take_noise(final, min(final.stop, self.received - DIAGNOSTIC_STEP))
            self._judge(final, final.stop)

    def status(self, now: float) -> list[ChannelStatus]:
        self.track()
        with self._counting:
            counts = self.received - self.lost, self.lost, self.dropped
            lag = self._arrivals.lag(now), self.received - self.done
        alarms: list[list[AlarmKind]] = [["noise"] if active else [] for active in self._noise_watch.active]
        for row in self._invalid.active.copy():
            alarms[row].insert(0, "invalid")
        for bound in self._limits.bounds:
            if bound.active and bound.kind not in alarms[bound.row]:
                alarms[bound.row].insert(0, bound.kind)
        stale: tuple[AlarmKind, ...] = ("stale",) if self.stale else ()
        numbers = zip(self._value.tolist(), self._std.tolist(), self._noise.tolist(), strict=True)
        names, units = self.group.channels, self.group.units
        return [
            ChannelStatus(names[row], units[row], self.group, row, *own, *counts, *lag, (*stale, *alarms[row]))
            for row, own in enumerate(numbers)
        ]

    def _follow(self, stretch: Stretch) -> None:
        if stretch.start - self._tracked > LONGEST_TRACKED_GAP:
            self._tracker.restart()
        if self._first_values.shape[1] < YOUNG:
            self._first_values = np.hstack([self._first_values, stretch.values[:, -2 * YOUNG :]])
            if self._first_values.shape[1] >= FEWEST_SAMPLES and self._settings.noise is None:
                self._noise = _rough_noise(self._first_values, self._settings.period)
        # A burst of signal can pass for noise until its end has come, and in doubt less is removed.
        noise = np.fmin(self._noise, self._steady_noise) * math.sqrt(self._settings.smoothing)
        removable = np.minimum(noise, self._proven_noise)
        values, errors, set_aside = self._tracker.follow(stretch.values, removable)
        if (removable < noise).any():  # the rest may be noise too, and is left in the values
            errors = np.hypot(errors, (np.sqrt(noise - removable) * np.sqrt(noise + removable))[:, None])
        self._value, self._std, self._tracked = values[:, -1], errors[:, -1], stretch.stop
        tracked = Stretch(self.group, stretch.start, values, stretch.t)
        self._listener.provisional(tracked)
        if self._tracker_serves_limits:
            self._anticipate(stretch, tracked, errors, set_aside)

    def _anticipate(self, raw: Stretch, tracked: Stretch, errors: Doubles, set_aside: Mask) -> None:
        is_short = raw.stop < IN_DOUBT  # the readings are then all that there is to go by
        newest = (raw if is_short else tracked).part(raw.stop - IN_DOUBT, raw.stop)
        self._in_doubt.append(replace(newest, values=newest.values.copy(), t=None))
        if not self._settings.remove_spikes:  # only later samples tell a spike from a step
            errors = np.nan_to_num(errors) if is_short else errors
            self._announce(self._limits.anticipate(tracked, self._noise, errors, set_aside))

    def _judge(self, denoised: Stretch, stop: int) -> None:
        if not self._limits.bounds:
            return
        self._announce(self._invalid.judge_denoised(denoised, time.monotonic()))
        if stop >= FEWEST_JUDGED or not self._tracker_serves_limits:
            self._announce(self._limits.judge(denoised, stop, self._noise, self._invalid.held_since))

    def _announce(self, alarms: Iterable[Alarm]) -> None:
        for alarm in alarms:
            self._listener.alarm(alarm)

    def _take_noise(self, stretch: Stretch, trusted_before: int) -> None:
        if not (stretch.result and stretch.result.diagnostics.sample.size):
            return
        found, tally = stretch.result.diagnostics, stretch.result.tally
        if self.received >= YOUNG or self._settings.noise is not None:
            self._noise = np.where(np.isnan(found.noise[:, -1]), self._noise, found.noise[:, -1])
            self._proven_noise = np.where(tally["doubt"] == Doubt.NONE, np.inf, tally["removed"])
        if len(found.sample) > 2:
            self._steady_noise = np.median(found.noise[:, -STEADY_LEVELS:], axis=1)
        self._announce(self._noise_watch.judge(found, trusted_before))


def _checked(block: Block) -> tuple[np.ndarray, np.ndarray | None]:
    """Copies, since a source may reuse its buffers."""
    group, values = block.group, np.array(block.values, order="C", ndmin=2)
    if values.dtype.kind not in "biuf" or values.ndim != 2 or len(values) != len(group.channels):
        raise DataError(
            f"a block of {values.dtype} has shape {values.shape}, not {len(group.channels)} rows of numbers"
        )
    if not 0 <= (block.lost or 0) <= LONGEST_GAP:
        raise DataError(f"a block says that {block.lost} samples were lost; that must be from 0 to {LONGEST_GAP}")
    if not (group.timed and values.size):
        return values, None
    t = np.array(block.t, ndmin=1)
    if t.dtype.kind not in "iuf" or t.shape != values.shape[1:]:
        raise DataError(f"a block of {group.name} lacks one numeric timestamp for each of its samples")
    return values, t.astype(np.float64 if t.dtype.kind == "f" else np.int64, copy=False)


def _rough_noise(values: np.ndarray, period: float | None) -> np.ndarray:
    """From second differences, which a trend does not raise, and without steps. Their mean size is σ·√(12/π)."""
    with np.errstate(invalid="ignore", over="ignore"):
        changes = np.diff(values)
        if period:
            changes -= period * np.rint(changes / period)
        middle = np.maximum(np.isfinite(changes).sum(1, keepdims=True) - 1, 0) // 2
        usual = np.take_along_axis(np.sort(np.abs(changes)), middle, 1)
        sizes = np.abs(np.diff(np.where(np.abs(changes) > STEP * usual, np.nan, changes)))
        known = np.isfinite(sizes)
        mean = np.where(known, sizes, 0).sum(1) / known.sum(1)
    return np.where(known.sum(1) > 1, mean * math.sqrt(math.pi / 12), np.nan)
