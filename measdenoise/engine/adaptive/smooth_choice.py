"""A smooth fit: a few modes of a very wide network, shrunk by the cut-offs of lowest estimated risk."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Floats, Indices
from measdenoise.engine.bases import widest_modes
from measdenoise.engine.compiled import compiled
from measdenoise.engine.noise.model import SLOT, Noise, band_response, mean_variance
from measdenoise.engine.soft import near_best

MODES = 16  # a window that needs more is better served by two shorter ones, or by a spectral fit
# Mode k keeps 1 / (1 + (k / cut-off)^steepness): λ/e for a prior whose strengths e fall as a power of k.
CUTOFFS = (0.3, 0.7, 1.2, 1.8, 2.4, 3.2, 4.2, 5.6, 7.5, 10, 13, 18)
STEEPNESSES = (4, 16)  # for rough signals, and for very smooth ones
CHARGE = 4.2  # per degree of freedom; unbiased risk charges 2, and choosing the best of many costs as much again
AVERAGING_REACH = 6.0
HUGE = np.float32(1e20)  # stands in for anything larger, to stay within single precision


class Basis(NamedTuple):
    vectors: Floats  # samples × modes
    squared: Floats
    kept: Floats  # modes × candidates
    missed: Floats  # (1 − kept)², as candidates × modes
    response: Floats  # bands × modes


class ModeNoise(NamedTuple):
    """The noise as one basis sees it. It is measured against that in the lowest modes, which decide a smooth fit."""

    variance: Floats  # for each slot
    cell_of_slot: Indices
    modes: Floats  # cells × modes, as shares of the variance
    lowest: Floats  # for each cell
    spent: Floats  # candidates × cells, in multiples of `lowest`


@lru_cache(128)
def basis(n: int, dtype: np.dtype[np.floating]) -> Basis:
    vectors = widest_modes(n, MODES)
    order = np.arange(vectors.shape[1])
    shapes = [1 / (1 + (order / cutoff) ** steepness) for cutoff in CUTOFFS if cutoff < n for steepness in STEEPNESSES]
    kept = np.array([*shapes, np.ones(len(order))]).round(6)  # smaller shares would only slow the arithmetic down
    single = (
        np.ascontiguousarray(each, np.float32) for each in (vectors**2, kept.T, (1 - kept) ** 2, band_response(vectors))
    )
    return Basis(np.ascontiguousarray(vectors, dtype), *single)


def mode_noise(noise: Noise, basis: Basis) -> ModeNoise:
    modes = noise.seen_through(basis.response)
    lowest = modes[:, :4].mean(1)
    return ModeNoise(noise.variance.ravel(), noise.cell_of_slot, modes, lowest, basis.kept.T @ (modes.T / lowest))


@compiled
def choose(
    z: Floats, starts: Indices, say: Floats, basis: Basis, noise: ModeNoise, with_variance: bool
) -> tuple[Floats, Floats]:
    """Turn projections `z` (modes × windows) into coefficients, and multiply `say` by each window's weight.

    Returns each window's dof per sample (1 × windows) and, if asked for, its modes' variances. These and the
    coefficients come multiplied by `say`.
    """
    (modes, count), n = z.shape, len(basis.vectors)
    cells, inverse, variance = (
        np.empty(count, np.uintp),
        np.empty(count, z.dtype),
        mean_variance(noise.variance, starts, n),
    )
    for i in range(count):
        cells[i] = noise.cell_of_slot[np.uintp(starts[i] + n // 2) // np.uintp(SLOT)]
        inverse[i] = 1 / (variance[i] * noise.lowest[cells[i]])
    power = np.empty((modes, count), np.float32)
    for mode in range(modes):
        for i in range(count):
            power[mode, i] = min(z[mode, i] * z[mode, i] * inverse[i], HUGE)

    scores, spent = basis.missed @ power, np.empty((len(basis.missed), count), np.float32)
    for k in range(len(scores)):
        by_cell = noise.spent[k]
        for i in range(count):
            spent[k, i] = by_cell[cells[i]]
        for i in range(count):
            scores[k, i] += np.float32(CHARGE) * spent[k, i]
    shares = near_best(scores, AVERAGING_REACH)
    kept, dof = basis.kept @ shares, np.zeros((1, count), np.float32)
    for k in range(len(shares)):
        for i in range(count):
            dof[0, i] += shares[k, i] * spent[k, i]
    for i in range(count):
        # A window that straddles a feature needs many modes. A weight of dof⁻⁶ lets those beside it take over.
        cube = dof[0, i] * dof[0, i] * dof[0, i]
        say[i] /= cube * cube
        dof[0, i] *= say[i] * noise.lowest[cells[i]] / n
        kept[0, i] = 1  # exactly, so that an offset passes whole
    for mode in range(modes):
        for i in range(count):
            z[mode, i] *= kept[mode, i] * say[i]
        for i in range(count if with_variance else 0):
            kept[mode, i] *= say[i] * noise.modes[cells[i], mode]
    return dof, kept
