"""Spectral fits, with one λ for each mode. Away from its ends a window's modes are sinusoids, so an FFT finds them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from scipy import fft

from measdenoise.arraytypes import Floats, Indices
from measdenoise.engine.adaptive.estimate import Estimate
from measdenoise.engine.adaptive.mode_rules import Spectra
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import BAND_CENTRES, BANDS, Noise
from measdenoise.engine.windows import INNER, Windows, hann, sine_taper, tapers, tile

# Dense overlap at every length would gain another 1%, for half as much time again.
OVERLAP = {64: 2, 128: 4, 256: 2, 512: 4, 1024: 2, 2048: 4}
TREND_DOF = 2
# A window's neighbours lie at steps of half a window, as far as this in samples.
NEIGHBOUR_STEPS, FURTHEST_BEHIND, FURTHEST_AHEAD = 3, 2048, 1536

Rule = Callable[[Spectra], Floats]


def spectral_fits(
    y: Floats, layout: Layout, noise: Noise, n: int, rules: Sequence[Rule], with_variance: bool
) -> list[Estimate]:
    """One estimate for each rule, from windows of `n` samples."""
    interpolation, sine = _tables(n)
    colours = noise.seen_through(interpolation)
    sums = np.zeros((len(rules), 3, len(y)), np.float32)
    offsets = np.arange(-NEIGHBOUR_STEPS, NEIGHBOUR_STEPS + 1) * (n // 2)
    offsets = offsets[(offsets >= -FURTHEST_BEHIND) & (offsets <= FURTHEST_AHEAD)]
    batches = list(tile(layout.widened(-offsets[0]), n, OVERLAP[n]))
    transforms = [_transform(y, windows) for windows in batches]
    if batches:
        every = Windows(
            n, *(np.concatenate(each) for each in zip(*((w.starts, w.kinds) for w in batches), strict=True))
        )
        cells, levels = noise.cell_of(every.starts + n // 2), (noise.over(every.starts, n) * (n / 2)).astype(np.float32)
        power, neighbours = (
            np.concatenate([_power(z) for z in transforms]),
            _neighbours(every, layout, offsets, n // OVERLAP[n]),
        )
    rows = slice(0, 0)
    for windows, z in zip(batches, transforms, strict=True):
        rows = slice(rows.stop, rows.stop + len(z))
        spectra = Spectra(power[rows], colours, cells[rows], levels[rows], neighbours[rows], power)
        for rule, (change, dof, weight) in zip(rules, sums, strict=True):
            dropped, window_dof = _dropped(z, rule(spectra), colours, spectra.cells)
            residuals = fft.irfft(dropped.view(np.complex64), overwrite_x=True)
            _add(change, dof, weight, windows.starts, windows.kinds, residuals, window_dof, sine, tapers(n, sine.dtype))
    return [Estimate(change, dof, dof.copy() if with_variance else None, weight) for change, dof, weight in sums]


def _transform(y: Floats, windows: Windows) -> Floats:
    """In single precision, with real and imaginary parts alternating."""
    z = fft.rfft(windows.cut_tapered(y, sine_taper(windows.n, 1, y.dtype))).view(y.dtype)
    return z if y.dtype == np.float32 else np.clip(z, -1e10, 1e10).astype(np.float32)


def _neighbours(windows: Windows, layout: Layout, offsets: Indices, hop: int) -> Indices:
    """For each window, itself and the windows at about those offsets in its segment."""
    inner = np.flatnonzero(windows.kinds == INNER)
    at_hop = np.full(layout.size // hop, -1)
    at_hop[windows.starts[inner] // hop] = inner
    segment = layout.segment_of(windows.starts)[:, None]
    starts = windows.starts[:, None] // hop * hop + offsets
    inside = (starts >= layout.begin[segment]) & (starts < layout.end[segment])
    rows = np.where(inside, at_hop.take(starts // hop, mode="clip"), -1)
    rows[:, offsets == 0] = np.arange(len(rows))[:, None]
    return rows


@compiled
def _power(z: Floats) -> Floats:
    power = np.empty((len(z), z.shape[1] // 2), np.float32)
    parts, flat = z.ravel(), power.ravel()
    for i in range(len(flat)):
        flat[i] = parts[2 * i] * parts[2 * i] + parts[2 * i + 1] * parts[2 * i + 1] + np.float32(1e-18)
    return power


@compiled
def _dropped(z: Floats, kept: Floats, spectrum: Floats, cells: Indices) -> tuple[Floats, Floats]:
    """What is not kept of `z`, and each window's degrees of freedom."""
    dropped, dof = np.empty_like(z), np.empty(len(z), np.float32)
    for k in range(len(z)):
        parts, rest, share, colour, spent = z[k], dropped[k], kept[k], spectrum[cells[k]], np.float32(0)
        for mode in range(len(colour)):
            spent += share[mode] * colour[mode]
            rest[2 * mode] = parts[2 * mode] * (np.float32(1) - share[mode])
            rest[2 * mode + 1] = parts[2 * mode + 1] * (np.float32(1) - share[mode])
        dof[k] = 2 * spent + TREND_DOF * colour[0]
    return dropped, dof


@compiled_in_place
def _add(
    change: Floats, dof: Floats, weight: Floats, starts: Indices, kinds: Indices, residuals: Floats, window_dof: Floats,
    sine: Floats, shapes: Floats,
) -> None:  # fmt: skip
    for k in range(len(starts)):
        changes, dofs, weights, residual, shape = (
            change[starts[k] :],
            dof[starts[k] :],
            weight[starts[k] :],
            residuals[k],
            shapes[kinds[k]],
        )
        say = np.float32(1 / window_dof[k] ** 3)  # as for smooth fits, the plainest windows lead
        share = np.float32(say * window_dof[k] / len(sine))
        for i in range(len(sine)):
            changes[i] -= say * sine[i] * residual[i]
        # Towards a segment's end the weights fade and the sum of dof does not: the fit is less certain there.
        for i in range(len(sine)):
            weights[i] += say * sine[i] * sine[i]
            dofs[i] += share * shape[i]


@lru_cache(16)
def _tables(n: int) -> tuple[Floats, Floats]:
    """The map from bands to modes, and the taper."""
    frequencies = np.linspace(0, np.pi, n // 2 + 1)
    interpolation = np.array([np.interp(frequencies, BAND_CENTRES, band) for band in np.eye(BANDS)], np.float32)
    return interpolation, np.sqrt(hann(n)).astype(np.float32)
