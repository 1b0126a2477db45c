"""Whether to believe uneven timestamps. Software stamps jitter while the samples themselves are even."""

import math

import numpy as np

from measdenoise.data.arraytypes import Doubles, Marks
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.blocks.marks import MISSING
from measdenoise.engine.blocks.soft import TINY, ramp
from measdenoise.engine.clean.roughness import GAIN
from measdenoise.engine.clean.timing.clock import LARGEST_SHIFT
from measdenoise.engine.simd.compiled import compiled_in_place, inlined
from measdenoise.engine.simd.lanes import LANE_NUMBERS, LANES, Lanes, like, load, store, total, where
from measdenoise.engine.simd.workspace import working

REACH = 128
# How much rougher the signal may be at its timestamps than evenly spaced, before the timestamps are blamed.
CHANCE_ROUGHNESS, CLEAR_ROUGHNESS = 1.1, 1.2
# The nearest neighbours show jitter on a fast signal, and further ones show packets on a slow one.
NEIGHBOURS = ((1, 1), (4, LARGEST_SHIFT))
SHORTEST_SPAN = 1e-3  # grid steps between two neighbours, below which they give no line
TIED = 0.05  # of the usual time between them
TIE_PENALTY = 2.0  # a coarse clock is far more common than true repeats, so in doubt such samples are taken as even

_SLOTS = REACH // SLOT - 1
# Trust passes from slot to slot along a straight line.
_FROM_BEFORE = np.maximum(SLOT // 2 - 1 - np.arange(SLOT), 0) / (SLOT - 1)
_FROM_AFTER = _FROM_BEFORE[::-1].copy()


def trusted_shifts(y: Doubles, shifts: Doubles, marks: Marks, layout: Layout) -> Doubles | None:
    """Each row's shifts, without those where the samples are plainly even. None if that leaves none."""
    known, trusted = working("known shifts", layout.size, np.float32), working("shifts", layout.size)
    misses, trust = np.zeros((layout.size // SLOT, 2 * len(NEIGHBOURS))), np.empty(layout.size // SLOT)
    _measure(y, shifts, marks, layout, known, misses)
    return trusted if _trust(misses, shifts, layout, trust, trusted) else None


@compiled_in_place
def _measure(y: Doubles, shifts: Doubles, marks: Marks, layout: Layout, known: Doubles, misses: Doubles) -> None:
    """Each slot's distances from the line through each pair of neighbours: at their timestamps, and evenly spaced."""
    for row in range(0, len(y), layout.length):
        own, own_marks = known[row:], marks[row:]
        for i in range(layout.length):
            own[i] = np.nan if own_marks[i] & MISSING else shifts[i]
    for k in range(len(layout.begin)):
        for pair, (before, after) in enumerate(NEIGHBOURS):
            first, last, even = layout.begin[k] + before, layout.end[k] - after, before / (before + after)
            for slot in range(first // SLOT, -(-last // SLOT)):
                timed = plain = like(known, 0)
                for at in range(slot * SLOT, (slot + 1) * SLOT, LANES):
                    early = load(known, at - before)
                    span, lead = load(known, at + after) - early + (before + after), load(known, at) - early + before
                    share = min(max(where(span > SHORTEST_SPAN, lead / span, even), 0), 1)
                    rise = like(known, (load(y, at) - load(y, at - before)) * GAIN)
                    whole = like(known, (load(y, at + after) - load(y, at - before)) * GAIN)
                    room = min(load(LANE_NUMBERS, 0) + (at - first), (last - 1 - at) - load(LANE_NUMBERS, 0))
                    usable = where(abs(span + lead) < np.inf, room, -1) > -0.5
                    # Samples that share one time would differ by noise alone.
                    tied = span < TIED * (before + after)
                    miss = where(tied, abs(whole) * (TIE_PENALTY * math.sqrt(0.5)), _miss(rise, whole, share))
                    timed += where(usable, miss, 0)
                    plain += where(usable, _miss(rise, whole, like(known, even)), 0)
                misses[slot, 2 * pair] += total(timed)
                misses[slot, 2 * pair + 1] += total(plain)


@inlined
def _miss(rise: Lanes, whole: Lanes, share: Lanes) -> Lanes:
    """A sample's distance from the line through its neighbours, scaled so that noise gives the same at any `share`."""
    return abs(rise - share * whole) / math.sqrt(1 + share * share + (1 - share) * (1 - share))


@compiled_in_place
def _trust(misses: Doubles, shifts: Doubles, layout: Layout, trust: Doubles, trusted: Doubles) -> bool:
    """Fill in each slot's `trust` and the shifts as far as they are `trusted`. Returns whether any is left."""
    slots, moved = layout.length // SLOT, 0.0
    for row in range(0, len(trust), slots):
        for slot in range(row, row + slots):
            ratio = 0.0
            for pair in range(len(NEIGHBOURS)):
                timed, plain = 0.0, TINY
                for near in range(max(slot - _SLOTS, row), min(slot + _SLOTS + 1, row + slots)):
                    timed, plain = timed + misses[near, 2 * pair], plain + misses[near, 2 * pair + 1]
                ratio = max(ratio, timed / plain)
            trust[slot] = ramp(ratio, CLEAR_ROUGHNESS, CHANCE_ROUGHNESS)
        for slot in range(row, row + slots):
            before, after = trust[max(slot - 1, row)] - trust[slot], trust[min(slot + 1, row + slots - 1)] - trust[slot]
            for i in range(0, SLOT, LANES):
                own = trust[slot] + before * load(_FROM_BEFORE, i) + after * load(_FROM_AFTER, i)
                own *= load(shifts, (slot - row) * SLOT + i)
                store(trusted, slot * SLOT + i, own)
                moved += total(abs(own))
    for k in range(len(layout.begin) + 1):
        for i in range(layout.end[k - 1] if k else 0, layout.begin[k] if k < len(layout.begin) else len(trusted)):
            trusted[i] = 0
    return moved > 0
