"""The mean of the power readings that look like noise. Transients only add power, so only high ones are trimmed."""

import numpy as np

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.noise.context import AHEAD, BEHIND
from measdenoise.engine.noise.model import BANDS, CELL, GROUPS
from measdenoise.engine.products import fill

GAIN = 2.0**100  # samples are near 1; this lets single precision hold noise that is 1e60 times smaller
# Readings count in full up to this multiple of the mean so far, and not at all from the second.
TRIM_FROM, TRIM_TO = 2.5, 4.5
ROUNDS = 3
# For Gaussian noise: the trimmed mean over the true one, and its relative standard error for one reading.
TRIMMED_MEAN, READING_ERROR = 0.92, 1.05

_single = np.float32


@compiled
def trimmed_means(readings: Doubles, samples: int, cells: int) -> tuple[Doubles, Doubles]:
    """For each cell's context, the mean and the number of readings in it (rows × cells × bands).

    `readings` is rows × time × bands, with one every `samples` samples, or NaN.
    """
    rows, count, _ = readings.shape
    power, found = np.empty((rows, cells, BANDS)), np.empty((rows, cells, BANDS))
    # The work is done on fourth roots, which fit single precision. `inverse` is one over that of the mean.
    roots, state = np.empty((count, BANDS), _single), np.empty((4, BANDS), _single)
    inverse, own, weights, sums = state[0], state[1], state[2], state[3]
    for row in range(rows):
        for k in range(count):
            for band in range(BANDS):
                roots[k, band] = np.sqrt(_single(np.sqrt(readings[row, k, band] * GAIN)) + _single(1e-30))
        for cell in range(cells):
            context = roots[max((cell * CELL - BEHIND) // samples, 0) : (cell * CELL + AHEAD) // samples]
            _start(context, inverse)
            _start(roots[cell * CELL // samples : (cell + 1) * CELL // samples], own)
            _follow(inverse, own)
            for _ in range(ROUNDS):
                _trim(context, inverse, weights, sums)
            for band in range(BANDS):
                power[row, cell, band] = np.float64(inverse[band]) ** -4 / GAIN
                found[row, cell, band] = weights[band] / (TRIM_TO - TRIM_FROM)
    return power, found


@compiled_in_place
def _start(roots: Floats, inverse: Floats) -> None:
    """A first mean, which the low readings lead."""
    fill(inverse, 0)
    count = 0
    for k in range(len(roots)):
        if not np.isnan(roots[k, 0]):
            count += 1
            for band in range(len(inverse)):
                inverse[band] += _single(1) / roots[k, band]
    for band in range(len(inverse)):
        inverse[band] /= _single(count)


@compiled_in_place
def _follow(inverse: Floats, own: Floats) -> None:
    """If the context holds two noise levels, every band must settle on the same one: that of the cell itself."""
    common, size = 0.0, BANDS // GROUPS
    for group in range(GROUPS):
        mean = 0.0
        for band in range(group * size, (group + 1) * size):
            mean += own[band] / inverse[band] / size
        common = mean if mean > common else common
    for band in range(BANDS if common else 0):
        inverse[band] *= common


@compiled_in_place
def _trim(roots: Floats, inverse: Floats, weights: Floats, sums: Floats) -> None:
    fill(weights, 0)
    fill(sums, 0)
    for k in range(len(roots)):
        if not np.isnan(roots[k, 0]):
            for band in range(len(inverse)):
                root = min(roots[k, band] * inverse[band], _single(2))
                ratio = (root * root) * (root * root)
                weight = min(max(_single(TRIM_TO) - ratio, _single(1e-9)), _single(TRIM_TO - TRIM_FROM))
                weights[band] += weight
                sums[band] += weight * ratio
    for band in range(len(inverse)):
        inverse[band] *= np.sqrt(np.sqrt(_single(TRIMMED_MEAN) * weights[band] / (sums[band] + _single(1e-30))))
