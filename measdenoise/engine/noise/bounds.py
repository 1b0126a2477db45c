"""Upper bounds on the noise's spectrum.

A signal that is added to Gaussian noise can only make small values rarer (Anderson's inequality). So in any linear
transform of a record, the quietest coefficients bound the noise from above. Bursts are sparse in short frames, and
tones in long ones. `cores` does the same for pulses and levels, which are sparse as differences.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles, Floats, Indices
from measdenoise.data.findings import BANDS
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.blocks.soft import TINY, ramp
from measdenoise.engine.blocks.windows import tile
from measdenoise.engine.noise.frames import FAINTEST, read_frames
from measdenoise.engine.simd.compiled import compiled, compiled_in_place, inner
from measdenoise.engine.simd.lanes import LANES, Lanes, like, load, store, where

ONE_MODE = 2 * BANDS  # a frame of this length has one mode in each band
DENSE_UP_TO, PLENTY = 1 << 11, 1 << 15  # samples; frames overlap by three quarters, then by half, and then are thinned
FEWEST_FRAMES = 8
# Neighbouring readings share samples, so this many count as one: by the overlap, and at least by the taper.
REPEATS_PER_OVERLAP, TAPER_REPEATS, ONE_MODE_REPEATS = 1.1, 2.3, 1.3
CHANCE_ERRORS, AGREES = 2, (0.5, -0.5)  # a bound counts if it lies within so many errors of the lowest, give or take
WEIGHT_POWER = 4  # a frame's weight is this power of the mean weight of its slots
FIRST_DRAW = 0.618  # of a step, where evenly drawn frames begin
LEAST_ERROR, UNKNOWN = 0.05, 3.0  # no real noise is flatter than the first; the second says that nothing is known


class Bound(NamedTuple):
    """A `power` and its relative standard `error`, which is infinite where nothing is known."""

    power: Doubles
    error: Doubles


class Bounds(NamedTuple):
    """What one length of frame gives (rows × bands): two bounds, and the plain `mean`, signal and all."""

    strict: Bound
    lenient: Bound
    mean: Doubles


class Trimming(NamedTuple):
    """Readings count in full up to `start` times their mean so far, and not at all from `stop` times.

    For Gaussian noise that leaves the share `mean` of the true mean, with a relative `error` for each reading.
    """

    start: float
    stop: float
    mean: float
    error: float
    rounds: int


# The first withstands a signal in most readings, and the second is the more precise.
STRICT, LENIENT = Trimming(1.2, 3.0, 0.7007, 2.0, 6), Trimming(3.0, 6.0, 0.9384, 1.15, 2)
_MEAN_INVERSE_ROOT = math.gamma(0.75)  # of x^(−1/4), for an exponential x with mean 1


def frame_bounds(y: Doubles, layout: Layout, n: int, weights: Doubles, units: Doubles) -> Bounds:
    """Bound the noise by frames of `n` samples. Each slot has a weight, and a unit for its power."""
    covered = np.bincount(layout.begin // layout.length, layout.end - layout.begin, layout.rows)
    overlaps = np.select([covered <= DENSE_UP_TO, covered <= PLENTY], [4, 2], 1)[layout.begin // layout.length]
    tilings = [tile(layout.only(overlaps == each), n, each).starts for each in set(overlaps.tolist()) or [1]]
    starts = np.sort(np.concatenate(tilings))
    starts, own_weights, gains = _chosen(starts, n, max(PLENTY // n, FEWEST_FRAMES), weights, units)
    readings, found = read_frames(y, starts, n, gains), np.full((5, layout.rows, BANDS), np.nan)
    firsts = np.searchsorted(starts, np.arange(layout.rows + 1) * layout.length)
    _quiet_powers(readings, own_weights, firsts, found)
    powers, counts = found[:3], found[3:]
    lengths = layout.end - layout.begin
    seen = np.where(lengths >= n, lengths - n + n / TAPER_REPEATS, 0)  # the tapers hide most of a frame at the ends
    overlap = np.diff(firsts) * n / np.maximum(np.bincount(layout.begin // layout.length, seen, layout.rows), 1)
    repeats = np.maximum(REPEATS_PER_OVERLAP * overlap, TAPER_REPEATS if n > ONE_MODE else ONE_MODE_REPEATS)
    independent = counts * min(n / ONE_MODE, 1) / repeats[:, None]
    errors = np.reshape([STRICT.error, LENIENT.error], (2, 1, 1)) / np.sqrt(independent + 1e-9)
    if n <= ONE_MODE:  # a band's only mode lies at its lower edge
        powers[..., :-1] = np.sqrt(powers[..., :-1] * powers[..., 1:])
    errors = np.where(powers[:2] > 0, errors * (1 + np.minimum(errors, 1) / 2), np.inf)  # few readings have long tails
    return Bounds(Bound(powers[0], errors[0]), Bound(powers[1], errors[1]), powers[2])


def tightest(found: Sequence[Bounds]) -> Bound:
    """The mean of the bounds that agree with the lowest. The lowest alone would be too low by chance."""
    power, error = np.swapaxes([bound for each in found for bound in each[:2]], 0, 1)
    level, error = np.where(error < np.inf, np.log(np.fmax(power, TINY)), 1e6), np.clip(error, LEAST_ERROR, 1e3)
    weights = ramp((level - (level + CHANCE_ERRORS * error).min(0)) / error, *AGREES) / error**2
    error = weights.max(0) ** -0.5
    return Bound(np.exp(np.where(error < UNKNOWN, (weights * level).sum(0) / weights.sum(0), 0)), error)


@compiled
def _chosen(starts: Indices, n: int, most: int, weights: Doubles, units: Doubles) -> tuple[Indices, Doubles, Doubles]:
    """The frames that are worth reading, their weights and one over their units.

    Where a row's weights add up to over `most`, its frames are drawn evenly in proportion to them.
    """
    own_weights, own_units = np.zeros(len(starts)), np.zeros(len(starts))
    totals, length = np.zeros(len(weights)), weights.shape[1] * SLOT
    for k in range(len(starts)):
        row, first = divmod(starts[k], length)
        places = range(first + min(n, SLOT) // 2, first + n, max(n // 8, SLOT))
        for at in places:
            own_weights[k] += weights[row, at // SLOT] / len(places)
            own_units[k] += units[row, at // SLOT] / len(places)
        own_weights[k] **= WEIGHT_POWER
        totals[row] += own_weights[k]
    chosen, count, row, due = np.empty_like(starts), 0, -1, 0.0
    for k in range(len(starts)):
        if starts[k] // length != row:
            row, due = starts[k] // length, FIRST_DRAW
        thinning = totals[row] / most if totals[row] > most else 0.0
        due += min(own_weights[k] / thinning, 1.0) if thinning else own_weights[k] > 0
        if due >= 1:
            chosen[count] = starts[k]
            own_weights[count] = 1.0 if thinning else own_weights[k]
            own_units[count] = own_units[k]
            count, due = count + 1, due - 1
    return chosen[:count], own_weights[:count], 1 / own_units[:count]


@compiled_in_place
def _quiet_powers(readings: Floats, weights: Doubles, firsts: Indices, found: Doubles) -> None:
    """Fill in the strict, lenient and plain mean, and the counts of the first two. `firsts` divide the rows."""
    for row in range(len(firsts) - 1):
        own, own_weights = readings[firsts[row] : firsts[row + 1]], weights[firsts[row] : firsts[row + 1]]
        for at in range(0, BANDS if len(own) else 0, LANES):
            count = roots = sums = like(readings, 0)
            for frame in range(len(own)):
                for mode in range(own.shape[1]):
                    power = load(own, (frame * own.shape[1] + mode) * BANDS + at)
                    weight, power = where(power > 0, own_weights[frame], like(readings, 0)), max(power, FAINTEST)
                    count += weight
                    roots += weight / math.sqrt(math.sqrt(power))
                    sums += weight * power
            store(found[2, row], at, sums / count)
            root = count / roots * _MEAN_INVERSE_ROOT  # a first mean, which the low readings lead
            mean = (root * root) * (root * root)
            for k, trimming in enumerate((STRICT, LENIENT)):
                for _ in range(trimming.rounds):
                    mean, count = _trimmed_mean(own, own_weights, at, mean, trimming)
                store(found[k, row], at, mean)
                store(found[3 + k, row], at, count)


@inner
def _trimmed_mean(readings: Floats, weights: Doubles, at: int, mean: Lanes, trimming: Trimming) -> tuple[Lanes, Lanes]:
    count, sums, inverse = like(readings, 1e-6), like(readings, 1e-6), 1 / mean
    for frame in range(len(readings)):
        for mode in range(readings.shape[1]):
            ratio = min(load(readings, (frame * readings.shape[1] + mode) * BANDS + at) * inverse, trimming.stop)
            weight = min(trimming.stop - ratio, trimming.stop - trimming.start) * weights[frame]
            count, sums = count + weight, sums + weight * ratio
    return mean * sums / (count * trimming.mean), count * (1 / (trimming.stop - trimming.start))
