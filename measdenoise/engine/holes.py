"""Missing samples. A short hole is bridged, so that long windows can pass over it; a long one ends the segment."""

import numpy as np

from measdenoise.arraytypes import Doubles, Indices, Mask
from measdenoise.engine import local_fit
from measdenoise.engine.layout import Layout, runs, spread

LONGEST_BRIDGE = 32  # beyond this, the samples around a hole say less about it than as many real ones would
REACH = LONGEST_BRIDGE + local_fit.REACH


def segments(present: Mask, cuts: Mask) -> tuple[Indices, Indices]:
    """Runs of present samples, joined across short holes, and never across `cuts`."""
    begin, end = runs(present, cuts)
    joined = (begin[1:] - end[:-1] <= LONGEST_BRIDGE) & ~_cut_between(end[:-1], begin[1:], cuts)
    return np.delete(begin, np.flatnonzero(joined) + 1), np.delete(end, np.flatnonzero(joined))


def bridge(y: Doubles, samples: Indices, shifts: Doubles | None, present: Mask, layout: Layout) -> None:
    """Write estimates into `y` at these ascending samples, which must lie inside segments."""
    if len(samples):
        starts_hole = np.diff(samples, prepend=-2) > 1
        middles = (samples[starts_hole] + samples[np.roll(starts_hole, -1)] + 1) // 2
        fits = local_fit.fit_around(middles, y, shifts, present, layout)
        y[samples] = fits.at(np.cumsum(starts_hole) - 1, samples + (0.0 if shifts is None else shifts[samples]))


def fillable(present: Mask, cuts: Mask, longest: int) -> tuple[Indices, Indices, Indices]:
    """The samples of holes that are at most `longest` long, with the present sample before and after each."""
    begin, end = runs(present, cuts)
    before, after = end[:-1] - 1, begin[1:]
    sizes = np.where((after - before <= longest + 1) & ~_cut_between(end[:-1], after, cuts), after - before - 1, 0)
    return spread(before + 1, sizes), np.repeat(before, sizes), np.repeat(after, sizes)


def _cut_between(first: Indices, last: Indices, cuts: Mask) -> Mask:
    positions = np.flatnonzero(cuts)
    return np.searchsorted(positions, first) < np.searchsorted(positions, last, "right")
