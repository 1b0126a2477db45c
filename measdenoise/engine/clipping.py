"""Samples that sit on a converter's or an amplifier's rail."""

import numpy as np

from measdenoise.arraytypes import Doubles, Marks
from measdenoise.engine.compiled import compiled_in_place, inner
from measdenoise.engine.lanes import LANES, like, load, local, total, where
from measdenoise.engine.marks import CLIPPED, MISSING

STRETCH = 128
REACH = 2 * STRETCH
REMEMBERED = 6144  # samples; within the context that the noise model needs anyway
FEW_COUNTS = 3  # a counter in the dark also rests on zero, but keeps reading one
PILE_UP = 3  # the flat top of a quantised sine holds at most 2.4 times as many samples as the code below it
FEWEST_LEVELS = 16  # a signal with fewer is coarsely quantised, or digital


@compiled_in_place
def mark_clipping(y: Doubles, marks: Marks, extremes: Doubles) -> bool:
    """A rail is a local extreme that far more samples take than take the next value. Returns whether there is one.

    `extremes` holds the highest of y, and of −y, in each stretch (rows × 2 × stretches).
    """
    found = False
    for row in range(len(y)):
        for side in range(2):
            tops, sign, rail, marked = extremes[row, side], 1.0 - 2 * side, np.nan, 0
            for k in range(len(tops)):
                own = slice(max(k * STRETCH - 1, 0), (k + 1) * STRETCH)
                around = slice(max(k - 1, 0) * STRETCH, (k + 2) * STRETCH)
                if not (_leads(tops, k) and _repeats(y[row, own], marks[row, own], sign * tops[k])):
                    continue
                if not _piles_up(y[row, around], marks[row, around], sign, tops[k]):
                    continue
                # The middle of a long run shows no other level, so it relies on a rail that was proven before.
                first = max(k - 1, marked if tops[k] == rail else 0)
                found, rail, marked = True, tops[k], min(k + REMEMBERED // STRETCH + 1, len(tops))
                for later in range(first, marked):
                    if tops[later] == rail and _leads(tops, later):
                        for i in range(later * STRETCH, (later + 1) * STRETCH):
                            if y[row, i] == sign * rail and not marks[row, i] & MISSING:
                                marks[row, i] |= CLIPPED
    return found


@inner
def _leads(tops: Doubles, k: int) -> bool:
    return tops[k] >= max(tops[max(k - 1, 0)], tops[min(k + 1, len(tops) - 1)])


@inner
def _repeats(y: Doubles, marks: Marks, value: float) -> bool:
    hits = like(y, 0)
    for i in range(len(y) % LANES, len(y), LANES):
        hits += where(load(y, i) == value, like(y, 1), 0)
    if total(hits) + (y[0] == value) < 2:
        return False
    pairs = 0
    for i in range(len(y) - 1):
        pairs += y[i] == y[i + 1] == value and not (marks[i] | marks[i + 1]) & MISSING
    return pairs > 0


@inner
def _piles_up(y: Doubles, marks: Marks, sign: float, top: float) -> bool:
    hits, below, next_hits = 0, -np.inf, 0
    for i in range(len(y)):
        value = -np.inf if marks[i] & MISSING else sign * y[i]
        hits += value == top
        if below <= value < top:
            below, next_hits = value, 1 + next_hits * (value == below)
    if hits <= PILE_UP * (next_hits + 1) or (top == 0 and next_hits >= FEW_COUNTS):
        return False
    levels, count = local(FEWEST_LEVELS, np.float64), 0
    for i in range(len(y)):
        seen = marks[i] & MISSING > 0
        for k in range(count):
            seen |= levels[k] == y[i]
        if not seen:
            levels[count], count = y[i], count + 1
            if count == FEWEST_LEVELS:
                return True
    return False
