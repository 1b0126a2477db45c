"""What a monitor has delivered, kept for drawing. Its threads write, and the window's reads."""

from __future__ import annotations

import threading
import time
from collections import deque

import numpy as np

import measdenoise as md
from measdenoise_gui.model.display.timeline import SAMPLES, SECONDS, Timeline
from measdenoise_gui.model.display.traces import Trace
from measdenoise_gui.model.live.rings import FANOUT, Ring, RingPyramid
from measdenoise_gui.model.pyramid import Doubles, finite
from measdenoise_gui.model.viewport import Range

KEPT_VALUES = 2**19  # the bins that each level of the history keeps, shared among all channels
FEWEST_KEPT, MOST_KEPT = 2**11, 2**17  # the limits on one channel's share of them
FEWEST_PROVISIONAL = 2**14  # more than the engine holds back
MOST_KNOTS, KNOTS_PER_STRETCH = 2**14, 256
SET_BACK = 8  # this many late knots in a row mean that the clock was set back; fewer are only out of order
MOST_ALARMS = 1000
UNIX_TIME = " since 1970-01-01 00:00:00"
LATEST_DATE = 1e11  # in seconds since 1970; a later stamp is not taken for a date


class Knots:
    """Where samples lie on the time axis, as a broken line that never falls. Old knots are thinned out.

    Where a clock is set back, as when a device starts anew, the line goes on from where it was.
    """

    def __init__(self) -> None:
        self._table = np.empty((2, MOST_KNOTS))
        self._count = 0
        self._shift = 0.0  # what is added to stated times, to make up for the clock's set-backs
        self._behind = 0  # how many of the latest knots were earlier than one before them

    @property
    def samples(self) -> Doubles:
        return np.asarray(self._table[0, : self._count])

    @property
    def positions(self) -> Doubles:
        return np.asarray(self._table[1, : self._count])

    def add(self, samples: Doubles, positions: Doubles) -> None:
        if self._count + len(samples) > MOST_KNOTS:
            kept = self._table[:, np.r_[0 : self._count // 2 : 2, self._count // 2 : self._count]]
            self._count = kept.shape[1]
            self._table[:, : self._count] = kept
        last = self.positions[-1] if self._count else np.nan_to_num(np.fmin.reduce(positions))
        stated = positions + self._shift
        rising = np.fmax.accumulate(np.fmax(stated, last))
        first = int(np.flatnonzero(~(stated < rising)).max(initial=-1)) + 1  # the start of the late knots at the end
        self._behind = len(stated) - first + (0 if first else self._behind)
        if self._behind >= SET_BACK:
            fall = rising[first] - stated[first]
            self._behind = 0
            rising[first:] = np.maximum.accumulate(stated[first:] + fall)
            self._shift += fall
        self._table[:, self._count : self._count + len(samples)] = samples, rising
        self._count += len(samples)


class Trail:
    """The past of one group of channels: its raw, final and provisional values, and their times."""

    def __init__(self, rows: int, capacity: int, offset: float) -> None:
        self.offset = offset  # from the group's own time to the axis
        self.knots, self.lock = Knots(), threading.Lock()
        self.raw, self.final = RingPyramid(rows, capacity), RingPyramid(rows, capacity)
        self.provisional = Ring(rows, max(capacity, FEWEST_PROVISIONAL))

    def extent(self) -> Range:
        with self.lock:
            oldest = np.interp(self.raw.first, self.knots.samples, self.knots.positions)
            return float(oldest), float(self.knots.positions[-1])

    def traces(self, rows: list[int], shown: Range, columns: int) -> list[dict[str, Trace]]:
        """Return the traces of each row, by role."""
        with self.lock:
            samples, positions = self.knots.samples.copy(), self.knots.positions.copy()
            low, high = np.interp(shown, positions, samples)
            start, stop = max(int(low) - 1, 0), int(high) + 2
            bins = {
                role: pyramid.envelope(start, stop, rows, FANOUT * columns)
                for role, pyramid in (("raw", self.raw), ("denoised", self.final))
            }
            first = max(start, self.provisional.first, self.final.stop - 1)
            values = self.provisional.read(first, max(min(stop, self.provisional.stop), first), rows)
            bins["provisional"] = first, 1, values, values
        found: list[dict[str, Trace]] = [{} for _ in rows]
        for role, (first, size, lows, highs) in bins.items():
            if lows.size:
                at = np.interp(first + size * np.arange(lows.shape[1]) + (size - 1) / 2, samples, positions)
                x = (at - shown[0]) * (columns / (shown[1] - shown[0]))
                for traces, trace in zip(found, _traces(x, lows, highs, size, columns), strict=True):
                    traces[role] = trace
        return found


def _traces(x: Doubles, lows: Doubles, highs: Doubles, size: int, columns: int) -> list[Trace]:
    """Return a trace for each row: a line if the samples are sparse, and otherwise bars that touch each other."""
    if len(x) <= min(x[-1] - x[0], columns) + 2:
        if size > 1:  # bins too old to have finer ones become a zigzag between their extremes
            x, lows = np.repeat(x, 2), np.stack([lows, highs], axis=2).reshape(len(lows), -1)
        return [Trace(x, row, row, True) for row in lows]
    column = np.floor(x)
    starts = np.flatnonzero(np.diff(column, prepend=-np.inf))
    low, high = np.fmin.reduceat(lows, starts, axis=1), np.fmax.reduceat(highs, starts, axis=1)
    # Where samples are further apart than columns, each bar is repeated up to the next.
    every = np.arange(max(column[0], 0), min(column[-1] + 1, columns))
    owners = np.searchsorted(column[starts], every, "right") - 1
    low, high = low[:, owners], high[:, owners]
    reach_low, reach_high, joined = high[:, :-1].copy(), low[:, :-1].copy(), ~np.isnan(low[:, :-1])
    np.minimum(low[:, 1:], reach_low, out=low[:, 1:], where=joined)
    np.maximum(high[:, 1:], reach_high, out=high[:, 1:], where=joined)
    return [Trace(every, *pair, False) for pair in zip(low, high, strict=True)]


class History(md.Listener):
    """Listens to a monitor, and keeps a `Trail` for each group.

    Attributes:
        timeline: The first group sets it: to dates, to seconds since its first sample, or to sample numbers.
        current: The latest group of each name.
        changes: Counts the deliveries, so that a window can tell when to draw.
    """

    def __init__(self) -> None:
        self.trails: dict[md.Group, Trail] = {}
        self.current: dict[str, md.Group] = {}
        self.alarms: deque[md.Alarm] = deque(maxlen=MOST_ALARMS)
        self.timeline = Timeline(SECONDS)
        self.changes = self._channels = 0
        self._offsets: dict[str, float] = {}  # by the epoch that groups share
        self._began = 0.0

    def raw(self, stretch: md.Stretch) -> None:
        group, count = stretch.group, stretch.values.shape[1]
        evenly = group.rate or not group.time_unit or self.timeline.unit == SAMPLES
        picks = np.linspace(0, count - 1, min(count, 2 if evenly else KNOTS_PER_STRETCH)).astype(int)
        trail = self.trails.get(group) or self._new_trail(stretch)
        with trail.lock:
            trail.knots.add(stretch.start + picks.astype(float), self._own_times(stretch, picks) + trail.offset)
            trail.raw.append(stretch.start, finite(stretch.values))
        self.trails[group], self.current[group.name] = trail, group
        self.changes += 1

    def provisional(self, stretch: md.Stretch) -> None:
        if trail := self.trails.get(stretch.group):
            with trail.lock:
                trail.provisional.write(stretch.start, stretch.values)
            self.changes += 1

    def final(self, stretch: md.Stretch) -> None:
        if trail := self.trails.get(stretch.group):
            with trail.lock:
                trail.final.append(stretch.start, stretch.values)
            self.changes += 1

    def alarm(self, alarm: md.Alarm) -> None:
        self.alarms.append(alarm)

    def _new_trail(self, stretch: md.Stretch) -> Trail:
        group, first = stretch.group, np.zeros(1, int)
        epoch = "" if group.rate else group.time_units or ""
        if not self.trails:
            self._began = time.monotonic()
            self.timeline = Timeline(SECONDS if group.rate or group.time_unit else SAMPLES)
            is_unix = epoch.removesuffix(" UTC").endswith(UNIX_TIME)
            if is_unix and 0 < (origin := self._own_times(stretch, first)[0]) < LATEST_DATE:
                self.timeline = Timeline(SECONDS, float(origin), dated=True, zoned=epoch.endswith(" UTC"))
        offset = time.monotonic() - self._began if self.trails else 0.0
        offset -= float(np.nan_to_num(self._own_times(stretch, first)[0]))
        if " since " in epoch:
            offset = self._offsets.setdefault(epoch, offset)
        self._channels += len(group.channels)
        capacity = min(max(KEPT_VALUES // self._channels, FEWEST_KEPT), MOST_KEPT)
        return Trail(len(group.channels), capacity, 0.0 if self.timeline.unit == SAMPLES else offset)

    def _own_times(self, stretch: md.Stretch, picks: np.ndarray) -> Doubles:
        """Return the times of the picked samples by the group's own clock, in the unit of the timeline."""
        group = stretch.group
        if group.rate or self.timeline.unit == SAMPLES:
            return np.asarray((stretch.start + picks) / (1 if self.timeline.unit == SAMPLES else group.rate or 1))
        if (t := stretch.times) is not None and group.time_unit:
            return np.asarray(finite(t[picks] * group.time_unit))
        return np.full(len(picks), time.monotonic())  # a group with no time base is placed by when its samples came
