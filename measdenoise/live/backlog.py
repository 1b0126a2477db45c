"""The bounded queue between the thread that produces samples and one that works on them."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from measdenoise.live.events import Stretch
from measdenoise.live.source import Group

QUEUE_BYTES = 2**28
POLL_SECONDS = 0.02
ENTRY_BYTES = 600  # the objects around a stretch's samples


class Backlog:
    """When it overflows, all that waits is dropped: one long gap is cheaper to get past than many short ones."""

    def __init__(self, capacity: int = QUEUE_BYTES) -> None:
        self._capacity, self._bytes = capacity, 0
        self._waiting: list[Stretch] = []
        self._lock = threading.Lock()

    @property
    def fill(self) -> float:
        return self._bytes / self._capacity

    def put(self, stretch: Stretch) -> list[Stretch]:
        """Never waits. Returns what was dropped to make room."""
        with self._lock:
            dropped: list[Stretch] = []
            if self._bytes + _size(stretch) > self._capacity:
                dropped, self._waiting, self._bytes = self._waiting, [], 0
            self._append(stretch)
        return dropped

    def put_patiently(self, stretch: Stretch, in_vain: Callable[[], object]) -> None:
        """Never drops. It waits for room, unless that is `in_vain`."""
        while self.fill > 1 and not in_vain():
            time.sleep(POLL_SECONDS)
        with self._lock:
            self._append(stretch)

    def take(self) -> list[Stretch]:
        with self._lock:
            taken, self._waiting, self._bytes = self._waiting, [], 0
        return taken

    def _append(self, stretch: Stretch) -> None:
        self._waiting.append(stretch)
        self._bytes += _size(stretch)


def _size(stretch: Stretch) -> int:
    return stretch.values.nbytes + (0 if stretch.t is None else stretch.t.nbytes) + ENTRY_BYTES


def joined(stretches: Iterable[Stretch], most_values: int) -> Iterator[Stretch]:
    """Each group's consecutive stretches as one, until that holds `most_values`."""
    runs: dict[Group, list[Stretch]] = {}
    for stretch in stretches:
        run = runs.setdefault(stretch.group, [])
        if run and (
            run[-1].stop != stretch.start or (stretch.start - run[0].start) * len(run[0].values) >= most_values
        ):
            yield _as_one(run)
            run.clear()
        run.append(stretch)
    yield from map(_as_one, runs.values())


def _as_one(run: list[Stretch]) -> Stretch:
    if len(run) == 1:
        return run[0]
    times = [each.t for each in run if each.t is not None]
    values = np.concatenate([each.values for each in run], axis=1)
    return Stretch(run[0].group, run[0].start, values, np.concatenate(times) if times else None)
