"""A min/max pyramid that is filled in any order, so that no zoom hides a single sample."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.floating[Any]]  # always double, but numpy's annotations often lose the precision
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

FANOUT = 4  # each level's bins are this many times larger than those of the level below
BLOCK = FANOUT**7  # samples are added in whole blocks
TILE = 4096  # a level is stored, and forgotten, in tiles of this many bins
MOST_KEPT_BINS = 2**14  # a level with more bins than this keeps only its latest tiles, unless its bins are blocks
LATEST_TILES = 10
MOST_COLUMNS = 2048  # so that a view and its surroundings fit in the latest tiles
STAND_IN_LEVELS = 2  # a much coarser stand-in would flash as a solid bar


def finite(values: Doubles) -> Doubles:
    """Replace infinite values by NaN, since no axis can show them."""
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


@dataclass(frozen=True)
class Span:
    """The samples [first:last], in bins of `size` that start at multiples of `size`."""

    first: int
    last: int
    size: int

    @classmethod
    def across(cls, first: int, last: int, columns: int) -> Span:
        """Return the span with the largest bins that still give each pixel column one."""
        size = 1
        while size * FANOUT * min(columns, MOST_COLUMNS) <= last - first:
            size *= FANOUT
        return cls(first, last, size)

    @property
    def bins(self) -> range:
        return range(self.first // self.size, -(-self.last // self.size) if self.last > self.first else 0)


@dataclass
class _Tile:
    extremes: Doubles  # (least, greatest) × rows × bins
    known: Mask


class Pyramid:
    """The least and greatest value of some named rows, for bins of 1, 4, 16 … samples. NaN is unknown or missing.

    Attributes:
        added: For each block, whether it has been added.
        kept_size: Levels with bins at least this large are kept whole. Finer ones keep only their latest tiles.
    """

    def __init__(self, samples: int, rows: tuple[str, ...]) -> None:
        self.samples, self.rows = samples, rows
        self.added = np.zeros(-(-samples // BLOCK), bool)
        self.kept_size = 1
        while self.kept_size < BLOCK and samples > self.kept_size * MOST_KEPT_BINS:
            self.kept_size *= FANOUT
        self._levels: dict[int, OrderedDict[int, _Tile]] = {}
        self._lock = threading.Lock()

    def add(self, start: int, values: Mapping[str, Doubles], finest: int) -> None:
        """Take whole blocks from sample `start`. Levels finer than `finest` are left out, if they may be."""
        size = step = min(finest, self.kept_size)
        first = start
        lows = highs = [values[row] for row in self.rows]
        stop = start + len(lows[0])
        while size <= max(self.samples, 1):
            if step > 1:
                edges = np.maximum(np.arange(-(first % step), len(lows[0]), step), 0)
                lows = [np.fmin.reduceat(row, edges) for row in lows]
                highs = [np.fmax.reduceat(row, edges) for row in highs]
            first //= step
            self._store(size, first, np.array([lows, highs]))
            size, step = size * FANOUT, FANOUT
        self.added[start // BLOCK : -(-stop // BLOCK)] = True

    def missing(self, span: Span) -> Indices:
        """Return the numbers of the blocks that must be added before all of `span` is known."""
        if span.size >= self.kept_size:
            blocks = Span(span.first, span.last, BLOCK).bins
            return np.flatnonzero(~self.added[blocks.start : blocks.stop]) + blocks.start
        known = self._gather(span, 0)[1]
        if known.all():
            return np.empty(0, np.intp)
        return np.unique((np.flatnonzero(~known) + span.bins.start) * span.size // BLOCK)

    def envelope(self, span: Span, row: str, stand_ins: int = STAND_IN_LEVELS) -> Doubles:
        """Return the least and the greatest value in each bin (2 × bins).

        Where a bin is not known yet, one from up to `stand_ins` levels coarser stands in for it.
        """
        extremes, known = self._gather(span, self.rows.index(row))
        if stand_ins and 1 < span.size < self.kept_size and not known.all():
            coarser = Span(span.first, span.last, span.size * FANOUT)
            parents = self.envelope(coarser, row, stand_ins - 1).repeat(FANOUT, axis=1)[:, span.bins.start % FANOUT :]
            np.copyto(extremes, parents[:, : len(known)], where=~known)
        return extremes

    def _gather(self, span: Span, row: int) -> tuple[Doubles, Mask]:
        bins = span.bins
        extremes, known = np.full((2, len(bins)), np.nan), np.zeros(len(bins), bool)
        with self._lock:
            level = self._levels.get(span.size, OrderedDict())
            for index, inside, outside in _tiles(bins):
                if tile := level.get(index):
                    level.move_to_end(index)
                    extremes[:, outside], known[outside] = tile.extremes[:, row, inside], tile.known[inside]
        return extremes, known

    def _store(self, size: int, first: int, extremes: Doubles) -> None:
        for index, inside, outside in _tiles(range(first, first + extremes.shape[2])):
            with self._lock:
                level = self._levels.setdefault(size, OrderedDict())
                if index not in level:
                    bins = min(TILE, -(-self.samples // size) - index * TILE)
                    level[index] = _Tile(np.full((2, len(self.rows), bins), np.nan), np.zeros(bins, bool))
                level.move_to_end(index)
                low, high = level[index].extremes[:, :, inside]
                # A bin that is larger than a block gathers its blocks one by one.
                np.fmin(low, extremes[0, :, outside], out=low)
                np.fmax(high, extremes[1, :, outside], out=high)
                level[index].known[inside] = True
                if size < self.kept_size and len(level) > LATEST_TILES:
                    level.popitem(last=False)


def _tiles(bins: range) -> Iterator[tuple[int, slice, slice]]:
    """Yield each tile that `bins` touch: its number, and the shared bins as a slice of the tile and of `bins`."""
    for index in range(bins.start // TILE, -(-bins.stop // TILE)):
        corner = index * TILE
        low, high = max(bins.start, corner), min(bins.stop, corner + TILE)
        yield index, slice(low - corner, high - corner), slice(low - bins.start, high - bins.start)
