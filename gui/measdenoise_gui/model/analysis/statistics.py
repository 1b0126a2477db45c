"""Statistics that are gathered block by block and then combined, so that any range is exact and quick."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from measdenoise_gui.model.pyramid import BLOCK, Doubles

MOMENTS = 5


@dataclass(frozen=True)
class Statistics:
    """Of the samples that are present. `deviation` is the sample standard deviation."""

    count: int
    mean: float
    deviation: float
    rms: float
    least: float
    greatest: float


def block_moments(values: Doubles) -> Doubles:
    """For each block: the count, the mean, the sum of squares about it, the least and the greatest value."""
    blocks = np.pad(values, (0, -len(values) % BLOCK), constant_values=np.nan) if len(values) % BLOCK else values
    blocks = blocks.reshape(-1, BLOCK)
    count, total = np.full(len(blocks), BLOCK), blocks.sum(1)
    holed = np.isnan(total)
    count[holed], total[holed] = np.isfinite(blocks[holed]).sum(1), np.nansum(blocks[holed], 1)
    mean = total / np.maximum(count, 1)
    centred = blocks - mean[:, None]
    centred[holed] = np.nan_to_num(centred[holed])
    squares = np.einsum("ij,ij->i", centred, centred)
    return np.column_stack([count, mean, squares, np.fmin.reduce(blocks, 1), np.fmax.reduce(blocks, 1)])


def combine(moments: Doubles) -> Statistics:
    counts, means, squares, least, greatest = moments[moments[:, 0] > 0].T
    count = int(counts.sum())
    if not count:
        return Statistics(0, *[math.nan] * 5)
    mean = float(means[0] + counts @ (means - means[0]) / count)
    scatter = float(squares.sum() + counts @ (means - mean) ** 2)
    deviation = math.sqrt(scatter / (count - 1)) if count > 1 else math.nan
    return Statistics(count, mean, deviation, math.hypot(mean, math.sqrt(scatter / count)), least.min(), greatest.max())
