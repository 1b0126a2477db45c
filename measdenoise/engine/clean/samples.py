"""A block's samples as the engine works on them: doubles of ordinary size, and 0 where they are missing."""

import math

import numpy as np

from measdenoise.data.arraytypes import Doubles, Marks
from measdenoise.engine.blocks.marks import MISSING
from measdenoise.engine.blocks.memory import CannotResumeError
from measdenoise.engine.clean.unmeasured import STRETCH, screen
from measdenoise.engine.inputs import Rows
from measdenoise.engine.simd.compiled import compiled_in_place
from measdenoise.engine.simd.lanes import LANES, highest, like, load, lowest, total, where
from measdenoise.engine.simd.products import padded
from measdenoise.engine.simd.workspace import working

# A row's scale is a power of two, which changes no digit. It brings the largest sample within 2^±16, so that squares
# neither overflow nor vanish, and a stream keeps it while its samples stay within 2^±20.
SCALE_STEP, LARGEST = 32, 2.0**20
LOWEST_EXPONENT, HIGHEST_EXPONENT = -1000, 1023  # of a double whose inverse exists
MANY_ROWS, TRANSPOSED_PIECE = 32, 256  # a table with time down its columns is copied in pieces that fit the cache


def working_copy(raw: Rows, lead: int, scale: Doubles | None) -> tuple[Doubles, Marks, Doubles]:
    """Returns rows of whole stretches, in which `raw` starts at `lead`, their marks, and the scale of each.

    A `scale` that is given is kept, unless it no longer suits the samples.
    """
    rows, count = raw.shape
    length = padded(lead + count, STRETCH)
    y, marks = working("samples", (rows, length)), working("marks", (rows, length), np.uint8)
    y[:, :lead] = y[:, lead + count :] = np.nan
    piece = TRANSPOSED_PIECE if rows >= MANY_ROWS and abs(raw.strides[0]) < abs(raw.strides[1]) else max(count, 1)
    for start in range(0, count, piece):
        y[:, lead : lead + count][:, start : start + piece] = raw[:, start : start + piece]
    extremes = np.empty((rows, 2, length // STRETCH))
    marks[:] = 0
    _find_missing(y, marks, extremes)
    if screen(y, marks, extremes):
        y[marks > 0] = np.nan
        _find_missing(y, marks, extremes)
    peak = extremes.max((1, 2), initial=0)[:, None]
    if scale is None:
        exponent = (np.frexp(peak)[1] + SCALE_STEP // 2) // SCALE_STEP * SCALE_STEP
        scale = np.ldexp(1.0, np.minimum(np.maximum(exponent, LOWEST_EXPONENT), HIGHEST_EXPONENT))
    elif ((peak / LARGEST > scale) | (peak < scale / LARGEST) & (peak > 0)).any():
        raise CannotResumeError
    if (scale != 1).any():
        y *= 1 / scale
    return y, marks, scale


@compiled_in_place
def _find_missing(y: Doubles, marks: Marks, extremes: Doubles) -> None:
    """Also fills in the highest of y, and of −y, in each stretch."""
    for row in range(len(y)):
        for k in range(extremes.shape[2]):
            stretch, own = y[row, k * STRETCH : (k + 1) * STRETCH], marks[row, k * STRETCH : (k + 1) * STRETCH]
            high, low, check = like(y, -np.inf), like(y, np.inf), like(y, 0)
            for i in range(0, STRETCH, LANES):
                value = load(stretch, i)
                finite = where(abs(value) < np.inf, value, np.nan)
                high, low, check = max(finite, high), min(finite, low), check + abs(finite)
            extremes[row, 0, k], extremes[row, 1, k] = highest(high), -lowest(low)
            for i in range(STRETCH if math.isnan(total(check)) else 0):
                present = abs(stretch[i]) < np.inf
                stretch[i], own[i] = stretch[i] if present else 0, own[i] | (0 if present else MISSING)
