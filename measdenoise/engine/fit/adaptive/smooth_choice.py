"""A smooth fit: a few modes of a very wide network, shrunk by the cut-offs of lowest estimated risk."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles, Floats
from measdenoise.data.findings import BANDS
from measdenoise.engine.blocks.bases import widest_modes
from measdenoise.engine.blocks.soft import nearness
from measdenoise.engine.noise.model import band_response
from measdenoise.engine.simd.compiled import inner
from measdenoise.engine.simd.lanes import LANES, Lanes, like, load, local_rows, store
from measdenoise.engine.simd.products import ABREAST, four_products, table
from measdenoise.engine.simd.workspace import aligned

MODES = LANES  # a window that needs more is better served by two shorter ones, or by a spectral fit
# Mode k keeps 1 / (1 + (k / cut-off)^steepness): λ/e for a prior whose strengths e fall as a power of k.
CUTOFFS = (0.3, 0.7, 1.2, 1.8, 2.4, 3.2, 4.2, 5.6, 7.5, 10, 13, 18)
STEEPNESSES = (4, 16)  # for rough signals, and for very smooth ones
CHARGE = 4.2  # per degree of freedom; unbiased risk charges 2, and choosing the best of many costs as much again
AVERAGING_REACH = 6.0
HUGE = 1e20  # stands in for anything larger, to stay within single precision

CANDIDATES = 2 * LANES  # room for them


class Basis(NamedTuple):
    """Flat tables for `four_products`, in single precision but for the first two."""

    analysis: Floats  # samples × modes
    synthesis: Floats  # modes × samples
    squared: Floats
    dropped: Floats  # the share of each mode that each candidate drops (candidates × modes)
    missed: Floats  # its square
    kept: Floats  # modes × candidates
    response: Floats  # bands × modes
    modes: int
    candidates: int


@lru_cache(128)
def basis(n: int, dtype: np.dtype[np.floating]) -> Basis:
    count = min(n, MODES)
    vectors, order = np.pad(widest_modes(n, MODES), ((0, 0), (0, MODES - count))), np.arange(MODES)
    shapes = [1 / (1 + (order / cutoff) ** steepness) for cutoff in CUTOFFS if cutoff < n for steepness in STEEPNESSES]
    kept = np.ones((CANDIDATES, MODES))
    kept[: len(shapes)] = np.round(shapes, 6)  # smaller shares would only slow the arithmetic down
    analysis, synthesis = (table(each, dtype) for each in (vectors, vectors.T[:count]))
    single = (table(vectors.T[:count] ** 2), 1 - kept, (1 - kept) ** 2, table(kept.T), band_response(vectors))
    squared, dropped, missed, by_mode, response = (aligned(each.ravel(), np.float32) for each in single)
    return Basis(analysis, synthesis, squared, dropped, missed, by_mode, response, count, len(shapes) + 1)


@inner
def mode_noise(spectrum: Doubles, basis: Basis, modes: Floats, spent: Floats) -> float:
    """Fill in the noise in the `modes`, as shares of its variance. Returns that in the lowest, which decide a fit.

    Also fills in how much of it each candidate keeps, in multiples of that.
    """
    seen = like(modes, 0)
    for band in range(BANDS):
        seen += load(basis.response, band * MODES) * spectrum[band]
    store(modes, 0, seen)
    lowest = (modes[0] + modes[1] + modes[2] + modes[3]) / min(basis.modes, 4)
    for at in range(0, CANDIDATES, LANES):
        kept = like(modes, 0)
        for mode in range(MODES):
            kept += load(basis.kept, (at + mode) * LANES) * modes[mode]
        store(spent, at, kept / lowest)
    return lowest


@inner
def choose(z: Floats, inverse: Lanes, basis: Basis, spent: Floats, dropped: Floats) -> Lanes:
    """For a window in each lane, fill in the share of each mode that is `dropped`. Returns the degrees of freedom.

    `z` holds the projections (modes × windows), and `inverse` one over the noise in the lowest modes.
    """
    power, scores = local_rows(MODES, LANES, spent), local_rows(CANDIDATES, LANES, spent)
    for at in range(0, basis.modes * LANES, LANES):
        store(power, at, min(load(z, at) * load(z, at) * inverse, HUGE))
    best, summed, dof = like(spent, np.inf), like(spent, 0), like(spent, 0)
    for k in range(0, basis.candidates, ABREAST):
        at = k * MODES + 1  # the first mode always passes whole
        four = four_products(
            basis.missed, at, at + MODES, at + 2 * MODES, at + 3 * MODES, 1, power, LANES, basis.modes - 1
        )
        for i in range(ABREAST):
            score = four[i] + np.float32(CHARGE) * spent[k + i]
            store(scores, (k + i) * LANES, score)
            best = min(score, best)
    for k in range(basis.candidates):
        share = nearness(load(scores, k * LANES) - best, AVERAGING_REACH)
        store(scores, k * LANES, share)
        summed, dof = summed + share, dof + share * spent[k]
    for mode in range(0, basis.modes, ABREAST):  # the last candidate drops nothing
        four = four_products(basis.dropped, mode, mode + 1, mode + 2, mode + 3, MODES, scores, 0, basis.candidates - 1)
        for i in range(ABREAST):
            store(dropped, (mode + i) * LANES, four[i] * (1 / summed))
    return dof / summed
