"""The noise of a coarse converter, which medians miss because most differences are zero."""

from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Doubles, Mask
from measdenoise.engine.noise.context import cell_contexts, per_slot
from measdenoise.engine.noise.model import SLOT

# Rounding alone gives q²/12. With little dither the error lingers for many samples, and weighs about twice as much.
VARIANCE_PER_SQUARED_STEP = 1 / 6
SAME = 0.02  # of a step; a calibration curve or a drift correction leaves equal codes nearly equal
# A pulse train also leaves a level and returns, but only dither does so several times within a slot.
FLICKERS_IN_A_SLOT, FLICKERING_SLOTS = 3, 3
LEAST_FLAT_SHARE = 0.1


class Rounding(NamedTuple):
    """For each slot: the least noise variance, and the squared bias that no averaging removes."""

    variance: Doubles
    bias: Doubles


def find_rounding(y: Doubles, flat: Mask) -> Rounding:
    """`flat` is `Roughness.flat`. Only a reading that flickers between neighbouring codes proves a converter."""
    rows, slots = flat.shape
    if (
        not flat.any()
        or (mostly_flat := np.nanmean(cell_contexts(flat * 1.0, SLOT), -1) >= LEAST_FLAT_SHARE).sum() == 0
    ):
        return Rounding(*np.zeros((2, rows, slots)))
    samples = y.reshape(rows, -1)
    steps, flickers = np.abs(np.diff(samples, prepend=samples[:, :1])), np.zeros(samples.shape, bool)
    flickers[:, 2:] = np.abs(samples[:, 2:] - samples[:, :-2]) < SAME * steps[:, 2:]
    steps, returns = steps.reshape(rows, slots, SLOT), flickers.reshape(rows, slots, SLOT)
    sizes = cell_contexts(np.where(returns.sum(-1) >= FLICKERS_IN_A_SLOT, (steps * returns).max(-1), np.nan), SLOT)
    step = np.fmin.reduce(sizes, -1)
    proven = mostly_flat & ((sizes < 1.5 * step[..., None]).sum(-1) >= FLICKERING_SLOTS)
    step = per_slot(np.where(proven, step, 0), SLOT, slots)
    # Dither of s steps changes the code in a share 2s/√π of the samples, and leaves a ripple of height exp(−2π²s²)/π.
    changes = np.nanmean(cell_contexts((steps > step[..., None] / 2).mean(-1), SLOT), -1)
    ripple = np.exp(-(np.pi**3) / 2 * per_slot(changes, SLOT, slots) ** 2) / np.pi
    return Rounding(VARIANCE_PER_SQUARED_STEP * step**2, (ripple * step) ** 2 / 2)
