"""Spectral fits, with one λ for each mode. Away from its ends a window's modes are sinusoids, so an FFT finds them."""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft

from measdenoise.arraytypes import Floats, Indices
from measdenoise.engine.adaptive.estimate import Sums, zero_sums
from measdenoise.engine.adaptive.mode_rules import MOST_MODES, Pools, pooled_rule, pools, sparse_rule
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.lanes import LANES, evens, load, local, odds, store
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import BAND_CENTRES, BANDS, Noise, cell_of, mean_variance
from measdenoise.engine.products import padded
from measdenoise.engine.windows import INNER, Windows, sine_taper, tapers, tile
from measdenoise.engine.workspace import working

# Dense overlap at every length would gain another 1%, for half as much time again.
OVERLAP = {64: 2, 128: 4, 256: 2, 512: 4, 1024: 2, 2048: 4}
TREND_DOF = 2
# A window's neighbours lie at steps of half a window, as far as this in samples.
NEIGHBOUR_STEPS, FURTHEST_BEHIND, FURTHEST_AHEAD = 3, 2048, 1536
LARGEST_MODE = 1e10  # noise levels; keeps squares within single precision


class _Spectra(NamedTuple):
    """Every window's `powers`, and its `neighbours`; the noise's `colours` in each cell, and its `variance`."""

    powers: Floats
    neighbours: Indices
    colours: Floats
    variance: Floats


