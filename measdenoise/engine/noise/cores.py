"""Upper bounds on the noise from the differences between samples, in which pulses and levels are sparse.

A filter's *core* is the Gaussian that fits its smallest outputs.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Doubles, Indices
from measdenoise.engine.compiled import compiled_in_place
from measdenoise.engine.lanes import LANES, like, load, store, total
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import BAND_CENTRES, SLOT
from measdenoise.engine.soft import TINY
from measdenoise.engine.workspace import working
from measdenoise.findings import BANDS

TAPS = 6
MOST_SLOTS = 1024
# Outputs count less and less up to this many standard deviations. For Gaussian noise that leaves this share of the
# variance, with this relative error for each.
CORE_WIDTH, CORE_SHARE, CORE_ERROR, CORE_ROUNDS = 2.5, 0.5288, 2.3, 10
FEWEST_IN_CORE = 16
FLAT_SPREAD = 2.75  # the kurtosis of the differences; Gaussian noise has 3, and uniform noise 2.4
LEVEL_SLOTS, LEVEL_RATES = 512, np.arange(2, 30, 0.4)
REVIVAL = 0.05  # uniform noise reaches 0.047


class Cores(NamedTuple):
    """Each filter's core `variance` and its relative `error` (rows × filters), and its `gains` in each band.

    `skewness` is that of the second differences (rows × 1).
    """

    variance: Doubles
    error: Doubles
    gains: Doubles
    skewness: Doubles


def find_cores(y: Doubles, layout: Layout, weights: Doubles, spectra: Doubles, steps: Doubles) -> Cores:
    """In the slots that have `weights`. The `spectra` are those of the records, signal and all.

    A converter's `steps` would put all of a core into one code, so it is kept wide enough to span a few.
    """
    every, filters = max(weights.shape[1] // MOST_SLOTS, 1), _filters(spectra)
    slots = np.flatnonzero(weights * (np.arange(weights.shape[1]) % every == 0) > 0)
    slots = slots[layout.holds(slots * SLOT - TAPS, (slots + 1) * SLOT)]
    found, firsts = (
        np.zeros((4, *filters.shape[:2])),
        np.searchsorted(slots, np.arange(layout.rows + 1) * weights.shape[1]),
    )
    _cores(y, slots, weights.ravel(), firsts, filters, steps, working("filtered", len(slots) * SLOT), found)
    variance, counts, skewness, kurtosis = found
    # Data of a few levels have a flatter spread than noise. A converter's lattice is known already.
    flat = (kurtosis[:, 0] > 0) & (kurtosis[:, 0] < FLAT_SPREAD - np.sqrt(96 / (counts[:, 0] + 1)))
    for row in np.flatnonzero(flat & (steps == 0)):
        at = (slots[firsts[row] : firsts[row + 1]][:LEVEL_SLOTS, None] * SLOT + np.arange(SLOT)).ravel()
        variance[row, 0] = min(variance[row, 0], _between_levels(y[at] - y[at - 1]))
    gains = np.abs(filters @ np.exp(1j * np.outer(np.arange(TAPS), BAND_CENTRES))) ** 2 / BANDS
    error = CORE_ERROR / np.sqrt(np.maximum(counts, 1))
    return Cores(
        np.where(counts >= FEWEST_IN_CORE, variance + TINY, np.inf), error * (1 + 2 * error), gains, skewness[:, 1:2]
    )


def _filters(spectra: Doubles) -> Doubles:
    """First and second differences, and differences of the errors of predicting each spectrum's process."""
    covariance = spectra @ np.cos(np.outer(BAND_CENTRES, np.arange(TAPS - 1)))
    covariance[:, 0] *= 1 + 1e-9
    filters = np.zeros((len(spectra), 4, TAPS))
    filters[..., 0], filters[:, 1, 1] = 1, -1
    for k, order in ((2, 1), (3, TAPS - 2)):
        lags = np.abs(np.arange(order)[:, None] - np.arange(order))
        filters[:, k, 1 : order + 1] = -np.linalg.solve(covariance[:, lags], covariance[:, 1 : order + 1, None])[..., 0]
    return filters - np.roll(filters, 1, -1)


def _between_levels(differences: Doubles) -> float:
    """The noise variance that evenly spaced levels allow.

    The characteristic function of noise, exp(−ω²σ²/2), is only ever lowered by a signal. That of levels rises again
    where ω is 2π over their spacing.
    """
    rates = LEVEL_RATES / differences.std()
    function = np.cos(np.outer(rates, differences)).mean(1)
    revived = function - np.minimum.accumulate(np.abs(function)) > REVIVAL + 3 / np.sqrt(len(differences))
    return float(np.min(-2 * np.log(np.minimum(function[revived], 0.999)) / rates[revived] ** 2, initial=np.inf))


@compiled_in_place
def _cores(
    y: Doubles, slots: Indices, weights: Doubles, firsts: Indices, filters: Doubles, steps: Doubles, squares: Doubles,
    found: Doubles,
) -> None:  # fmt: skip
    for row in range(len(filters)):
        own = slots[firsts[row] : firsts[row + 1]]
        for k in range(filters.shape[1] if len(own) else 0):
            taps, narrowest = filters[row, k], TINY
            roots = second = third = fourth = like(y, 0)
            for tap in taps:
                narrowest += tap * tap * steps[row] * steps[row] / 3
            for i in range(0, len(own) * SLOT, LANES):
                at, output = own[i // SLOT] * SLOT + i % SLOT, like(y, 0)
                for lag in range(1, TAPS):
                    output += (load(y, at - lag) - load(y, at)) * taps[lag]
                store(squares, i, output * output)
                roots += math.sqrt(math.sqrt(abs(output)))
                square = output * output
                second, third, fourth = second + square, third + square * output, fourth + square * square
            if total(fourth):
                mean_square = total(second) / (len(own) * SLOT)
                found[2, row, k] = total(third) / total(second) / math.sqrt(mean_square)
                found[3, row, k] = total(fourth) / total(second) / mean_square
            variance = (total(roots) / (len(own) * SLOT)) ** 8  # too low by two thirds, for Gaussian noise
            for _ in range(CORE_ROUNDS):
                inverse, count, sums = 1 / (CORE_WIDTH**2 * max(variance, narrowest)), like(y, 0), like(y, 0)
                for i in range(0, len(own) * SLOT, LANES):
                    left = max(1 - load(squares, i) * inverse, 0)
                    weight = left * left * weights[own[i // SLOT]]
                    count, sums = count + weight, sums + weight * load(squares, i)
                variance = total(sums) / (total(count) + TINY) / CORE_SHARE
            found[0, row, k], found[1, row, k] = variance, total(count)
