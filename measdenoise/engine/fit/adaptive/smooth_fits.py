"""Smooth fits in every window of one length, blended."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from measdenoise.data.arraytypes import Floats, Indices
from measdenoise.engine.blocks.layout import Layout
from measdenoise.engine.blocks.windows import Windows, tapers, tile, tile_short
from measdenoise.engine.fit.adaptive.estimate import Sums, zero_sums
from measdenoise.engine.fit.adaptive.smooth_choice import CANDIDATES, HUGE, MODES, Basis, basis, choose, mode_noise
from measdenoise.engine.noise.model import Noise, mean_variance
from measdenoise.engine.simd.compiled import compiled_in_place, inner
from measdenoise.engine.simd.lanes import LANES, like, load, local, store, transpose
from measdenoise.engine.simd.products import ABREAST, four_products
from measdenoise.engine.simd.workspace import aligned

OVERLAP = 4
SHORT, SHORT_OVERLAP = 8, 2  # the shortest windows cost the most and decide the least

_BLOCK = MODES * LANES


def smooth_fit(y: Floats, layout: Layout, noise: Noise, n: int, shortest: int, with_variance: bool) -> Sums:
    """Blend windows of `n` samples. Segments of `shortest` to `n` samples get a window at each end instead."""
    sums = zero_sums("challenger", layout, with_variance)
    for windows in (tile(layout, n, OVERLAP if n > SHORT else SHORT_OVERLAP), *tile_short(layout, n, 0, shortest)):
        if len(windows.starts):
            modes, shapes = basis(windows.n, y.dtype), _shapes(windows.n)
            _add_fits(y, windows, modes, shapes, noise.variance.ravel(), noise.spectrum, layout.length, sums)
    return sums


@lru_cache(128)
def _shapes(n: int) -> Floats:
    return aligned(np.pad(tapers(n, np.float32), ((0, 0), (0, -n % LANES))), np.float32)


@compiled_in_place
def _add_fits(
    y: Floats,
    windows: Windows,
    modes: Basis,
    shapes: Floats,
    variance: Floats,
    spectrum: Floats,
    length: int,
    sums: Sums,
) -> None:
    """Up to `LANES` windows of one row are worked together."""
    (n, starts, kinds), first = windows, 0
    z, inverse = local(_BLOCK, y), local(LANES, y)
    dropped, noise, spent = local(_BLOCK, shapes), local(MODES, shapes), local(CANDIDATES, shapes)
    say, dof, low, high, lowest = local(LANES, shapes), local(LANES, shapes), 0, 0, 1.0
    while first < len(starts):
        if not low <= starts[first] < high:
            row = starts[first] // length
            low, high = row * length, (row + 1) * length
            lowest = mode_noise(spectrum[row], modes, noise, spent)
        count = 1
        while count < min(LANES, len(starts) - first) and low <= starts[first + count] < high:
            count += 1
        own, last = starts[first:], count - 1
        for k in range(0, count, ABREAST):
            a, b, c, d = own[k], own[min(k + 1, last)], own[min(k + 2, last)], own[min(k + 3, last)]
            four = four_products(y, a, b, c, d, 1, modes.analysis, 0, n)
            for i in range(ABREAST):
                store(z, (k + i) * MODES, four[i])
        transpose(z, 0, LANES, z, 0, LANES)
        for k in range(count):
            inverse[k] = mean_variance(variance, own[k], n)
        freedom = choose(z, 1 / (load(inverse, 0) * lowest), modes, spent, dropped)
        # A window that straddles a feature needs many modes. A weight of dof⁻⁶ lets those beside it take over.
        cube = freedom * freedom * freedom
        store(say, 0, 1 / (cube * cube))
        store(dof, 0, freedom * (lowest / n))
        for mode in range(modes.modes):
            at = mode * LANES
            store(z, at, load(z, at) - load(z, at) * load(dropped, at))
            store(dropped, at, (1 - load(dropped, at)) * noise[mode])
        _add(y, own[:count], kinds[first:], z, dropped, say, dof, modes, shapes, sums)
        first += count


@inner
def _add(
    y: Floats, starts: Indices, kinds: Indices, z: Floats, variances: Floats, say: Floats, dof: Floats, modes: Basis,
    shapes: Floats, sums: Sums,
) -> None:  # fmt: skip
    """Windows that are added together lie far apart, so that none waits for another's sums to be stored."""
    gap = -(-len(starts) // ABREAST)
    for a in range(gap):
        for at in range(0, shapes.shape[1], LANES):
            fits = four_products(
                z, a, a + gap, a + 2 * gap, a + 3 * gap, LANES, modes.synthesis, at * modes.modes, modes.modes
            )
            for i in range(ABREAST):
                k = np.uintp(a + i * gap)
                if k < np.uintp(len(starts)):
                    to, weight = starts[k] + at, load(shapes, kinds[k] * shapes.shape[1] + at) * say[k]
                    change = like(shapes, min(max(fits[i] - load(y, to), -HUGE), HUGE))
                    store(sums.change, to, load(sums.change, to) + weight * change)
                    store(sums.dof, to, load(sums.dof, to) + weight * dof[k])
                    store(sums.weight, to, load(sums.weight, to) + weight)
        for at in range(0, shapes.shape[1] if len(sums.variance) else 0, LANES):
            four = four_products(
                variances, a, a + gap, a + 2 * gap, a + 3 * gap, LANES, modes.squared, at * modes.modes, modes.modes
            )
            for i in range(ABREAST):
                k = np.uintp(a + i * gap)
                if k < np.uintp(len(starts)):
                    to, weight = starts[k] + at, load(shapes, kinds[k] * shapes.shape[1] + at) * say[k]
                    store(sums.variance, to, load(sums.variance, to) + weight * four[i])
