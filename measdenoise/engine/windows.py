"""Overlapping windows: cutting them out of a block, and adding them back without seams.

Windows start at absolute sample numbers that are multiples of the hop, so it does not matter where a block was cut.
Each segment also gets one window flush with each end: ends are fitted from the samples that exist, never mirrored.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices, Mask
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.layout import Layout

# Samples in one batch of windows: small enough for the processor's cache, large enough to hide Python's overhead.
BATCH = 1 << 17

INNER, AT_START, AT_END = range(3)


@dataclass(frozen=True)
class Windows:
    """Windows of `n` samples at flat positions `starts`. `kinds` says which lie flush with a segment's end."""

    n: int
    starts: Indices
    kinds: Indices

    def only(self, rows: Mask | Indices) -> Windows:
        return Windows(self.n, self.starts[rows], self.kinds[rows])

    def cut(self, signal: Floats) -> Floats:
        """A copy of each window's samples (windows × n)."""
        return np.ndarray((len(signal) - self.n + 1, self.n), signal.dtype, signal, strides=signal.strides * 2)[
            self.starts
        ]

    def cut_tapered(self, signal: Floats, taper: Taper) -> Floats:
        """Each window's samples, less their straight line, times the taper."""
        frames = np.empty((len(self.starts), self.n), taper.shape.dtype)
        _cut_tapered(
            signal,
            self.starts,
            taper.shape,
            taper.slope.astype(signal.dtype),
            taper.weights.astype(signal.dtype),
            frames,
        )
        return frames

    def add(self, total: Floats, frames: Floats) -> None:
        """Add each row of `frames`, or its only row, to its place in `total`, times the `tapers`."""
        add_frames(
            total, self.starts, self.kinds, frames, tapers(self.n, total.dtype), np.ones(len(self.starts), total.dtype)
        )


@dataclass(frozen=True)
class Taper:
    """A `shape` for spectral analysis. `weights` (2 × n) give the height and tilt along `slope` of a window's line."""

    shape: Floats
    slope: Doubles
    weights: Doubles


@lru_cache(64)
def sine_taper(n: int, power: int, dtype: np.dtype[np.floating]) -> Taper:
    shape, slope = hann(n) ** (power / 2), np.linspace(-1, 1, n)
    line = np.array([np.ones(n), slope])
    return Taper(shape.astype(dtype), slope, line * shape**2 / (line**2 @ shape**2)[:, None])


def tile(layout: Layout, n: int, overlap: float, batch: int = BATCH) -> Iterator[Windows]:
    """Batches of the windows that touch the wanted samples, `overlap` deep, in every segment that can hold one.

    An overlap of 0 gives only the windows at the segments' ends.
    """
    hop = math.ceil(n / overlap - 1e-9) if overlap else 0
    starts, kinds = _place(layout.begin, layout.end, layout.length, layout.origin, layout.first, layout.last, n, hop)
    batches = -(-len(starts) * n // batch)
    for k in range(batches):
        rows = slice(k * len(starts) // batches, (k + 1) * len(starts) // batches)
        yield Windows(n, starts[rows], kinds[rows])


def tile_all(layout: Layout, n: int, overlap: float, shortest: int = 1, batch: int = BATCH) -> Iterator[Windows]:
    """As `tile`, but a segment shorter than `n` gets windows that it can hold, down to `shortest`."""
    lengths = np.minimum(layout.end - layout.begin, n)
    # Rounding down to three binary digits keeps the number of different bases small.
    coarseness = np.maximum(np.frexp(lengths)[1] - 3, 0)
    lengths = np.where(lengths == n, n, lengths >> coarseness << coarseness)
    for length in sorted(set(lengths[lengths >= shortest].tolist())):
        yield from tile(layout.only(lengths == length), length, overlap, batch)


@lru_cache(256)
def hann(n: int) -> Doubles:
    return np.sin(np.pi * (np.arange(n) + 0.5) / n) ** 2


@lru_cache(256)
def tapers(n: int, dtype: np.dtype[np.floating], fade: float = 0.5) -> Floats:
    """Blending weights for each kind of window: a raised cosine over the share `fade` at each end but a segment's."""
    rising = np.sin(np.pi / 2 * np.minimum((np.arange(n) + 0.5) / (fade * n), 1)) ** 2
    return np.array([rising * rising[::-1], rising[::-1], rising], dtype)


@compiled
def _place(begin: Indices, end: Indices, length: int, origin: int, first: int, last: int, n: int, hop: int) -> Indices:
    """Rows of starts and kinds."""
    most = 2 * len(begin)
    for k in range(len(begin) if hop else 0):
        most += (end[k] - begin[k]) // hop + 1
    placed, count = np.empty((most, 2), np.intp), 0
    for k in range(len(begin)):
        row = begin[k] - begin[k] % length
        low, high = max(begin[k], row + first - n + 1), min(end[k] - n, row + last - 1)
        if low > high:
            continue
        if hop:
            for start in range(low + (row - origin - low) % hop, high + 1, hop):
                placed[count, 0], placed[count, 1], count = start, INNER, count + 1
        if low == begin[k]:
            placed[count, 0], placed[count, 1], count = low, AT_START, count + 1
        if high == end[k] - n:
            placed[count, 0], placed[count, 1], count = high, AT_END, count + 1
    return placed[:count].T.copy()


@compiled_in_place
def _cut_tapered(
    signal: Floats, starts: Indices, shape: Floats, slope: Floats, weights: Floats, frames: Floats
) -> None:
    for k in range(len(starts)):
        samples, frame = signal[starts[k] :], frames[k]
        first = samples[0]  # taken out first, so that a constant gives exactly zero
        height = tilt = first - first
        for i in range(len(shape)):
            height += (samples[i] - first) * weights[0, i]
            tilt += (samples[i] - first) * weights[1, i]
        for i in range(len(shape)):
            frame[i] = (samples[i] - first - height - tilt * slope[i]) * shape[i]


@compiled_in_place
def add_frames(total: Floats, starts: Indices, kinds: Indices, frames: Floats, shapes: Floats, factors: Floats) -> None:
    """As `Windows.add`, with a shape for each kind of window and a factor for each window."""
    for k in range(len(starts)):
        target, frame, shape, factor = total[starts[k] :], frames[min(k, len(frames) - 1)], shapes[kinds[k]], factors[k]
        for i in range(len(frame)):
            target[i] += frame[i] * shape[i] * factor
