"""The noise of a coarse converter, which medians miss because most differences are zero."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Doubles
from measdenoise.engine.compiled import compiled_in_place, inner
from measdenoise.engine.noise.model import SLOT
from measdenoise.engine.noise.roughness import LOW, Slots

# Rounding alone gives q²/12. With little dither the error lingers for many samples, and weighs about twice as much.
VARIANCE_PER_SQUARED_STEP = 1 / 6
FLAT = 0.01  # a slot is flat if a quarter of its second differences are below this share of the largest
SAME = 0.02  # of a step; a calibration curve or a drift correction leaves equal codes nearly equal
# A pulse train also leaves a level and returns, but only dither does so several times within a slot.
FLICKERS_IN_A_SLOT, FLICKERING_SLOTS = 3, 3
LEAST_FLAT_SHARE = 0.1
BUSY = 0.5  # the share of samples at which the code changes in a slot that is not flat


class Steps(NamedTuple):
    """From sample to sample, in each slot (rows × slots).

    Attributes:
        largest: The largest step; NaN unless the slot is flat.
        flicker: The largest that is taken back at once, if several are; else NaN.
        share: That of samples which take over half the largest; NaN outside the segments.
    """

    largest: Doubles
    flicker: Doubles
    share: Doubles


def measure_steps(y: Doubles, slots: Slots, steps: Steps) -> None:
    _measure(y, *(each.ravel() for each in (slots.roughness, slots.lower, slots.largest, *steps)))


@inner
def rounding(largest: Doubles, flicker: Doubles, share: Doubles) -> tuple[float, float]:
    """From a cell's context, the least noise variance and the squared bias that no averaging removes.

    Only a reading that flickers between neighbouring codes proves a converter.
    """
    flat = known = 0
    for i in range(len(share)):
        flat, known = flat + (largest[i] >= 0), known + (share[i] >= 0)
    if flat < max(LEAST_FLAT_SHARE * known, 1):
        return 0.0, 0.0
    step, flickering, changes = np.inf, 0, 0.0
    for i in range(len(share)):
        step = flicker[i] if flicker[i] < step else step
    for i in range(len(share)):
        flickering += flicker[i] < 1.5 * step
        changes += share[i] / known if share[i] > 0 and not largest[i] <= step / 2 else 0
    if flickering < FLICKERING_SLOTS:
        return 0.0, 0.0
    # Dither of s steps changes the code in a share 2s/√π of the samples, and leaves a ripple of height exp(−2π²s²)/π.
    ripple = math.exp(-(math.pi**3) / 2 * changes * changes) / math.pi * step
    return VARIANCE_PER_SQUARED_STEP * step * step, ripple * ripple / 2


@compiled_in_place
def _measure(
    y: Doubles, roughness: Doubles, lower: Doubles, curvature: Doubles, largest: Doubles, flicker: Doubles,
    share: Doubles,
) -> None:  # fmt: skip
    for slot in range(len(roughness)):
        largest[slot], flicker[slot], share[slot] = np.nan, np.nan, BUSY if roughness[slot] >= 0 else np.nan
        if roughness[slot] >= 0 and lower[slot] * LOW[1] <= FLAT * curvature[slot]:
            samples = y[slot * SLOT - 1 :]
            top, returned, flickers, changes = 0.0, 0.0, 0, 0
            for i in range(SLOT):
                step = abs(samples[i + 2] - samples[i + 1])
                returns = abs(samples[i + 2] - samples[i]) < SAME * step
                top, returned, flickers = max(top, step), max(returned, step * returns), flickers + returns
            for i in range(SLOT):
                changes += abs(samples[i + 2] - samples[i + 1]) > top / 2
            largest[slot], share[slot] = top, changes / SLOT
            flicker[slot] = returned if flickers >= FLICKERS_IN_A_SLOT else np.nan
