"""The mean of the power readings that look like noise. Transients only add power, so only high ones are trimmed."""

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Real
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.noise.context import AHEAD, BEHIND
from measdenoise.engine.noise.model import BANDS, CELL, GROUPS
from measdenoise.engine.products import fill

GAIN = 2.0**100  # samples are near 1; this lets single precision hold noise that is 1e60 times smaller
# Readings count in full up to this multiple of the mean so far, and not at all from the second.
TRIM_FROM, TRIM_TO = 2.5, 4.5
ROUNDS = 3
ABREAST = 4  # frames taken at once, which fills the vector registers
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
    roots, inverse, own = (
        np.full((count + -count % ABREAST) * BANDS, np.nan, _single),
        np.empty(BANDS, _single),
        np.empty(BANDS, _single),
    )
    lanes = np.empty((3, ABREAST * BANDS), _single)
    for row in range(rows):
        flat = readings[row].ravel()
        for i in range(len(flat)):
            roots[i] = np.sqrt(_single(np.sqrt(flat[i] * GAIN)) + _single(1e-30))
        for cell in range(cells):
            first, per_cell = cell * CELL // samples * BANDS, CELL // samples * BANDS
            context = roots[max(first - BEHIND // samples * BANDS, 0) : first + AHEAD // samples * BANDS]
            _start(context, lanes, inverse)
            _start(roots[first : first + per_cell], lanes, own)
            _follow(inverse, own)
            for _ in range(ROUNDS):
                _trim(context, lanes, inverse)
            for band in range(BANDS):
                power[row, cell, band] = np.float64(inverse[band]) ** -4 / GAIN
                found[row, cell, band] = _total(lanes[0], band) / (TRIM_TO - TRIM_FROM)
    return power, found


@compiled_in_place
def _start(roots: Floats, lanes: Floats, inverse: Floats) -> None:
    """A first mean, which the low readings lead."""
    weights, sums = lanes[0], lanes[1]
    fill(weights, 0)
    fill(sums, 0)
    for first in range(0, len(roots), len(sums)):
        some = roots[first:]
        for i in range(len(sums)):
            weights[i] += _single(1) if some[i] > 0 else _single(0)
            sums[i] += _single(1) / some[i] if some[i] > 0 else _single(0)
    for band in range(BANDS):
        inverse[band] = _total(sums, band) / _total(weights, band)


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
def _trim(roots: Floats, lanes: Floats, inverse: Floats) -> None:
    weights, sums, scales = lanes[0], lanes[1], lanes[2]
    for i in range(len(sums)):
        weights[i], sums[i], scales[i] = 0, 0, inverse[i % BANDS]
    for first in range(0, len(roots), len(sums)):
        some = roots[first:]
        for i in range(len(sums)):
            root = some[i] * scales[i]
            ratio = (root * root) * (root * root) if root < _single(2) else _single(TRIM_TO)  # NaN too gets no weight
            weight = min(max(_single(TRIM_TO) - ratio, _single(0)), _single(TRIM_TO - TRIM_FROM))
            weights[i] += weight
            sums[i] += weight * ratio
    for band in range(BANDS):
        mean = (_total(sums, band) + _single(TRIM_TO * 1e-6)) / (_total(weights, band) + _single(1e-6))
        inverse[band] *= np.sqrt(np.sqrt(_single(TRIMMED_MEAN) / mean))


@compiled_in_place
def _total(lanes: Floats, band: int) -> Real:
    total = lanes[band]
    for k in range(1, ABREAST):
        total += lanes[k * BANDS + band]
    return total
