"""Spectral fits: one λ for each mode. Away from a window's ends a network's modes are sinusoids, so an FFT finds them.

For a mode whose power is ρ times its noise, the evidence is greatest when the mode keeps the share 1 − 1/ρ, or drops out.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from scipy import fft

from measdenoise.arraytypes import Floats
from measdenoise.engine.adaptive.estimate import LARGEST_RESIDUAL, Estimate
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import BAND_CENTRES, BANDS, Noise
from measdenoise.engine.soft import ramp
from measdenoise.engine.windows import hann, tile, trend_remover

OVERLAP = 4
TREND_DOF = 2
SELECTIVITY = 3  # a window's weight is dof^-SELECTIVITY
THRESHOLD_MARGIN = 1.0  # over log n, which is about the largest ρ that noise gives in a window
BAND_GROWTH, NARROWEST_BAND = 0.4, 6  # pooled bands widen with frequency
DOUBTFUL_EXCESS, CLEAR_EXCESS = 1.0, 2.5  # a band's power over the noise, in standard errors

Rule = Callable[[Floats], Floats]  # from ρ (windows × modes) to the share kept


def sparse_rule(ratio: Floats) -> Floats:
    """For tones, chirps and ring-downs: modes that stand out from noise, and their neighbours."""
    n = 2 * (ratio.shape[1] - 1)
    weak = np.reciprocal(ratio)
    strong = np.minimum(weak * np.float32(np.log(n) + THRESHOLD_MARGIN), 1)
    strong *= strong
    strong *= strong
    np.subtract(1, strong, out=strong)
    beside = np.empty_like(strong)
    np.maximum(strong.ravel()[2:], strong.ravel()[:-2], out=beside.ravel()[1:-1])
    beside[:, 0], beside[:, -1] = strong[:, 1], strong[:, -2]
    beside *= np.subtract(1, weak, out=weak)
    return np.maximum(strong, beside, out=strong)


def pooled_rule(ratio: Floats) -> Floats:
    """For signals that are random processes: neighbouring modes share a λ, which makes this a Wiener filter."""
    pooling, spreading, error = _pools(ratio.shape[1])
    power = ratio @ pooling
    return ((1 - 1 / power) * ramp((power - 1) / error, DOUBTFUL_EXCESS, CLEAR_EXCESS)) @ spreading


def spectral_fits(y: Floats, layout: Layout, noise: Noise, n: int, rules: Sequence[Rule]) -> list[Estimate]:
    """One estimate for each rule, from windows of `n` samples."""
    taper, trend, tapered_trend, interpolation = _analysis(n, y.dtype)
    sine = taper.astype(np.float32)
    spectrum = noise.seen_through(interpolation)
    whitening = 1 / spectrum
    sums = np.zeros((len(rules), 3, len(y)), np.float32)
    for windows in tile(layout, n, OVERLAP):
        frames = windows.cut(y)
        line = frames @ trend
        frames *= taper
        frames -= line @ tapered_trend
        z = fft.rfft(frames)
        if y.dtype != np.float32:
            z = np.clip(z.view(y.dtype), -1e12, 1e12).astype(np.float32).view(np.complex64)
        cells = noise.cell_of(windows.starts + n // 2)
        ratio = np.abs(z)
        ratio *= (noise.over(windows.starts, n)[:, None] * n / 2).astype(np.float32) ** -0.5
        np.clip(ratio, 1e-4, 1e9, out=ratio)
        ratio *= ratio
        ratio *= np.take(whitening, cells, axis=0)
        mode_noise = np.take(spectrum, cells, axis=0)
        for rule, (removed, weight, dof) in zip(rules, sums, strict=True):
            kept = rule(ratio)
            window_dof = 2 * np.vecdot(kept, mode_noise)[:, None] + TREND_DOF * mode_noise[:, :1]
            say = window_dof ** np.float32(-SELECTIVITY)
            np.subtract(1, kept, out=kept)
            kept *= say
            residual = fft.irfft(z * kept, overwrite_x=True)
            residual *= sine
            windows.add(removed, residual)
            windows.add(weight, np.dot(say, sine[None] ** 2))
            # Near a segment's end the tapers fade out, and the fit's variance grows in proportion.
            windows.add(dof, windows.faded(np.dot(say * window_dof / n, sine[None] ** 2)))
    return [_normalised(*each) for each in sums]


def _normalised(removed: Floats, weight: Floats, dof: Floats) -> Estimate:
    covered = weight > 0
    share = np.reciprocal(np.maximum(weight, 1e-30, out=weight), out=weight)
    removed *= share
    dof *= share
    return Estimate(np.clip(removed, -LARGEST_RESIDUAL, LARGEST_RESIDUAL, out=removed), dof, covered, dof)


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
