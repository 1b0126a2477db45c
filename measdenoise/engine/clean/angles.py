"""Values that wrap around, such as headings and phases. They are unwrapped for the fits, and wrapped again after."""

import numpy as np
from scipy import ndimage

from measdenoise.data.arraytypes import Doubles, Marks
from measdenoise.engine.blocks.marks import MISSING

NEARBY = 128  # samples on either side that show which range the values keep to


def unwrap(y: Doubles, marks: Marks, periods: Doubles) -> None:
    """Move each sample by whole turns, so that it lies within half a turn of the one before."""
    for row, own, period in zip(y, marks, periods, strict=True):
        present = own & MISSING == 0
        row[present] -= period * np.rint(np.diff(row[present], prepend=row[present][:1]) / period).cumsum()


def wrapped(values: Doubles, raw: Doubles, wanted: slice, period: float) -> Doubles:
    """The `wanted` values in the range that the `raw` samples around them keep to.

    That is from 0 to a whole turn, or half a turn either way. Where the samples fit both or neither, each value is put
    within half a turn of its own sample.
    """
    near = slice(max(wanted.start - NEARBY, 0), wanted.stop + NEARBY)
    own = slice(wanted.start - near.start, wanted.stop - near.start)
    raw = raw[:, near].astype(np.float64)
    low, high = (
        sign * ndimage.minimum_filter1d(np.where(np.isfinite(raw), sign * raw, np.inf), 2 * NEARBY + 1)[:, own]
        for sign in (1, -1)
    )
    positive, centred = (low >= 0) & (high <= period), (low >= -period / 2) & (high <= period / 2)
    middle = np.where(np.isfinite(raw[:, own]), raw[:, own], np.where(np.isfinite(low), low, 0))
    middle = np.select([positive & ~centred, centred & ~positive], [period / 2, 0], middle)
    return values - period * np.floor((values - middle) / period + 0.5)
