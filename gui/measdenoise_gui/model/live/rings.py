"""The recent past of live samples in bounded memory: the older it is, the coarser."""

from __future__ import annotations

import numpy as np

from measdenoise_gui.model.pyramid import Doubles

FANOUT = 8
LEVELS = 7


class Ring:
    """A table that keeps only its newest `capacity` columns, which are those numbered from `first` to `stop`."""

    def __init__(self, rows: int, capacity: int) -> None:
        self._columns = np.empty((capacity, rows))  # transposed, so that memory is taken only as it fills
        self._capacity = capacity
        self.stop = 0

    @property
    def first(self) -> int:
        return max(self.stop - self._capacity, 0)

    def write(self, start: int, values: Doubles) -> None:
        """Store `values` from column `start` on. Any columns that this skips become NaN."""
        stop = start + values.shape[1]
        passed = range(max(self.stop, start - self._capacity), start)
        self._columns[np.arange(passed.start, passed.stop) % self._capacity] = np.nan
        self.stop = max(self.stop, stop)
        kept = values[:, max(self.first - start, 0) :].T
        at = (stop - len(kept)) % self._capacity
        before_wrap = min(len(kept), self._capacity - at)
        self._columns[at : at + before_wrap] = kept[:before_wrap]
        self._columns[: len(kept) - before_wrap] = kept[before_wrap:]

    def read(self, start: int, stop: int, rows: list[int]) -> Doubles:
        at = start % self._capacity
        pieces = (
            self._columns[at : at + stop - start, rows],
            self._columns[: max(at + stop - start - self._capacity, 0), rows],
        )
        return np.concatenate([piece.T for piece in pieces], axis=1)


class RingPyramid:
    """Level k holds the least and greatest of every `FANOUT`**k samples, so a spike shows at any zoom."""

    def __init__(self, rows: int, capacity: int, levels: int = LEVELS, size: int = 1) -> None:
        self._low = Ring(rows, capacity)
        self._high = self._low if size == 1 else Ring(rows, capacity)
        self._size, self._rows = size, rows
        self._coarser = RingPyramid(rows, capacity, levels - 1, size * FANOUT) if levels > 1 else None
        self._unbinned = np.empty((2, rows, 0))

    @property
    def stop(self) -> int:
        return self._low.stop

    @property
    def first(self) -> int:
        """The oldest sample that any level remembers."""
        return self._coarser.first if self._coarser else self._low.first * self._size

    def append(self, start: int, low: Doubles, high: Doubles | None = None) -> None:
        high = low if high is None else high
        stop = self.stop
        self._low.write(start, low)
        if self._high is not self._low:
            self._high.write(start, high)
        if not self._coarser:
            return
        if start // FANOUT > stop // FANOUT and stop % FANOUT:  # the gap closes the open bin
            self._bin(stop // FANOUT, self._blank(-stop % FANOUT), self._blank(-stop % FANOUT))
        if blank := start % FANOUT - self._unbinned.shape[2]:
            self._unbinned = np.concatenate([self._unbinned, [self._blank(blank)] * 2], axis=2)
        self._bin(start // FANOUT, low, high)

    def envelope(self, start: int, stop: int, rows: list[int], most: int) -> tuple[int, int, Doubles, Doubles]:
        """Cover these samples with at most about `most` bins.

        Returns the sample at which the first bin starts, the size of a bin, and the bins' least and greatest values.
        """
        first, last = start // self._size, min(-(-stop // self._size), self.stop)
        if self._coarser and (last - first > most or first < self._low.first):
            return self._coarser.envelope(start, stop, rows, most)
        first = max(first, self._low.first)
        low = self._low.read(first, max(last, first), rows)
        high = low if self._high is self._low else self._high.read(first, max(last, first), rows)
        return first * self._size, self._size, low, high

    def _blank(self, count: int) -> Doubles:
        return np.full((self._rows, count), np.nan)

    def _bin(self, number: int, low: Doubles, high: Doubles) -> None:
        """Pass whole bins on to the coarser level, from its bin `number` on, and keep the rest for next time."""
        if self._unbinned.shape[2]:
            low, high = (np.concatenate(pair, axis=1) for pair in zip(self._unbinned, (low, high), strict=True))
        whole = low.shape[1] // FANOUT * FANOUT
        self._unbinned = np.array([low[:, whole:], high[:, whole:]], np.float64)
        low, high = low[:, :whole], high[:, :whole]
        while low.shape[1] * FANOUT > whole:  # halving is much faster than reducing along a short axis
            low, high = np.fmin(low[:, ::2], low[:, 1::2]), np.fmax(high[:, ::2], high[:, 1::2])
        if whole and self._coarser:
            self._coarser.append(number, low, high)
