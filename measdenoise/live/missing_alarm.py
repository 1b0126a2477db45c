"""Alarms for channels that have a limit, and send readings that no limit can judge."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

import numpy as np

from measdenoise.live.alarms import LONGEST_WAIT
from measdenoise.live.events import Alarm, Stretch
from measdenoise.live.source import Group

LONG_RUN = 16  # missing readings; the engine bridges a few


class MissingWatch:
    """Raised once a channel has had no finite reading for `LONG_RUN` samples or `LONGEST_WAIT` seconds.

    Attributes:
        active: The rows whose alarm is raised.
    """

    def __init__(self, group: Group, rows: Iterable[int]) -> None:
        self._group, self._rows = group, sorted(set(rows))
        self._runs: dict[int, tuple[int, float]] = {}  # each unfinished run's first sample, and when that came
        self.active: set[int] = set()

    def judge(self, raw: Stretch, now: float) -> Iterator[Alarm]:
        for row in self._rows:
            missing = ~np.isfinite(raw.values[row])
            if row not in self._runs and not missing.any():
                continue
            first, since = self._runs.pop(row, (raw.start, now))
            edges = np.diff(missing, prepend=first < raw.start, append=False)
            starts, stops = np.r_[[first] * (first < raw.start), raw.start + np.flatnonzero(edges)].reshape(-1, 2).T
            if stops[-1] == raw.stop:
                self._runs[row] = int(starts[-1]), since if starts[-1] == first else now
            counting = (stops - starts >= LONG_RUN) | ((starts == first) & (row in self.active))
            for start, stop in zip(starts[counting], stops[counting], strict=True):
                if row not in self.active:
                    yield self._change(row, int(start))
                if stop < raw.stop:
                    yield self._change(row, int(stop))

    def overdue(self, now: float) -> Iterator[Alarm]:
        for row, (first, since) in self._runs.items():
            if row not in self.active and now - since > LONGEST_WAIT:
                yield self._change(row, first)

    def _change(self, row: int, sample: int) -> Alarm:
        self.active ^= {row}
        name, active = self._group.channels[row], row in self.active
        message = (
            f"{name} has no valid readings, so its limit is blind" if active else f"{name} has valid readings again"
        )
        return Alarm("invalid", name, active, message, time.time(), sample)
