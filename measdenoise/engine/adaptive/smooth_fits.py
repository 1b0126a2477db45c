"""Smooth fits: in each window, a few modes of a very wide network, shrunk by a cut-off of lowest estimated risk."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from measdenoise.arraytypes import Floats
from measdenoise.engine.adaptive.estimate import Estimate
from measdenoise.engine.bases import widest_modes
from measdenoise.engine.lattice import tile_lattice
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import Noise, band_response
from measdenoise.engine.soft import near_best

OVERLAP = 4
SHORT, SHORT_OVERLAP = 16, 2  # the shortest windows cost the most and decide the least
MODES = 16  # a window that needs more is better served by two shorter ones, or by a spectral fit
# Mode k keeps 1 / (1 + (k / cut-off)^steepness): λ/e for a prior whose strengths e fall as a power of k.
CUTOFFS = (0.3, 0.7, 1.2, 1.8, 2.4, 3.2, 4.2, 5.6, 7.5, 10, 13, 18)
STEEPNESSES = (4, 16)  # for rough signals, and for very smooth ones
CHARGE = 4.2  # per degree of freedom; unbiased risk charges 2, and choosing the best of many costs as much again
AVERAGING_REACH = 6.0


@dataclass(frozen=True)
class _Basis:
    vectors: Floats  # samples × modes
    kept: Floats  # candidates × modes
    missed: Floats  # (1 − kept)² / CHARGE
    response: Floats  # bands × modes
    lowest_response: Floats


def smooth_fit(y: Floats, layout: Layout, noise: Noise, n: int, shortest: int, with_variance: bool) -> Estimate:
    """Blend windows of `n` samples. Segments of `shortest` to `n` samples get one window that spans them."""
    fit, weight = np.zeros((2, len(y)), y.dtype)
    dof = np.zeros(len(y), np.float32)
    variance = np.zeros(len(y), np.float32) if with_variance else None
    for windows in tile_lattice(layout, n, OVERLAP if n > SHORT else SHORT_OVERLAP, shortest):
        basis = _basis(windows.n, y.dtype)
        z = windows.project(y, basis.vectors)
        # Everything is measured against the noise in the lowest modes, which decide a smooth fit.
        cells = noise.cell_of(windows.starts + windows.n // 2)
        scale = noise.seen_through(basis.lowest_response)[cells]
        mode_noise = np.take(noise.seen_through(basis.response), cells, axis=0).T
        power = z * z
        power *= (1 / noise.over(windows.starts, windows.n)).astype(y.dtype)
        if y.dtype != np.float32:
            power = np.minimum(power, 1e20).astype(np.float32)
        spent = basis.kept @ mode_noise
        scores = basis.missed @ power
        scores += spent
        shares = near_best(scores, AVERAGING_REACH / CHARGE * scale)
        kept = basis.kept.T @ shares
        window_dof = np.einsum("ij,ij->j", shares, spent)
        # A window that straddles a feature needs many modes. A weight of dof⁻⁶ lets those beside it take over.
        say = (scale / window_dof) ** 2
        say = (say * say * say * windows.valid)[None]

        exact_say, flat = say.astype(y.dtype, copy=False), np.ones((windows.n, 1), np.float32)
        z[1:] *= kept[1:]  # the offset passes whole
        z *= exact_say
        windows.add_tapered(fit, z, basis.vectors)
        windows.add_tapered(weight, exact_say, flat)
        windows.add_tapered(dof, say * window_dof / windows.n, flat)
        if variance is not None:
            windows.add_tapered(variance, say * kept * mode_noise, basis.vectors.astype(np.float32) ** 2)
    fit -= y * weight
    return Estimate.from_sums(np.negative(fit, out=fit), weight, dof, variance)


@lru_cache(128)
def _basis(n: int, dtype: np.dtype[np.floating]) -> _Basis:
    vectors = widest_modes(n, MODES)
    order = np.arange(vectors.shape[1])
    shapes = [1 / (1 + (order / cutoff) ** steepness) for cutoff in CUTOFFS if cutoff < n for steepness in STEEPNESSES]
    kept = np.array([*shapes, np.ones(len(order))]).round(6)  # smaller shares would only slow the arithmetic down
    response = band_response(vectors)
    single = (array.astype(np.float32) for array in (kept, (1 - kept) ** 2 / CHARGE, response, response[:, :4].mean(1)))
    return _Basis(vectors.astype(dtype), *single)
