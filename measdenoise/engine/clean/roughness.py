"""Roughness: the typical size of a signal's differences, slot by slot. Steps and spikes cannot raise it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles, Indices
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.simd.compiled import compiled_in_place
from measdenoise.engine.simd.lanes import LANES, like, load, local_rows, sort_down, store, total, transpose

# Ranks among a slot's sorted absolute differences, each with its median value for Gaussian noise of unit variance.
MIDDLE = (16, 0.70)
LOW = (8, 0.34)
HIGH = (26, 1.35)  # still below two steps or one spike, yet above zero when a coarse converter flickers
# Centred differences, as weights on y[i − k] − 2·y[i] + y[i + k] for k = 1, 2, …
SECOND, SIXTH = np.array([1.0]), np.array([15.0, -6, 1])
USUAL_REACH, USUAL_STEP = 8, 8  # slots, for the running median
SLOW_MEDIAN = (14, 4)  # the same, for one that follows only slow changes
GAIN = 2.0**96  # lets single precision hold noise that is 1e60 times smaller than the samples

_BLOCK = LANES * LANES


class Slots(NamedTuple):
    """What is measured in each slot (rows × slots).

    Attributes:
        roughness: As a standard deviation; NaN where the differences reach beyond a segment.
        value: The mean sample; NaN where there is no roughness.
        lower: The roughness by the lower quartile, which several spikes cannot raise.
        largest: The largest difference.
    """

    roughness: Doubles
    value: Doubles
    lower: Doubles
    largest: Doubles

    def measure(
        self, y: Doubles, layout: Layout, slots: Indices, taps: Doubles = SECOND, rank: tuple[int, float] = HIGH
    ) -> None:
        """Fill in these ascending flat slots. `y` must be a `working` array."""
        _measure(y, layout, slots, taps, *rank, *(each.ravel() for each in self))


def finer(y: Doubles, layout: Layout) -> Doubles:
    """Each slot's roughness by sixth differences, which pass less of a fast signal."""
    slots = Slots(*np.empty((len(Slots._fields), layout.rows, layout.length // SLOT)))
    slots.measure(y, layout, np.arange(layout.size // SLOT), SIXTH, MIDDLE)
    return slots.roughness


@compiled_in_place
def _measure(
    y: Doubles, layout: Layout, slots: Indices, taps: Doubles, rank: int, usual: float,
    roughness: Doubles, value: Doubles, lower: Doubles, largest: Doubles,
) -> None:  # fmt: skip
    sizes = local_rows(2, _BLOCK, np.float32)
    segment, row = 0, 0
    for first in range(0, len(slots), LANES):
        count = min(LANES, len(slots) - first)
        for lane in range(count):
            start = slots[first + lane] * SLOT
            for half in range(2):
                at, difference = start + half * LANES, like(y, 0)
                for k in range(len(taps)):
                    difference += (load(y, at - k - 1) - load(y, at) + (load(y, at + k + 1) - load(y, at))) * taps[k]
                store(sizes, half * _BLOCK + lane * LANES, abs(difference) * GAIN)
            value[slots[first + lane]] = total(load(y, start) + load(y, start + LANES)) / SLOT
            while start >= row + layout.length:
                row += layout.length
            if start == row:
                sizes[lane * LANES] = 0
            if start + SLOT == row + layout.length:
                sizes[_BLOCK + lane * LANES + LANES - 1] = 0
        for at in range(0, 2 * _BLOCK, _BLOCK):
            transpose(sizes, at, LANES, sizes, at, LANES)
        sort_down(sizes, SLOT)
        for lane in range(count):
            slot = slots[first + lane]
            while segment < len(layout.end) and layout.end[segment] < (slot + 1) * SLOT + len(taps):
                segment += 1
            inside = segment < len(layout.end) and layout.begin[segment] <= slot * SLOT - len(taps)
            roughness[slot] = sizes[rank * LANES + lane] / (GAIN * usual) if inside else np.nan
            lower[slot] = sizes[LOW[0] * LANES + lane] / (GAIN * LOW[1])
            largest[slot] = sizes[(SLOT - 1) * LANES + lane] / GAIN
            value[slot] = value[slot] if roughness[slot] > 0 else np.nan
