"""The noise of a coarse converter, which medians miss because most differences are exactly zero."""

import numpy as np

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.noise.context import cell_contexts, per_slot
from measdenoise.engine.noise.model import SLOT

# Rounding alone gives q²/12. With little dither the error lingers for many samples, and weighs about twice as much.
VARIANCE_PER_SQUARED_STEP = 1 / 6
FEWEST_FLICKERS = 6


def quantisation_variance(y: Floats, rows: int) -> Doubles | float:
    """The least variance in each slot. Only a reading that flickers between neighbouring codes proves a converter."""
    steps = np.abs(np.diff(y.reshape(rows, -1), prepend=np.nan))
    flickers = np.zeros(steps.shape, bool)
    flickers[:, 2:] = (y.reshape(rows, -1)[:, 2:] == y.reshape(rows, -1)[:, :-2]) & (steps[:, 2:] > 0)
    smallest = np.fmin.reduce(np.where(flickers, steps, np.nan).reshape(rows, -1, SLOT), -1)
    contexts = cell_contexts(smallest, SLOT)
    step = np.fmin.reduce(contexts, -1)
    proven = (contexts < 1.5 * step[..., None]).sum(-1) >= FEWEST_FLICKERS
    return np.asarray(per_slot(np.where(proven, VARIANCE_PER_SQUARED_STEP * step**2, 0), SLOT, smallest.shape[1]))
