"""Overlapping windows: cutting them out of a block, and adding them back without seams.

Windows start at absolute sample numbers that are multiples of the hop, so it does not matter where a block was cut.
Each segment also gets one window flush with each end: ends are fitted from the samples that exist, never mirrored.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from measdenoise.data.arraytypes import Doubles, Floats, Indices, Mask
from measdenoise.engine.blocks.layout import Layout
from measdenoise.engine.simd.compiled import compiled
from measdenoise.engine.simd.workspace import aligned

BATCH = 1 << 17  # samples

INNER, AT_START, AT_END = range(3)


class Windows(NamedTuple):
    """Windows of `n` samples at rising flat positions `starts`. `kinds` says which lie flush with a segment's end."""

    n: int
    starts: Indices
    kinds: Indices

    def only(self, rows: Mask | Indices | slice) -> Windows:
        return Windows(self.n, self.starts[rows], self.kinds[rows])

    def cut(self, signal: Floats) -> Floats:
        """A copy of each window's samples (windows × n)."""
        every = np.ndarray((len(signal) - self.n + 1, self.n), signal.dtype, signal, strides=signal.strides * 2)
        return every[self.starts]

    def batches(self) -> Iterator[slice]:
        """Groups of windows that are few enough for the processor's cache, and enough to hide Python's overhead."""
        count = -(-len(self.starts) * self.n // BATCH)
        return (slice(*(k * len(self.starts) // count for k in (at, at + 1))) for at in range(count))


class Taper(NamedTuple):
    """A `shape` for spectral analysis. `weights` (2 × n) give the height and tilt along `slope` of a window's line."""

    shape: Floats
    slope: Floats
    weights: Floats


@lru_cache(64)
def sine_taper(n: int, power: int) -> Taper:
    shape, slope = hann(n) ** (power / 2), np.linspace(-1, 1, n)
    line = np.array([np.ones(n), slope])
    return Taper(shape, slope, line * shape**2 / (line**2 @ shape**2)[:, None])


def hop_of(n: int, overlap: float) -> int:
    return math.ceil(n / overlap - 1e-9) if overlap else 0


def tile(layout: Layout, n: int, overlap: float) -> Windows:
    """The windows that touch the wanted samples, `overlap` deep, in every segment that can hold one.

    An overlap of 0 gives only the windows at the segments' ends.
    """
    return Windows(n, *_place(layout, n, hop_of(n, overlap)))


def tile_short(layout: Layout, n: int, overlap: float, shortest: int = 1) -> list[Windows]:
    """Windows that nearly span each segment of `shortest` to `n` − 1 samples."""
    lengths = _short_lengths(layout.begin, layout.end, n, shortest)
    found = (tile(layout.only(lengths == each), each, overlap) for each in sorted(set(lengths.tolist()) - {0}))
    return [windows for windows in found if len(windows.starts)]


def tile_all(layout: Layout, n: int, overlap: float, shortest: int = 1) -> list[Windows]:
    """The windows of `tile_short` and of `tile`, from the shortest."""
    whole = tile(layout, n, overlap)
    return tile_short(layout, n, overlap, shortest) + [whole] * bool(len(whole.starts))


@lru_cache(256)
def hann(n: int) -> Doubles:
    return np.sin(np.pi * (np.arange(n) + 0.5) / n) ** 2


@lru_cache(256)
def tapers(n: int, dtype: DTypeLike, fade: float = 0.5) -> Floats:
    """Blending weights for each kind of window: a raised cosine over the share `fade` at each end but a segment's."""
    rising = np.sin(np.pi / 2 * np.minimum((np.arange(n) + 0.5) / (fade * n), 1)) ** 2
    return aligned(np.array([rising * rising[::-1], rising[::-1], rising]), dtype)


@compiled
def _short_lengths(begin: Indices, end: Indices, n: int, shortest: int) -> Indices:
    """The window length for each segment of `shortest` to `n` − 1 samples, and 0 for the others.

    Rounding down to three binary digits keeps the number of different bases small.
    """
    lengths = np.empty_like(begin)
    for k in range(len(begin)):
        length, coarseness = end[k] - begin[k], 0
        while length >> coarseness >= 8:
            coarseness += 1
        rounded = length >> coarseness << coarseness
        lengths[k] = rounded if length < n and rounded >= shortest else 0
    return lengths


@compiled
def _place(layout: Layout, n: int, hop: int) -> tuple[Indices, Indices]:
    begin, end = layout.begin, layout.end
    most = 2 * len(begin) + (layout.rows * (layout.last - layout.first + n + hop) // hop if hop else 0)
    starts, kinds, count = np.empty(most, np.intp), np.empty(most, np.intp), 0
    for k in range(len(begin) if layout.last > layout.first else 0):
        row = begin[k] - begin[k] % layout.length
        low, high = max(begin[k], row + layout.first - n + 1), min(end[k] - n, row + layout.last - 1)
        if low > high:
            continue
        if low == begin[k]:
            starts[count], kinds[count], count = low, AT_START, count + 1
        if hop:
            for start in range(low + (row - layout.origin - low) % hop, high + 1, hop):
                starts[count], kinds[count], count = start, INNER, count + 1
        if high == end[k] - n:
            starts[count], kinds[count], count = high, AT_END, count + 1
    return starts[:count], kinds[:count]
