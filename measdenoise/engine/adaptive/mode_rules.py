"""How much of each sinusoidal mode to keep.

For a mode whose power is ρ times its noise, the evidence is greatest when it keeps the share 1 − 1/ρ, or drops out.
`power` has a row for each window, `colours` one for each of the noise model's cells.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Floats, Indices, Real
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.products import fill
from measdenoise.engine.soft import ramp

THRESHOLD_MARGIN = 1.5  # over log n, which is about the largest ρ that noise gives in a window
# A weak mode is kept too if it lasts: if its ρ in nearby windows, capped so that no burst can decide, exceeds noise by
# this many standard errors.
CAP, BRIEF, LASTING = 4.0, 3.0, 5.0
HARMONIC_SPAN = 2  # and only within an octave above a strong mode; far from any signal, it is chance
BAND_GROWTH, NARROWEST_BAND = 0.4, 8  # pooled bands widen with frequency
DOUBTFUL_EXCESS, CLEAR_EXCESS = 1.5, 3.0  # a band's power over the noise, in standard errors
MODEL_ERROR = 0.1  # relative, of the noise model itself


class Spectra(NamedTuple):
    """Window k has the noise `colours[cells[k]] · levels[k]`. Its `neighbours`, itself among them,
    are rows of `all_power`, or −1.
    """

    power: Floats
    colours: Floats
    cells: Indices
    levels: Floats
    neighbours: Indices
    all_power: Floats


@compiled
def sparse_rule(spectra: Spectra) -> Floats:
    """For tones, chirps and ring-downs: modes that stand out from noise, those beside them, and those that last."""
    (count, modes), one, zero = spectra.power.shape, np.float32(1), np.float32(0)
    threshold = np.float32(math.log(2 * (modes - 1)) + THRESHOLD_MARGIN)
    kept, strong = np.empty((count, modes), np.float32), np.zeros(modes + 2, np.float32)
    inverse, above, excess = np.empty(modes, np.float32), np.empty(modes, np.float32), np.empty(modes, np.float32)
    for k in range(count):
        power, colour, level, share = spectra.power[k], spectra.colours[spectra.cells[k]], spectra.levels[k], kept[k]
        for mode in range(modes):
            inverse[mode] = one / (colour[mode] * level)
            doubt = min(max(threshold / (power[mode] * inverse[mode]), np.float32(0.01)), one)
            strong[mode + 1] = one - (doubt * doubt) * (doubt * doubt)
        top, highest = 0, zero
        for mode in range(modes):
            top = max(top, mode + 1 if strong[mode + 1] > zero else 0)
        near = min(HARMONIC_SPAN * top + 1, modes)  # all beyond drop out
        fill(share[near:], 0)
        for mode in range(near - 1, -1, -1):
            above[mode] = highest = max(highest, strong[mode + 1])
        windows = _capped_excess(spectra.all_power, spectra.neighbours[k], inverse, excess[:near])
        error = np.sqrt(windows)
        for mode in range(near):
            ratio = power[mode] * inverse[mode]
            beside = max(strong[mode], strong[mode + 2]) * (one - one / ratio)
            lasts = (excess[mode] / error - np.float32(BRIEF)) / np.float32(LASTING - BRIEF)
            signal = max(excess[mode] / windows + ratio - one, zero) / np.float32(2)
            lasting = min(max(lasts, zero), above[np.uintp(mode) // np.uintp(HARMONIC_SPAN)]) * signal / (one + signal)
            share[mode] = max(strong[mode + 1], max(beside, lasting))
    return kept


@compiled_in_place
def _capped_excess(power: Floats, rows: Indices, inverse: Floats, total: Floats) -> Real:
    """Sum the capped ρ − 1 of these windows into `total`, and return their number."""
    fill(total, 0)
    count = np.float32(0)
    for row in rows:
        if row >= 0:
            count += np.float32(1)
            for mode in range(len(total)):
                total[mode] += min(power[row, mode] * inverse[mode], np.float32(CAP)) - np.float32(1)
    return count


def pooled_rule(spectra: Spectra) -> Floats:
    """For signals that are random processes: neighbouring modes share a λ, which makes this a Wiener filter."""
    pooling, spreading, error = _pools(spectra.power.shape[1])
    ratio = (spectra.power @ pooling) / ((spectra.colours @ pooling)[spectra.cells] * spectra.levels[:, None])
    return ((1 - 1 / ratio) * ramp((ratio - 1) / error, DOUBTFUL_EXCESS, CLEAR_EXCESS)) @ spreading


@lru_cache(4)
def _pools(modes: int) -> tuple[Floats, Floats, Floats]:
    """Matrices that average modes into overlapping bands and spread them back, and each band's standard error."""
    centres = [0.0]
    while centres[-1] < modes - 1:
        centres.append(centres[-1] + max(NARROWEST_BAND, BAND_GROWTH * centres[-1]))
    spreading = np.array([np.interp(np.arange(modes), centres, band) for band in np.eye(len(centres))], np.float32)
    pooling = spreading / spreading.sum(1, keepdims=True)
    return (
        pooling.T,
        spreading,
        np.sqrt(1.5 * (pooling**2).sum(1) + MODEL_ERROR**2),
    )  # the taper correlates neighbouring modes
