"""Overlapping windows: cutting them out of a block, and adding them back without seams.

Windows start at absolute sample numbers that are multiples of the hop, so it does not matter where a block was cut.
Each segment also gets one window flush with each end: ends are fitted from the samples that exist, never mirrored.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices, Mask
from measdenoise.engine.layout import Layout, spread

# Samples in one batch of windows: small enough for the processor's cache, large enough to hide Python's overhead.
BATCH = 1 << 17

INNER, AT_START, AT_END = range(3)


@dataclass(frozen=True)
class Windows:
    """Windows of `n` samples at flat positions `starts`. `groups` are slices of windows that do not overlap."""

    n: int
    starts: Indices
    kinds: Indices
    groups: tuple[slice, ...]

    def cut(self, signal: Floats) -> Floats:
        """A copy of each window's samples (windows × n)."""
        if all(map(self._end_to_end, self.groups)):
            runs = [signal[self.starts[group.start] : self.starts[group.stop - 1] + self.n] for group in self.groups]
            return np.concatenate(runs).reshape(-1, self.n)
        return _every_window(signal, self.n)[self.starts]

    def add(self, total: Floats, frames: Floats) -> None:
        """Add each row of `frames` to its place in `total`."""
        for group in self.groups:
            starts = self.starts[group]
            if self._end_to_end(group):
                total[starts[0] : starts[-1] + self.n].reshape(-1, self.n)[...] += frames[group]
            else:
                _every_window(total, self.n)[starts] += frames[group]

    def only(self, rows: Mask) -> Windows:
        before = np.concatenate([[0], np.cumsum(rows)])
        groups = (slice(before[group.start], before[group.stop]) for group in self.groups)
        return Windows(self.n, self.starts[rows], self.kinds[rows], tuple(g for g in groups if g.stop > g.start))

    def tapers(self, dtype: np.dtype[np.floating]) -> Floats:
        """Blending weights: a raised cosine, held at its peak towards a segment's end."""
        return _tapers(self.n, dtype)[self.kinds]

    @property
    def valid(self) -> Mask:
        return np.ones(len(self.starts), bool)

    def project(self, signal: Floats, vectors: Floats) -> Floats:
        """Each window's projection on each vector (vectors × windows)."""
        return vectors.T @ self.cut(signal).T

    def add_tapered(self, total: Floats, coefficients: Floats, vectors: Floats, fading: bool = False) -> None:
        """Add the tapered sums of `vectors` that the columns of `coefficients` give. `fading` tapers every end."""
        frames = np.dot(coefficients.T, vectors.T)
        frames *= _tapers(self.n, frames.dtype)[INNER] if fading else self.tapers(frames.dtype)
        self.add(total, frames)

    def _end_to_end(self, group: slice) -> bool:
        return bool(self.starts[group.stop - 1] - self.starts[group.start] == self.n * (group.stop - group.start - 1))


def tile(layout: Layout, n: int, overlap: int) -> Iterator[Windows]:
    """Batches of the windows that touch the wanted samples, `overlap` deep, in every segment that can hold one.

    An overlap of 0 gives only the windows at the segments' ends.
    """
    layout = layout.only(layout.end - layout.begin >= n)
    row = layout.begin - layout.begin % layout.length
    low = np.maximum(layout.begin, row + layout.first - n + 1)
    high = np.minimum(layout.end - n, row + layout.last - 1)
    layers = []
    for layer in range(overlap):
        hop = -(-n // overlap)
        first = low + (layer * hop - (low - row + layout.origin)) % (hop * overlap)
        layers.append(spread(first, np.maximum((high - first) // (hop * overlap) + 1, 0), hop * overlap))
    layers += [low[(low == layout.begin) & (low <= high)], high[(high == layout.end - n) & (low <= high)]]
    starts, sizes = np.concatenate(layers), [len(layer) for layer in layers]
    kinds = np.repeat([INNER] * overlap + [AT_START, AT_END], sizes)
    bounds = [0, *accumulate(sizes)]
    batches = -(-len(starts) * n // BATCH)
    for batch in range(batches):
        a, b = batch * len(starts) // batches, (batch + 1) * len(starts) // batches
        cuts = sorted({min(max(bound, a), b) - a for bound in bounds})
        yield Windows(n, starts[a:b], kinds[a:b], tuple(map(slice, cuts, cuts[1:])))


def tile_all(layout: Layout, n: int, overlap: int, shortest: int = 1) -> Iterator[Windows]:
    """As `tile`, but a segment shorter than `n` gets windows that it can hold, down to `shortest`."""
    lengths = np.minimum(layout.end - layout.begin, n)
    # Rounding down to three binary digits keeps the number of different bases small.
    coarseness = np.maximum(np.frexp(lengths)[1] - 3, 0)
    lengths = np.where(lengths == n, n, lengths >> coarseness << coarseness)
    for length in sorted(set(lengths[lengths >= shortest].tolist())):
        yield from tile(layout.only(lengths == length), length, overlap)


@lru_cache(256)
def hann(n: int) -> Doubles:
    return np.sin(np.pi * (np.arange(n) + 0.5) / n) ** 2


def trend_remover(taper: Doubles) -> tuple[Doubles, Doubles]:
    """Matrices A and B such that frames·taper − (frames·A)·B is the tapered frames without their straight line."""
    line = np.linalg.qr(np.vander(np.linspace(-1, 1, len(taper)), 2) * taper[:, None]).Q
    return line * taper[:, None], line.T.copy()


@lru_cache(256)
def _tapers(n: int, dtype: np.dtype[np.floating]) -> Floats:
    held = np.where(np.arange(n) < n / 2, 1, hann(n))
    return np.array([hann(n), held, held[::-1]], dtype)


def _every_window(signal: Floats, n: int) -> Floats:
    return np.ndarray((len(signal) - n + 1, n), signal.dtype, signal, strides=(signal.itemsize,) * 2)
