"""Decisions without jumps.

Matrix products round differently for different batch sizes. A hard threshold would turn that into a visible difference
between a stream and a batch run, so the engine's decisions pass through these.
"""

import numpy as np

from measdenoise.arraytypes import Floats

TINY = 1e-300


def ramp(x: Floats, no: float | Floats, yes: float | Floats) -> Floats:
    """0 at `no` and beyond, 1 at `yes` and beyond, and straight between."""
    return np.minimum(np.maximum((x - no) / (yes - no), 0), 1)


def near_best(scores: Floats, reach: float | Floats) -> Floats:
    """Weights that sum to 1 down each column: most for the lowest score, and exactly 0 from `reach` above it."""
    weights = (scores.min(0) + reach) - scores
    np.clip(weights, 0, np.inf, out=weights)
    weights *= weights
    weights *= weights
    weights *= 1 / weights.sum(0)
    return weights
