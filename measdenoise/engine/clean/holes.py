"""Missing samples. A short hole is bridged, so that long windows can pass over it; a long one ends the segment."""

import numpy as np

from measdenoise.data.arraytypes import Doubles, Indices, Marks, Mask
from measdenoise.engine.blocks.layout import Layout, runs, spread
from measdenoise.engine.blocks.marks import CUT, MISSING
from measdenoise.engine.clean import local_fit
from measdenoise.engine.simd.compiled import compiled_in_place
from measdenoise.engine.simd.workspace import working

LONGEST_BRIDGE = 32  # beyond this, the samples around a hole say less about it than as many real ones would
REACH = LONGEST_BRIDGE + local_fit.REACH
_WORD = 8


def segments(marks: Marks, origin: int) -> tuple[Layout, Indices]:
    """Join the runs of present samples across short holes, but never across cuts. Also returns those holes' samples."""
    begin, end, bridged = (working(name, marks.size, np.intp) for name in ("begin", "end", "bridged"))
    count, holes = _segments(marks.ravel(), marks.ravel().view(np.uint64), marks.shape[1], begin, end, bridged)
    rows, length = marks.shape
    return Layout(rows, length, origin, begin[:count].copy(), end[:count].copy(), 0, length), bridged[:holes].copy()


def bridge(y: Doubles, samples: Indices, shifts: Doubles | None, marks: Marks, layout: Layout) -> None:
    """Write estimates into `y` at these ascending samples, which must lie inside segments."""
    if len(samples):
        y[samples] = local_fit.estimate_at(samples, True, _middles(samples), y, shifts, marks, layout)


def fillable(present: Mask, cuts: Mask, longest: int) -> tuple[Indices, Indices, Indices]:
    """The samples of holes that are at most `longest` long, with the present sample before and after each."""
    begin, end = runs(present, cuts)
    before, after, positions = end[:-1] - 1, begin[1:], np.flatnonzero(cuts)
    uncut = np.searchsorted(positions, before, "right") == np.searchsorted(positions, after, "right")
    sizes = np.where((after - before <= longest + 1) & uncut, after - before - 1, 0)
    return spread(before + 1, sizes), np.repeat(before, sizes), np.repeat(after, sizes)


def _middles(samples: Indices) -> Indices:
    """The middle of the hole in which each of these ascending samples lies."""
    new = np.ones(len(samples) + 1, bool)
    new[1:-1] = samples[1:] - samples[:-1] > 1
    return ((samples[new[:-1]] + samples[new[1:]] + 1) // 2)[new[:-1].cumsum() - 1]


@compiled_in_place
def _segments(
    marks: Marks, words: Indices, length: int, begin: Indices, end: Indices, bridged: Indices
) -> tuple[int, int]:
    count = holes = 0
    for row in range(0, len(marks), length):
        i, continues = row, False
        while i < row + length:
            continues = continues and not marks[i] & CUT and i - end[count - 1] <= LONGEST_BRIDGE
            if marks[i] & MISSING:
                i += 1
                continue
            if continues:
                for missing in range(end[count - 1], i):
                    bridged[holes] = missing
                    holes += 1
            else:
                begin[count], continues = i, True
                count += 1
            i += 1
            if i % _WORD == 0:  # unmarked samples are passed over a word at a time
                word, last = np.uintp(i // _WORD), np.uintp((row + length) // _WORD)
                while word < last and not words[word]:
                    word += np.uintp(1)
                i = int(np.intp(word)) * _WORD
            end[count - 1] = i
    return count, holes
