"""Spectral fits: one λ for each mode. Away from a window's ends a network's modes are sinusoids, so an FFT finds them.

For a mode whose power is ρ times its noise, the evidence is greatest when the mode keeps the share 1 − 1/ρ, or drops out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from scipy import fft

from measdenoise.arraytypes import Floats, Indices
from measdenoise.engine.adaptive.estimate import Estimate
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import BAND_CENTRES, BANDS, Noise
from measdenoise.engine.soft import ramp
from measdenoise.engine.windows import hann, sine_taper, tapers, tile

OVERLAP = {64: 2, 128: 2, 256: 2, 512: 2, 1024: 2, 2048: 4}
TREND_DOF = 2
THRESHOLD_MARGIN = 1.0  # over log n, which is about the largest ρ that noise gives in a window
BAND_GROWTH, NARROWEST_BAND = 0.4, 6  # pooled bands widen with frequency
DOUBTFUL_EXCESS, CLEAR_EXCESS = 1.0, 2.5  # a band's power over the noise, in standard errors

Rule = Callable[[Floats], Floats]  # from 1/ρ (windows × modes) to the share kept


@compiled
def sparse_rule(weakness: Floats) -> Floats:
    """For tones, chirps and ring-downs: modes that stand out from noise, and their neighbours."""
    modes, one = weakness.shape[1], np.float32(1)
    threshold = np.float32(math.log(2 * (modes - 1)) + THRESHOLD_MARGIN)
    kept, strong = np.empty_like(weakness), np.zeros(modes + 2, np.float32)
    for k in range(len(weakness)):
        for mode in range(modes):
            doubt = min(max(weakness[k, mode] * threshold, np.float32(0.01)), one)
            strong[mode + 1] = one - (doubt * doubt) * (doubt * doubt)
        for mode in range(modes):
            kept[k, mode] = max(strong[mode + 1], max(strong[mode], strong[mode + 2]) * (one - weakness[k, mode]))
    return kept


def pooled_rule(weakness: Floats) -> Floats:
    """For signals that are random processes: neighbouring modes share a λ, which makes this a Wiener filter."""
    pooling, spreading, error = _pools(weakness.shape[1])
    power = (1 / np.clip(weakness, 1e-12, 1e12)) @ pooling
    return ((1 - 1 / power) * ramp((power - 1) / error, DOUBTFUL_EXCESS, CLEAR_EXCESS)) @ spreading


def spectral_fits(
    y: Floats, layout: Layout, noise: Noise, n: int, rules: Sequence[Rule], with_variance: bool
) -> list[Estimate]:
    """One estimate for each rule, from windows of `n` samples."""
    interpolation, sine = _tables(n)
    spectrum = noise.seen_through(interpolation)
    sums = np.zeros((len(rules), 3, len(y)), np.float32)
    for windows in tile(layout, n, OVERLAP[n]):
        z = fft.rfft(windows.cut_tapered(y, sine_taper(n, 1, y.dtype))).view(y.dtype)
        if y.dtype != np.float32:
            z = np.clip(z, -1e10, 1e10).astype(np.float32)
        cells = noise.cell_of(windows.starts + n // 2)
        weakness = _weakness(z, spectrum, cells, noise.over(windows.starts, n) * (n / 2))
        for rule, (change, dof, weight) in zip(rules, sums, strict=True):
            dropped, window_dof = _dropped(z, rule(weakness), spectrum, cells)
            residuals = fft.irfft(dropped.view(np.complex64), overwrite_x=True)
            _add(change, dof, weight, windows.starts, windows.kinds, residuals, window_dof, sine, tapers(n, sine.dtype))
    return [Estimate(change, dof, dof.copy() if with_variance else None, weight) for change, dof, weight in sums]


@compiled
def _weakness(z: Floats, spectrum: Floats, cells: Indices, variance: Floats) -> Floats:
    """1/ρ. Real and imaginary parts alternate in `z`."""
    weakness = np.empty((len(z), spectrum.shape[1]), np.float32)
    for k in range(len(z)):
        parts, colour, level = z[k], spectrum[cells[k]], np.float32(variance[k])
        for mode in range(len(colour)):
            power = parts[2 * mode] * parts[2 * mode] + parts[2 * mode + 1] * parts[2 * mode + 1]
            weakness[k, mode] = colour[mode] * level / (power + np.float32(1e-18))
    return weakness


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


@lru_cache(4)
def _pools(modes: int) -> tuple[Floats, Floats, Floats]:
    """Matrices that average modes into overlapping bands and spread them back, and each band's standard error."""
    centres = [0.0]
    while centres[-1] < modes - 1:
        centres.append(centres[-1] + max(NARROWEST_BAND, BAND_GROWTH * centres[-1]))
    spreading = np.array([np.interp(np.arange(modes), centres, band) for band in np.eye(len(centres))], np.float32)
    pooling = spreading / spreading.sum(1, keepdims=True)
    return pooling.T, spreading, np.sqrt(1.5 * (pooling**2).sum(1))  # the taper correlates neighbouring modes
