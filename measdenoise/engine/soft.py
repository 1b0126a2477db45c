"""Decisions without jumps.

Matrix products round differently for different batch sizes. A hard threshold would turn that into a visible difference
between a stream and a batch run, so the engine's decisions pass through these.
"""

import numpy as np

from measdenoise.arraytypes import Floats
from measdenoise.engine.compiled import compiled

TINY = 1e-300


def ramp(x: Floats, no: float | Floats, yes: float | Floats) -> Floats:
    """0 at `no` and beyond, 1 at `yes` and beyond, and straight between."""
    return np.minimum(np.maximum((x - no) / (yes - no), 0), 1)


@compiled
def nearness(excess: float, reach: float) -> float:
    """The weight of a score that lies `excess` above the best: exactly 0 from `reach` on. Weights need normalising."""
    left = max(reach - excess, reach - reach)
    return (left * left) * (left * left)


@compiled
def near_best(scores: Floats, reach: float) -> Floats:
    """Turn scores, in place, into weights by `nearness` that sum to 1 down each column."""
    best, total, span = scores[0].copy(), np.zeros(scores.shape[1], scores.dtype), scores.dtype.type(reach)
    for k in range(len(scores)):
        for i in range(len(best)):
            best[i] = min(best[i], scores[k, i])
    for k in range(len(scores)):
        for i in range(len(best)):
            scores[k, i] = nearness(scores[k, i] - best[i], span)
            total[i] += scores[k, i]
    for k in range(len(scores)):
        for i in range(len(best)):
            scores[k, i] /= total[i]
    return scores
