"""Going from samples to neighbourhoods and back. Sizes are powers of two, and arrays are rows × time."""

import numpy as np

from measdenoise.arraytypes import Floats
from measdenoise.engine.compiled import compiled


@compiled
def pooled(series: Floats, size: int) -> Floats:
    """The sum of each `size` values of a flat array."""
    while size > 1:
        halved = np.empty(len(series) // 2, series.dtype)
        for i in range(len(halved)):
            halved[i] = series[2 * i] + series[2 * i + 1]
        series, size = halved, size // 2
    return series


@compiled
def around(sums: Floats) -> Floats:
    """Each sum plus the two on either side, with weights 3/4 and 1/4."""
    totals, padded = np.empty_like(sums), np.zeros(sums.shape[1] + 4, sums.dtype)
    for row in range(len(sums)):
        for i in range(sums.shape[1]):
            padded[i + 2] = sums[row, i]
        for i in range(sums.shape[1]):
            near, far = padded[i + 1] + padded[i + 3], padded[i] + padded[i + 4]
            totals[row, i] = padded[i + 2] + np.float32(0.75) * near + np.float32(0.25) * far
    return totals


@compiled
def interpolated(values: Floats, size: int) -> Floats:
    """A smooth curve through the middles of neighbourhoods, by doubling until each has `size` values."""
    while size > 1:
        doubled = np.empty((len(values), 2 * values.shape[1]), values.dtype)
        for row in range(len(values)):
            coarse, fine = values[row], doubled[row]
            fine[0], fine[-1] = coarse[0], coarse[-1]
            for i in range(len(coarse) - 1):
                quarter = np.float32(0.25) * (coarse[i + 1] - coarse[i])
                fine[2 * i + 1], fine[2 * i + 2] = coarse[i] + quarter, coarse[i + 1] - quarter
        values, size = doubled, size // 2
    return values
