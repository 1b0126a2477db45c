"""Windows at every hop along a stretch of the block, handled by matrix products without being copied out.

This is `Windows` made fast for the adaptive method's many lengths. Windows that cross a segment's end are computed like
the rest, and get no weight.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from measdenoise.arraytypes import Floats, Indices, Mask
from measdenoise.engine.layout import Layout
from measdenoise.engine.windows import BATCH, Windows, hann, tile_all


@dataclass(frozen=True)
class Lattice:
    """`overlap` layers of `count` windows each, end to end. Layer k starts k hops after flat position `first`."""

    layout: Layout
    n: int
    overlap: int
    first: int
    count: int

    @cached_property
    def starts(self) -> Indices:
        layers = self.first + self.n // self.overlap * np.arange(self.overlap)
        return (layers[:, None] + np.arange(0, self.count * self.n, self.n)).ravel()

    @property
    def valid(self) -> Mask:
        """Which windows lie within one segment."""
        hop, layout = self.n // self.overlap, self.layout
        bounds = np.column_stack([-((self.first - layout.begin) // hop), (layout.end - self.n - self.first) // hop + 1])
        bounds = np.clip(bounds[bounds[:, 1] > bounds[:, 0]].ravel(), 0, self.count * self.overlap)
        lengths = np.diff(bounds, prepend=0, append=self.count * self.overlap)
        return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(self.count, self.overlap).T.ravel()

    def cut(self, signal: Floats) -> Floats:
        return np.concatenate(self._layers(signal))

    def project(self, signal: Floats, vectors: Floats) -> Floats:
        z = np.empty((vectors.shape[1], self.overlap, self.count), signal.dtype)
        for k, layer in enumerate(self._layers(signal)):
            np.matmul(vectors.T, layer.T, out=z[:, k])
        return z.reshape(len(z), -1)

    def add(self, total: Floats, frames: Floats) -> None:
        for layer, rows in zip(self._layers(total), frames.reshape(self.overlap, self.count, self.n), strict=True):
            layer += rows

    def add_tapered(self, total: Floats, coefficients: Floats, vectors: Floats, fading: bool = False) -> None:
        # Each stretch of n samples gets the heads of the windows that start in it, and the tails of those before.
        modes, hop = len(coefficients), self.n // self.overlap
        layers = coefficients.reshape(modes, self.overlap, self.count).transpose(1, 0, 2)
        table = np.empty((2 * self.overlap - 1, modes, self.count + 1), total.dtype)
        table[: self.overlap, :, :-1], table[: self.overlap, :, -1] = layers, 0
        table[self.overlap :, :, 1:], table[self.overlap :, :, 0] = layers[1:], 0
        tapered = vectors.T * hann(self.n).astype(total.dtype)
        shifted = np.zeros((2 * self.overlap - 1, modes, self.n), total.dtype)
        for k in range(self.overlap):
            shifted[k, :, k * hop :] = tapered[:, : self.n - k * hop]
            shifted[self.overlap - 1 + k, :, : k * hop] = tapered[:, self.n - k * hop :]
        sums = table.reshape(-1, self.count + 1).T @ shifted.reshape(-1, self.n)
        span = (self.count + 1) * self.n - hop
        total[self.first : self.first + span] += sums.ravel()[:span]

    def _layers(self, signal: Floats) -> list[Floats]:
        starts = range(self.first, self.first + self.n, self.n // self.overlap)
        return [signal[start : start + self.count * self.n].reshape(self.count, self.n) for start in starts]


def tile_lattice(layout: Layout, n: int, overlap: int, shortest: int) -> Iterator[Lattice | Windows]:
    """The windows of `tile_all`, for rows that hold whole hops. Flat arrays need `n` spare samples at their end."""
    if (layout.end - layout.begin >= n).any():
        hop = n // overlap
        first = max(layout.first - n + hop, 0) // hop * hop
        last = layout.size - layout.length + min(layout.last, layout.length - n + 1)
        count = -((first - last) // n)
        batches = -(-count * max(n, 32) // BATCH)  # short windows carry more scores than samples
        for k in range(batches):
            a, b = k * count // batches, (k + 1) * count // batches
            yield Lattice(layout, n, overlap, first + a * n, b - a)
    yield from tile_all(layout, n, 0, shortest)
