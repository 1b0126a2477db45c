"""Smooth fits: in each window, a few modes of a very wide network, shrunk by a cut-off of lowest estimated risk."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from measdenoise.arraytypes import Floats
from measdenoise.engine.adaptive.estimate import LARGEST_RESIDUAL, Estimate
from measdenoise.engine.bases import widest_modes
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import Noise, band_response
from measdenoise.engine.soft import near_best
from measdenoise.engine.windows import tile_all

OVERLAP = 4
MODES = 16  # a window that needs more is better served by two shorter ones, or by a spectral fit
# Mode k keeps 1 / (1 + (k / cut-off)^steepness): λ/e for a prior whose strengths e fall as a power of k.
CUTOFFS = (0.3, 0.7, 1.2, 1.8, 2.4, 3.2, 4.2, 5.6, 7.5, 10, 13, 18)
STEEPNESSES = (4, 16)  # for rough signals, and for very smooth ones
CHARGE = 4.2  # per degree of freedom; unbiased risk charges 2, and choosing the best of many costs as much again
AVERAGING_REACH = 6.0
# A window's weight is dof^-SELECTIVITY. Windows that straddle a feature need many modes, and give way to those beside it.
SELECTIVITY = 6


@dataclass(frozen=True)
class _Basis:
    vectors: Floats  # samples × modes
    kept: Floats  # candidates × modes
    missed: Floats  # (1 − kept)²
    response: Floats  # bands × modes


def smooth_fit(y: Floats, layout: Layout, noise: Noise, n: int, shortest: int, with_variance: bool) -> Estimate:
    """Blend windows of `n` samples. Segments of `shortest` to `n` samples get one window that spans them."""
    fit, weight = np.zeros((2, len(y)), y.dtype)
    dof = np.zeros(len(y), np.float32)
    variance = np.zeros(len(y), np.float32) if with_variance else None
    for windows in tile_all(layout, n, OVERLAP, shortest):
        basis = _basis(windows.n, y.dtype)
        z = basis.vectors.T @ windows.cut(y).T
        # Everything is measured against the noise in the lowest modes, which decide a smooth fit.
        by_cell = noise.seen_through(basis.response)
        lowest = by_cell[:, :4].mean(1)
        cells = noise.cell_of(windows.starts + windows.n // 2)
        mode_noise, scale = np.take(by_cell / lowest[:, None], cells, axis=0).T, lowest[cells]
        power = np.minimum(z * z * (1 / (noise.over(windows.starts, windows.n) * scale)).astype(y.dtype), 1e20)
        spent = basis.kept @ mode_noise
        scores = basis.missed @ power.astype(np.float32, copy=False)
        scores += CHARGE * spent
        shares = near_best(scores, AVERAGING_REACH)
        kept = basis.kept.T @ shares
        kept[0] = 1  # exactly, so that an offset passes whole
        window_dof = np.einsum("ij,ij->j", shares, spent)
        say = window_dof[None] ** np.float32(-SELECTIVITY)

        exact_say, flat = say.astype(y.dtype, copy=False), np.ones((windows.n, 1), y.dtype)
        z *= kept
        z *= exact_say
        windows.add(fit, windows.expand(z, basis.vectors))
        windows.add(weight, windows.expand(exact_say, flat))
        windows.add(dof, windows.expand(say * (window_dof * scale / windows.n), flat.astype(np.float32)))
        if variance is not None:
            windows.add(
                variance, windows.expand(say * scale * kept * mode_noise, basis.vectors.astype(np.float32) ** 2)
            )
    covered = weight > 0
    share = np.reciprocal(np.maximum(weight, 1e-30, out=weight), out=weight)
    fit *= share
    removed = np.clip(np.subtract(y, fit, out=fit), -LARGEST_RESIDUAL, LARGEST_RESIDUAL, out=fit)
    share = share.astype(np.float32, copy=False)
    return Estimate(
        removed.astype(np.float32, copy=False), dof * share, covered, None if variance is None else variance * share
    )


@lru_cache(128)
def _basis(n: int, dtype: np.dtype[np.floating]) -> _Basis:
    vectors = widest_modes(n, MODES)
    order = np.arange(vectors.shape[1])
    kept = [1 / (1 + (order / cutoff) ** steepness) for cutoff in CUTOFFS if cutoff < n for steepness in STEEPNESSES]
    kept = np.array([*kept, np.ones(len(order))])
    missed = np.where(kept < 1 - 1e-7, (1 - kept) ** 2, 0)
    single = (array.astype(np.float32) for array in (np.where(kept > 1e-7, kept, 0), missed, band_response(vectors)))
    return _Basis(vectors.astype(dtype), *single)
