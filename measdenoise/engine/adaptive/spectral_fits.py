"""Spectral fits: one λ for each mode. Away from a window's ends a network's modes are sinusoids, so an FFT finds them.

For a mode whose power is ρ times its noise, the evidence is greatest when the mode keeps the share 1 − 1/ρ, or drops out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import fft

from measdenoise.arraytypes import Floats
from measdenoise.engine.adaptive.estimate import Estimate
from measdenoise.engine.lattice import tile_lattice
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import BAND_CENTRES, BANDS, Noise
from measdenoise.engine.soft import ramp
from measdenoise.engine.windows import hann, trend_remover

OVERLAP = {64: 2, 128: 2, 256: 2, 512: 2, 1024: 2, 2048: 4}
TREND_DOF = 2
THRESHOLD_MARGIN = 1.0  # over log n, which is about the largest ρ that noise gives in a window
BAND_GROWTH, NARROWEST_BAND = 0.4, 6  # pooled bands widen with frequency
DOUBTFUL_EXCESS, CLEAR_EXCESS = 1.0, 2.5  # a band's power over the noise, in standard errors

Rule = Callable[[Floats], Floats]  # from 1/ρ (windows × modes) to the share kept


def sparse_rule(weakness: Floats) -> Floats:
    """For tones, chirps and ring-downs: modes that stand out from noise, and their neighbours."""
    threshold = math.log(2 * (weakness.shape[1] - 1)) + THRESHOLD_MARGIN
    strong = np.clip(weakness * threshold, 0.01, 1)
    strong *= strong
    strong *= strong
    np.subtract(1, strong, out=strong)
    beside = np.empty_like(strong)
    np.maximum(strong.ravel()[2:], strong.ravel()[:-2], out=beside.ravel()[1:-1])
    beside[:, 0], beside[:, -1] = strong[:, 1], strong[:, -2]
    beside *= 1 - weakness
    return np.maximum(strong, beside, out=strong)


def pooled_rule(weakness: Floats) -> Floats:
    """For signals that are random processes: neighbouring modes share a λ, which makes this a Wiener filter."""
    pooling, spreading, error = _pools(weakness.shape[1])
    power = (1 / np.clip(weakness, 1e-12, 1e12)) @ pooling
    return ((1 - 1 / power) * ramp((power - 1) / error, DOUBTFUL_EXCESS, CLEAR_EXCESS)) @ spreading


def spectral_fits(y: Floats, layout: Layout, noise: Noise, n: int, rules: Sequence[Rule]) -> list[Estimate]:
    """One estimate for each rule, from windows of `n` samples."""
    taper, trend, tapered_trend, interpolation = _analysis(n, y.dtype)
    sine, flat = taper.astype(np.float32), np.ones((n, 1), np.float32)
    spectrum = noise.seen_through(interpolation)
    sums = np.zeros((len(rules), 3, len(y)), np.float32)
    for windows in tile_lattice(layout, n, OVERLAP[n], n):
        frames = windows.cut(y)
        line = frames @ trend
        frames *= taper
        frames -= line @ tapered_trend
        z = fft.rfft(frames)
        if y.dtype != np.float32:
            z = np.clip(z.view(y.dtype), -1e10, 1e10).astype(np.float32).view(np.complex64)
        mode_noise = np.take(spectrum, noise.cell_of(windows.starts + n // 2), axis=0)
        power = np.abs(z)
        power *= power
        power += 1e-18
        weakness = mode_noise * (noise.over(windows.starts, n)[:, None] * n / 2).astype(np.float32)
        weakness /= power
        valid = windows.valid
        for rule, (removed, weight, dof) in zip(rules, sums, strict=True):
            kept = rule(weakness)
            window_dof = 2 * np.vecdot(kept, mode_noise) + TREND_DOF * mode_noise[:, 0]
            say = valid / (window_dof * window_dof * window_dof)  # as for smooth fits, the plainest windows lead
            np.subtract(1, kept, out=kept)
            kept *= say[:, None]
            residual = fft.irfft(z * kept, overwrite_x=True)
            residual *= sine
            windows.add(removed, residual)
            # Towards a segment's end the weights fade and the sum of dof does not: the fit is less certain there.
            windows.add_tapered(weight, say[None], flat, fading=True)
            windows.add_tapered(dof, (say * window_dof / n)[None], flat)
    estimates = [Estimate.from_sums(*each, None) for each in sums]
    return [replace(estimate, variance=estimate.dof) for estimate in estimates]


@lru_cache(32)
def _analysis(n: int, dtype: np.dtype[np.floating]) -> tuple[Floats, Floats, Floats, Floats]:
    """A sine taper, its `trend_remover`, and the map from bands to modes."""
    frequencies = np.linspace(0, np.pi, n // 2 + 1)
    interpolation = np.array([np.interp(frequencies, BAND_CENTRES, band) for band in np.eye(BANDS)], np.float32)
    taper = np.sqrt(hann(n))
    return taper.astype(dtype), *(matrix.astype(dtype) for matrix in trend_remover(taper)), interpolation


@lru_cache(4)
def _pools(modes: int) -> tuple[Floats, Floats, Floats]:
    """Matrices that average modes into overlapping bands and spread them back, and each band's standard error."""
    centres = [0.0]
    while centres[-1] < modes - 1:
        centres.append(centres[-1] + max(NARROWEST_BAND, BAND_GROWTH * centres[-1]))
    spreading = np.array([np.interp(np.arange(modes), centres, band) for band in np.eye(len(centres))], np.float32)
    pooling = spreading / spreading.sum(1, keepdims=True)
    return pooling.T, spreading, np.sqrt(1.5 * (pooling**2).sum(1))  # the taper correlates neighbouring modes
