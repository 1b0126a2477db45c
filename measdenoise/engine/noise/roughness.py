"""Roughness: the typical size of a signal's differences, slot by slot. Steps and spikes cannot raise it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Mask
from measdenoise.engine.compiled import compiled
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.context import running_median
from measdenoise.engine.noise.model import SLOT
from measdenoise.engine.noise.trimming import GAIN

# Ranks among a slot's sorted absolute differences, each with its median value for Gaussian noise of unit variance.
MIDDLE = (16, 0.70)
LOW = (8, 0.34)
HIGH = (26, 1.35)  # still below two steps or one spike, yet above zero when a coarse converter flickers
USUAL_REACH = 384
FLAT = 0.01


@dataclass(frozen=True)
class Roughness:
    """For each slot (rows × slots). `variance` is NaN where the differences reach beyond a segment."""

    variance: Doubles
    lower: Doubles  # the variance by the lower quartile, which several spikes cannot raise
    largest: Doubles
    flat: Mask  # whether a quarter of the differences all but vanish

    @cached_property
    def usual(self) -> Doubles:
        """The running median of `variance`."""
        return running_median(self.variance, USUAL_REACH // SLOT - 4, 8)


def roughness(y: Doubles, layout: Layout, order: int = 2, rank: tuple[int, float] = HIGH) -> Roughness:
    """Judge centred differences of an even order by their `rank`."""
    if order > 2:
        y = np.pad(np.diff(y, order - 2), order // 2 - 1)
    ordered = _absolute_curvature(y).reshape(-1, SLOT)
    ordered.sort()
    low, typical, largest = ordered[:, [LOW[0], rank[0], -1]].T.astype(np.float64) / GAIN
    starts = np.arange(0, layout.size, SLOT)
    variance = np.where(layout.holds(starts - order // 2, starts + SLOT + order // 2), (typical / rank[1]) ** 2, np.nan)
    flat = (low <= FLAT * largest) & ~np.isnan(variance)
    return Roughness(*(each.reshape(layout.rows, -1) for each in (variance, (low / LOW[1]) ** 2, largest, flat)))


@compiled
def _absolute_curvature(y: Doubles) -> Floats:
    sizes = np.empty(len(y), np.float32)
    sizes[0] = sizes[-1] = 0
    for i in range(len(y) - 2):
        sizes[i + 1] = abs(y[i] - 2 * y[i + 1] + y[i + 2]) * GAIN
    return sizes
