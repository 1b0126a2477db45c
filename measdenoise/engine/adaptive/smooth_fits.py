"""Smooth fits in every window of one length, blended.

Windows at every hop are not copied out: one matrix product gives each hop's part in all the windows that hold it. Those
that cross a segment's end are computed like the rest and get no weight; windows flush with the ends take their place.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Floats, Indices
from measdenoise.engine.adaptive.estimate import Estimate
from measdenoise.engine.adaptive.smooth_choice import HUGE, Basis, ModeNoise, basis, choose, mode_noise
from measdenoise.engine.compiled import compiled
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import Noise
from measdenoise.engine.windows import add_frames, hann, tapers, tile_all

OVERLAP = 4
SHORT, SHORT_OVERLAP = 8, 2  # the shortest windows cost the most and decide the least
BATCH = 256  # windows whose scores stay in the innermost cache


class _Sums(NamedTuple):
    fit: Floats
    weight: Floats
    dof: Floats
    variance: Floats  # empty unless asked for


class _Hops(NamedTuple):
    """A window's vectors cut into hops and stacked ((hop number, vector) × samples), plain and tapered."""

    plain: Floats
    fit: Floats
    weight: Floats
    dof: Floats
    variance: Floats


def smooth_fit(y: Floats, layout: Layout, noise: Noise, n: int, shortest: int, with_variance: bool) -> Estimate:
    """Blend windows of `n` samples. Segments of `shortest` to `n` samples get windows that nearly span them."""
    fit, weight = np.zeros((2, len(y)), y.dtype)
    sums = _Sums(fit, weight, np.zeros(len(y), np.float32), np.zeros(len(y) * with_variance, np.float32))
    if (layout.end - layout.begin >= n).any():
        hop = n // (OVERLAP if n > SHORT else SHORT_OVERLAP)
        first = max(layout.first - n + hop, 0) // hop * hop
        last = layout.size - layout.length + min(layout.last, layout.length - n + 1)
        modes = basis(n, y.dtype)
        _sweep(y, first, last, layout.begin, layout.end, modes, _hops(n, hop, y.dtype), mode_noise(noise, modes), sums)
    for windows in tile_all(layout, n, 0, shortest):
        modes = basis(windows.n, y.dtype)
        z = modes.vectors.T @ windows.cut(y).T
        _ends(z, windows.starts, windows.kinds, modes, tapers(windows.n, y.dtype), mode_noise(noise, modes), sums)
    variance = sums.variance if with_variance else None
    return Estimate(_less(sums.fit, y, sums.weight), sums.dof, variance, sums.weight.astype(np.float32, copy=False))


@lru_cache(32)
def _hops(n: int, hop: int, dtype: np.dtype[np.floating]) -> _Hops:
    def stacked(vectors: Floats, dtype: np.dtype[np.floating] | type[np.floating]) -> Floats:
        return np.ascontiguousarray(vectors.reshape(n // hop, hop, -1).mT.reshape(-1, hop), dtype)

    vectors, taper = basis(n, dtype).vectors, hann(n)[:, None]
    single = (stacked(each, np.float32) for each in (taper, vectors**2 * taper))
    return _Hops(*(stacked(each, dtype) for each in (vectors, vectors * taper, taper)), *single)


@compiled
def _sweep(
    y: Floats,
    first: int,
    last: int,
    begin: Indices,
    end: Indices,
    modes: Basis,
    hops: _Hops,
    noise: ModeNoise,
    sums: _Sums,
) -> None:
    (n, size), hop = modes.vectors.shape, hops.plain.shape[1]
    segment = 0
    for start in range(first, last, BATCH * hop):
        starts = np.arange(start, min(start + BATCH * hop, last), hop)
        count, span = len(starts), slice(start, starts[-1] + n)
        say, z = np.empty(count, y.dtype), np.zeros((size, count), y.dtype)
        for i in range(count):
            while segment < len(end) - 1 and end[segment] < starts[i] + n:
                segment += 1
            say[i] = begin[segment] <= starts[i] and starts[i] + n <= end[segment]
        parts = hops.plain @ y[span].reshape(-1, hop).T
        for row in range(len(parts)):
            total, part = z[row % size], parts[row, row // size :]
            for i in range(count):
                total[i] += part[i]
        dof, variances = choose(z, starts, say, modes, noise, len(sums.variance) > 0)
        _add_hops(sums.fit[span], z, hops.fit)
        _add_hops(sums.weight[span], say.reshape(1, -1), hops.weight)
        _add_hops(sums.dof[span], dof, hops.dof)
        if len(sums.variance):
            _add_hops(sums.variance[span], variances, hops.variance)


@compiled
def _add_hops(total: Floats, coefficients: Floats, hops: Floats) -> None:
    size, count = coefficients.shape
    table = np.zeros((len(hops), len(total) // hops.shape[1]), total.dtype)
    for row in range(len(table)):
        target, source = table[row, row // size :], coefficients[row % size]
        for i in range(count):
            target[i] = source[i]
    added = (table.T @ hops).ravel()
    for i in range(len(total)):
        total[i] += added[i]


@compiled
def _ends(
    z: Floats, starts: Indices, kinds: Indices, modes: Basis, shapes: Floats, noise: ModeNoise, sums: _Sums
) -> None:
    say, ones, flat = (
        np.ones(len(starts), z.dtype),
        np.ones(len(starts), z.dtype),
        np.ones((1, len(modes.vectors)), z.dtype),
    )
    dof, variances = choose(z, starts, say, modes, noise, len(sums.variance) > 0)
    add_frames(sums.fit, starts, kinds, z.T @ modes.vectors.T, shapes, ones)
    add_frames(sums.weight, starts, kinds, flat, shapes, say)
    add_frames(sums.dof, starts, kinds, flat, shapes, dof[0])
    if len(sums.variance):
        add_frames(sums.variance, starts, kinds, variances.T @ modes.squared.T, shapes, ones)


@compiled
def _less(fit: Floats, y: Floats, weight: Floats) -> Floats:
    change = np.empty(len(y), np.float32)
    for i in range(len(y)):
        change[i] = min(max(fit[i] - y[i] * weight[i], -HUGE), HUGE)
    return change
