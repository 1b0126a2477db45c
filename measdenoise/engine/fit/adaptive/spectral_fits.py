"""Spectral fits, with one λ for each mode. Away from its ends a window's modes are sinusoids, so an FFT finds them."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Floats, Indices
from measdenoise.data.findings import BANDS
from measdenoise.engine.blocks.layout import Layout
from measdenoise.engine.blocks.windows import AT_END, AT_START, INNER, Windows, tapers, tile
from measdenoise.engine.fit.adaptive.estimate import Sums, zero_sums
from measdenoise.engine.fit.adaptive.mode_rules import Pools, pooled_rule, pools, sparse_rule
from measdenoise.engine.noise.model import BAND_CENTRES, Noise, mean_variance, row_of
from measdenoise.engine.simd.compiled import compiled_in_place, inner
from measdenoise.engine.simd.fourier import Transform, forward, inverse, transform
from measdenoise.engine.simd.lanes import LANES, like, load, local, local_rows, store, transpose
from measdenoise.engine.simd.products import padded, table
from measdenoise.engine.simd.workspace import working

# Dense overlap at every length would gain another 1%, for half as much time again.
OVERLAP = {64: 2, 128: 4, 256: 2, 512: 4, 1024: 2, 2048: 4}
TREND_DOF = 2
# A window's neighbours lie at steps of half a window, as far as this in samples.
NEIGHBOUR_STEPS, FURTHEST_BEHIND, FURTHEST_AHEAD = 3, 2048, 1536
LARGEST_MODE = 1e10  # noise levels; keeps squares within single precision

_RING = 4 * LANES  # windows whose powers are kept: those being fitted, and their neighbours
_MOST_NEIGHBOURS = 2 * NEIGHBOUR_STEPS + 1


class _Fit(NamedTuple):
    """What one length's fits share. `colours` is the noise in each row's modes; neighbours lie `steps` hops away."""

    windows: Windows
    steps: Indices
    hop: int
    noise: Noise
    variance: Floats
    colours: Floats
    pools: Pools
    back: Transform
    shapes: Floats


class _Room(NamedTuple):
    """`powers` and `shares` have a row for each window; the rest are blocks."""

    powers: Floats
    shares: Floats
    dropped: Floats
    block: Floats
    residuals: Floats


def neighbour_reach(n: int) -> tuple[int, int]:
    """How far behind and ahead of a window's start its neighbours may start."""
    behind, ahead = (min(NEIGHBOUR_STEPS, each // (n // 2)) * (n // 2) for each in (FURTHEST_BEHIND, FURTHEST_AHEAD))
    return behind, ahead


def spectral_fits(y: Floats, layouts: list[Layout], noise: Noise, n: int, with_variance: bool) -> list[Sums]:
    """From windows of `n` samples: the sparse fit where the first layout wants it, and the Wiener fit for a second."""
    (behind, ahead), hop, modes = neighbour_reach(n), n // OVERLAP[n], padded(n // 2 + 1)
    first, last = min(each.first for each in layouts), max(each.last for each in layouts)
    windows = tile(layouts[0]._replace(first=first - behind - hop + 1, last=last + ahead), n, OVERLAP[n])
    fit = _Fit(
        windows, np.arange(-behind, ahead + 1, n // 2) // hop, hop, noise, noise.variance.ravel(),
        noise.seen_through(_interpolation(n)), pools(n // 2 + 1), transform(n, n, 1, np.float32), tapers(n, np.float32),
    )  # fmt: skip
    rows = working("powers", (_RING + LANES, modes), np.float32)
    room = _Room(rows[:_RING], rows[_RING:], *working("inverse", (3, (2 * modes + 1) * LANES), np.float32))
    blocks = working("forward", (3, (2 * modes + 1) * LANES), y.dtype)
    sums = [zero_sums(name, each, False) for name, each in zip(("challenger", "wiener"), layouts, strict=False)]
    bounds = np.array([(each.first, each.last) for each in layouts])
    _fit_all(y, transform(n, n, 1, y.dtype), blocks, fit, room, layouts[0], bounds, (sums[0], sums[-1]))
    return [each._replace(variance=each.dof) if with_variance else each for each in sums]


@lru_cache(16)
def _interpolation(n: int) -> Floats:
    """The map from bands to modes."""
    frequencies = np.arange(padded(n // 2 + 1)) * (2 * np.pi / n)
    return table(np.array([np.interp(frequencies, BAND_CENTRES, band) for band in np.eye(BANDS)]), np.float32)


@compiled_in_place
def _fit_all(
    y: Floats, there: Transform, blocks: Floats, fit: _Fit, room: _Room, layout: Layout, bounds: Indices,
    sums: tuple[Sums, Sums],
) -> None:  # fmt: skip
    """Each group of windows waits for the next to be transformed, which holds some of its neighbours."""
    starts, dof = fit.windows.starts, local(LANES, room.shares)
    for group in range(-(-len(starts) // LANES) + 1):
        if group * LANES < len(starts):
            forward(y, starts[group * LANES : (group + 1) * LANES], 1.0, there, blocks[2], blocks[group % 2])
            _powers(blocks[group % 2], there.n, room.powers[group * LANES % _RING :])
        for rule in range(len(bounds) if group else 0):
            first = (group - 1) * LANES
            near = _shares(fit, first, layout, bounds[rule], rule > 0, room, dof)
            if near >= 0:
                _drop(blocks[1 - group % 2], there.n, room.shares, near, room.dropped)
                inverse(room.dropped, fit.back, room.block, room.residuals, there.n + LANES)
                _add(room.residuals, fit.windows, first, dof, fit.back.shape, fit.shapes, sums[rule])


@inner
def _powers(spectrum: Floats, n: int, powers: Floats) -> None:
    square = local_rows(LANES, LANES, powers)
    for first in range(0, powers.shape[1], LANES):
        for k in range(LANES):
            real, imaginary = load(spectrum, 2 * (first + k) * LANES), load(spectrum, (2 * (first + k) + 1) * LANES)
            power = min(real * real + imaginary * imaginary, LARGEST_MODE**2 if first + k <= n // 2 else 0.0)
            store(square, k * LANES, power + 1e-18)
        transpose(square, 0, LANES, powers, first, powers.shape[1])


@inner
def _shares(fit: _Fit, first: int, layout: Layout, wanted: Indices, pooled: bool, room: _Room, dof: Floats) -> int:
    """For a group of windows, the share of each mode that is kept, and the freedom: 0 for a window that is not wanted.

    Returns the number of modes beyond which none is kept, or −1 if no window is wanted.
    """
    (n, starts, _), most = fit.windows, -1
    neighbours, filled = local(_MOST_NEIGHBOURS, starts), local(LANES, starts)
    for lane in range(LANES):
        k, dof[lane], filled[lane] = first + lane, 0, 0
        if k < len(starts) and wanted[0] - n < starts[k] % layout.length < wanted[1]:
            colour, share = fit.colours[row_of(fit.noise, starts[k])], room.shares[lane]
            level = mean_variance(fit.variance, starts[k], n) * n / 2
            if pooled:
                near = pooled_rule(room.powers[k % _RING], colour, level, fit.pools, share)
            else:
                count = _neighbours(fit.windows, k, fit.steps, fit.hop, neighbours)
                near = sparse_rule(room.powers, k % _RING, neighbours[:count], colour, level, n, share)
            spent = np.float32(0)
            for mode in range(near):
                spent += share[mode] * colour[mode]
            dof[lane], filled[lane], most = 2 * spent + TREND_DOF * colour[0], near, max(most, near)
    for lane in range(LANES):
        rest = room.shares[lane, filled[lane] : padded(max(most, 0))]
        for mode in range(len(rest)):
            rest[mode] = 0
    return most


@inner
def _neighbours(windows: Windows, k: int, steps: Indices, hop: int, rows: Indices) -> int:
    """Window `k`, and the inner ones at about each step from it in its segment, as rows of the ring."""
    (_, starts, kinds), count = windows, 0
    low = high = k  # only the windows at a segment's ends lie between inner ones of different segments
    while low > max(k + steps[0] - 1, 0) and kinds[low] != AT_START and kinds[low - 1] == INNER:
        low -= 1
    while high < min(k + steps[-1] + 1, len(starts) - 1) and kinds[high] != AT_END and kinds[high + 1] == INNER:
        high += 1
    own = k if kinds[k] == INNER else k - 1 if kinds[k] == AT_END else k + (starts[min(k + 1, high)] == starts[k])
    for step in steps:
        other = own + step if step else k
        if not step or (low <= other <= high and other != k and 0 <= starts[k] + step * hop - starts[other] < hop):
            rows[count], count = other % _RING, count + 1
    return count


@inner
def _drop(spectrum: Floats, n: int, shares: Floats, near: int, dropped: Floats) -> None:
    square = local_rows(LANES, LANES, shares)
    for first in range(0, n // 2 + 1, LANES):
        if first < near:
            transpose(shares, first, shares.shape[1], square, 0, LANES)
        for k in range(min(LANES, n // 2 + 1 - first)):
            rest = 1 - load(square, k * LANES) if first < near else like(shares, 1)
            for at in range(2 * (first + k) * LANES, 2 * (first + k + 1) * LANES, LANES):
                store(dropped, at, like(shares, min(max(load(spectrum, at), -LARGEST_MODE), LARGEST_MODE)) * rest)


@inner
def _add(
    residuals: Floats, windows: Windows, first: int, dof: Floats, sine: Floats, shapes: Floats, sums: Sums
) -> None:
    for lane in range(LANES):
        if not dof[lane]:
            continue
        start, shape, own = windows.starts[first + lane], shapes[windows.kinds[first + lane]], dof[lane]
        say = 1 / (own * own * own)  # as for smooth fits, the plainest windows lead
        for i in range(0, windows.n, LANES):
            at, weight = start + i, load(sine, i) * say
            store(sums.change, at, load(sums.change, at) - weight * load(residuals, lane * (windows.n + LANES) + i))
            # Towards a segment's end the weights fade and the sum of dof does not: the fit is less certain there.
            store(sums.weight, at, load(sums.weight, at) + weight * load(sine, i))
            store(sums.dof, at, load(sums.dof, at) + load(shape, i) * (say * own / windows.n))
