"""Statistics that are gathered block by block and then combined, so that any range is exact and quick."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from measdenoise.data.arraytypes import Doubles

MOMENTS = 5  # the columns of the table that `block_moments` returns


@dataclass(frozen=True)
class Statistics:
    """The statistics of the samples that are not NaN. `deviation` is the sample standard deviation."""

    count: int
    mean: float
    deviation: float
    rms: float
    least: float
    greatest: float


def block_moments(values: Doubles, size: int) -> Doubles:
    """Cut the values into blocks of `size`, and return a row for each. The last block may be shorter.

    A row holds the count, the mean, the sum of squares about the mean, the least value and the greatest.
    """
    if len(values) % size:
        values = np.pad(values, (0, -len(values) % size), constant_values=np.nan)
    blocks = values.reshape(-1, size)
    count = np.full(len(blocks), size)
    total = blocks.sum(1)
    holed = np.isnan(total)  # only these blocks need the slower sums that skip NaN
    count[holed] = np.isfinite(blocks[holed]).sum(1)
    total[holed] = np.nansum(blocks[holed], 1)
    mean = total / np.maximum(count, 1)
    centred = blocks - mean[:, None]
    centred[holed] = np.nan_to_num(centred[holed])
    squares = np.einsum("ij,ij->i", centred, centred)
    return np.column_stack([count, mean, squares, np.fmin.reduce(blocks, 1), np.fmax.reduce(blocks, 1)])


def combine_moments(moments: Doubles) -> Statistics:
    """Return the statistics of the blocks whose rows from `block_moments` are given, taken together."""
    counts, means, squares, least, greatest = moments[moments[:, 0] > 0].T
    count = int(counts.sum())
    if not count:
        return Statistics(count=0, mean=math.nan, deviation=math.nan, rms=math.nan, least=math.nan, greatest=math.nan)
    mean = float(means[0] + counts @ (means - means[0]) / count)  # about the first mean, so an offset costs no digits
    scatter = float(squares.sum() + counts @ (means - mean) ** 2)
    deviation = math.sqrt(scatter / (count - 1)) if count > 1 else math.nan
    rms = math.hypot(mean, math.sqrt(scatter / count))
    return Statistics(count, mean, deviation, rms, least.min(), greatest.max())