def neighbour_reach(n: int) -> tuple[int, int]:
    """How far behind and ahead of a window's start its neighbours may start."""
    behind, ahead = (min(NEIGHBOUR_STEPS, each // (n // 2)) * (n // 2) for each in (FURTHEST_BEHIND, FURTHEST_AHEAD))
    return behind, ahead


def spectral_fits(y: Floats, layouts: list[Layout], noise: Noise, n: int, with_variance: bool) -> list[Sums]:
    """From windows of `n` samples: the sparse fit where the first layout wants it, and the Wiener fit for a second."""
    behind, ahead = neighbour_reach(n)
    first, last = min(each.first for each in layouts), max(each.last for each in layouts)
    layout = layouts[0]._replace(first=first - behind - n // OVERLAP[n] + 1, last=last + ahead)
    windows, taper = tile(layout, n, OVERLAP[n]), sine_taper(n, 1, y.dtype, y.dtype)
    powers = working("powers", (len(windows.starts), padded(n // 2 + 1)), np.float32)
    neighbours = _neighbours(windows, layout, n // OVERLAP[n], behind, ahead)
    spectra = _Spectra(powers, neighbours, noise.seen_through(_interpolation(n)), noise.variance.ravel())
    sums = [zero_sums(name, each, False) for name, each in zip(("challenger", "wiener"), layouts, strict=False)]

    def transformed(rows: slice | None) -> tuple[int, Floats]:
        if rows is None:
            return 0, powers
        z = fft.rfft(windows.only(rows).cut_tapered(y, taper)).view(y.dtype)
        _powers(z, powers[rows])
        return rows.start, z

    # A batch waits for the next, which holds some of its windows' neighbours.
    for (start, z), _ in pairwise(map(transformed, [*windows.batches(), None])):
        for pooled, (wanted, own) in enumerate(zip(layouts, sums, strict=True)):
            dropped, dof, rows = working("dropped", z.shape, np.float32), np.empty(len(z)), np.empty(len(z), np.intp)
            count = _drop(
                z, start, windows, wanted, spectra, noise, pools(n // 2 + 1), bool(pooled), dropped, dof, rows
            )
            residuals = fft.irfft(dropped[:count].view(np.complex64))
            _add(
                residuals,
                windows,
                rows,
                dof,
                sine_taper(n, 1, np.float32, np.float32).shape,
                tapers(n, np.float32),
                own,
            )
    return [each._replace(variance=each.dof) if with_variance else each for each in sums]


@lru_cache(16)
def _interpolation(n: int) -> Floats:
    """The map from bands to modes."""
    frequencies = np.arange(padded(n // 2 + 1)) * (2 * np.pi / n)
    return np.array([np.interp(frequencies, BAND_CENTRES, band) for band in np.eye(BANDS)], np.float32)


@compiled
def _neighbours(windows: Windows, layout: Layout, hop: int, behind: int, ahead: int) -> Indices:
    """For each window, itself and the inner windows at about each step in its segment, or −1."""
    (n, starts, kinds), stop, segment = windows, 0, 0
    found = np.empty((len(starts), (behind + ahead) // (n // 2) + 1), np.intp)
    while stop < len(starts):  # each segment's inner windows come first, and evenly spaced
        first = inner = stop
        while layout.end[segment] <= starts[first]:
            segment += 1
        while stop < len(starts) and starts[stop] < layout.end[segment]:
            inner, stop = inner + (kinds[stop] == INNER), stop + 1
        for k in range(first, stop):
            own = k if k < inner else first + (starts[k] - starts[first]) // hop
            for step in range(found.shape[1]):
                offset = (step - behind // (n // 2)) * (n // 2 // hop)
                found[k, step] = k if not offset else own + offset if first <= own + offset < inner else -1
    return found


@compiled_in_place
def _powers(z: Floats, powers: Floats) -> None:
    """Real and imaginary parts alternate in `z`."""
    n = z.shape[1] - 2
    for k in range(len(z)):
        for i in range(0, n, 2 * LANES):
            a, b = load(z[k], i), load(z[k], i + LANES)
            store(powers[k], i // 2, min(evens(a * a, b * b) + odds(a * a, b * b), LARGEST_MODE**2) + 1e-18)
        for i in range(LANES):
            powers[k, n // 2 + i] = 1e-18
        powers[k, n // 2] += min(z[k, n] * z[k, n], LARGEST_MODE**2)


@compiled_in_place
def _drop(
    z: Floats, first: int, windows: Windows, layout: Layout, spectra: _Spectra, noise: Noise, bands: Pools, pooled: bool,
    dropped: Floats, dof: Floats, rows: Indices,
) -> int:  # fmt: skip
    """For windows from `first` on that touch the wanted samples: what is not kept, their freedom and their numbers."""
    n, share, count = windows.n, local(MOST_MODES, dropped), 0
    for k in range(first, first + len(z)):
        start = windows.starts[k]
        if not layout.first - n < start % layout.length < layout.last:
            continue
        colour, level = (
            spectra.colours[cell_of(noise, start + n // 2)],
            mean_variance(spectra.variance, start, n) * n / 2,
        )
        if pooled:
            near = pooled_rule(spectra.powers[k], colour, level, bands, share)
        else:
            near = sparse_rule(spectra.powers, k, spectra.neighbours[k], colour, level, n, share)
        parts, rest, spent = z[k - first], dropped[count], np.float32(0)
        for i in range(0, n, LANES):
            store(rest, i, min(max(load(parts, i), -LARGEST_MODE), LARGEST_MODE))
        rest[n], rest[n + 1] = min(max(parts[n], -LARGEST_MODE), LARGEST_MODE), 0
        for mode in range(near):
            spent += share[mode] * colour[mode]
            rest[2 * mode] *= np.float32(1) - share[mode]
            rest[2 * mode + 1] *= np.float32(1) - share[mode]
        dof[count], rows[count], count = 2 * spent + TREND_DOF * colour[0], k, count + 1
    return count


@compiled_in_place
def _add(
    residuals: Floats, windows: Windows, rows: Indices, dof: Floats, sine: Floats, shapes: Floats, sums: Sums
) -> None:
    for k in range(len(residuals)):
        start, shape = windows.starts[rows[k]], shapes[windows.kinds[rows[k]]]
        say = 1 / (dof[k] * dof[k] * dof[k])  # as for smooth fits, the plainest windows lead
        for i in range(0, windows.n, LANES):
            at, weight = start + i, load(sine, i) * say
            store(sums.change, at, load(sums.change, at) - weight * load(residuals[k], i))
            # Towards a segment's end the weights fade and the sum of dof does not: the fit is less certain there.
            store(sums.weight, at, load(sums.weight, at) + weight * load(sine, i))
            store(sums.dof, at, load(sums.dof, at) + load(shape, i) * (say * dof[k] / windows.n))
