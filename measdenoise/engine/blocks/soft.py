"""Decisions without jumps.

Sums round differently where a block is cut differently, or the unit is another. A hard threshold would turn that into a
visible difference, so the engine's decisions pass through these.
"""

import numpy as np

from measdenoise.data.arraytypes import Real
from measdenoise.engine.simd.compiled import inlined
from measdenoise.engine.simd.lanes import Lanes

TINY = 1e-300


@inlined
def ramp(x: Real, no: Real, yes: Real) -> Real:
    """0 at `no` and beyond, 1 at `yes` and beyond, and straight between. Outside compiled loops it takes arrays."""
    return np.minimum(np.maximum((x - no) / (yes - no), 0.0), 1.0)


@inlined
def nearness(excess: Lanes, reach: float) -> Lanes:
    """The weight of a score that lies `excess` above the best: exactly 0 from `reach` on. Weights need normalising."""
    left = max(reach - excess, 0)
    return (left * left) * (left * left)
