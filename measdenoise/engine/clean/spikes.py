"""Isolated spikes: one or two samples far from neighbours that agree with each other."""

from functools import cache

import numpy as np

from measdenoise.data.arraytypes import Doubles, Indices, Marks
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.blocks.marks import MISSING, OUTLIER
from measdenoise.engine.clean.roughness import USUAL_REACH, USUAL_STEP, Slots
from measdenoise.engine.simd.compiled import compiled_in_place, inner
from measdenoise.engine.simd.ranks import running_median
from measdenoise.engine.simd.workspace import working

REACH = (USUAL_REACH + USUAL_STEP + 1) * SLOT
THRESHOLD = 6.5  # standard deviations of the second difference; Gaussian noise never gets there
SUSPECT = 4.2  # a second difference must be this large for its sample to be examined
SMALLEST = 5  # noise levels
WIDEST, NEIGHBOURS = 2, 6  # samples in a spike, and around it
USUAL_GAIN = 1.23  # on the noise, of a sample's distance from its six neighbours' parabola
WITHOUT_A_NEIGHBOUR = 1.5  # a spike must be so many times higher if a neighbour is left out to find it
AGREEMENT, SHARE_LEFT = 2.7, 0.08  # without the spike, curvature is within this many deviations, or this share of it
# A narrow line has shoulders, and a spike has none. They count from this many deviations, and this share of its height.
SHOULDERS, SHOULDER_SHARES = 1.1, (0.25, 0.09)  # for one sample, and for two


def mark_outliers(y: Doubles, marks: Marks, slots: Slots, layout: Layout) -> Indices:
    """Mark the samples that may be spikes as `OUTLIER`, and return their ascending flat positions."""
    scale = np.maximum(running_median(slots.roughness, USUAL_REACH, USUAL_STEP), slots.lower / np.sqrt(2)).ravel()
    found = working("outliers", len(y), np.intp)
    count = _mark(y, marks, scale, slots.largest.ravel(), layout.begin, layout.end, *_misses(), found)
    return np.sort(found[:count])


@compiled_in_place
def _mark(
    y: Doubles, marks: Marks, scale: Doubles, largest: Doubles, begin: Indices, end: Indices, misses: Doubles,
    gains: Doubles, found: Indices,
) -> int:  # fmt: skip
    count = 0
    for segment in range(len(begin)):
        low, high = begin[segment], end[segment]
        for slot in range(low // SLOT, -(-high // SLOT)):
            if not 0 < SUSPECT * scale[slot] < largest[slot]:
                continue
            for suspect in range(max(slot * SLOT, low + 1), min((slot + 1) * SLOT, high - 1)):
                if abs(y[suspect - 1] - 2 * y[suspect] + y[suspect + 1]) <= SUSPECT * scale[slot]:
                    continue
                # A segment's first and last samples show only in their neighbours' curvature.
                for first in range(suspect - 1, suspect + 2):
                    deviation = scale[first // SLOT] / 2  # a lone spike enters the second difference twice over
                    for width in range(1, min(WIDEST, high - low - NEIGHBOURS, high - first) + 1):
                        before = min(max(first + width + NEIGHBOURS - high, NEIGHBOURS // 2), first - low)
                        around = y[first - before : first - before + width + NEIGHBOURS]
                        if _stands_out(around, before, misses[width - 1, before], gains[width - 1, before], deviation):
                            for i in range(first, first + width):
                                if not marks[i] & (OUTLIER | MISSING):
                                    marks[i] |= OUTLIER
                                    found[count], count = i, count + 1
    return count


@inner
def _stands_out(around: Doubles, before: int, misses: Doubles, gains: Doubles, deviation: float) -> bool:
    """Whether the samples from `before` on lie far from a parabola on which all the others `around` them lie."""
    for variant in range(len(misses)):
        height, worst = np.inf, 0.0
        for j in range(len(around)):
            miss = 0.0
            for i in range(len(around)):
                miss += (around[i] - around[before]) * misses[variant, j, i]
            if before <= j < before + len(around) - NEIGHBOURS:
                height = min(height, abs(miss) / gains[variant, j])
            else:
                worst = max(worst, abs(miss))
        if height > THRESHOLD * deviation and worst < max(AGREEMENT * deviation, SHARE_LEFT * height):
            return not _has_shoulders(around, before, deviation)
    return False


@inner
def _has_shoulders(around: Doubles, before: int, deviation: float) -> bool:
    if before != NEIGHBOURS // 2:
        return False
    far, near = (around[0] + around[-1]) / 2, (around[1] + around[-2]) / 2
    if abs(far - near) > 2 * AGREEMENT * deviation:  # another spike lies among them
        return False
    base = (far + near) / 2
    height, shoulders = (around[before] + around[-1 - before]) / 2 - base, (around[2] + around[-3]) / 2 - base
    share = SHOULDER_SHARES[len(around) - NEIGHBOURS - 1]
    return shoulders * np.sign(height) > max(SHOULDERS * deviation, share * abs(height))


@cache
def _misses() -> tuple[Doubles, Doubles]:
    """For each width, and count of neighbours before the spike: matrices to distances from the neighbours' parabola.

    All but the first leave out one further neighbour, which may be a spike too. Also returns how much noisier each
    distance is than that of a spike amid all its neighbours.
    """
    size = WIDEST + NEIGHBOURS
    misses = np.zeros((WIDEST, NEIGHBOURS + 1, NEIGHBOURS, size, size))
    for width, before in np.ndindex(misses.shape[:2]):
        x = np.arange(width + 1 + NEIGHBOURS) - before
        kept = x != np.append(np.nan, x[(x < -1) | (x > width + 1)])[:, None]
        powers, used = np.vander(x, 3), kept & ((x < 0) | (x > width))
        matrices = (np.eye(len(x)) - powers @ np.linalg.pinv(powers * used[..., None])) * kept[..., None]
        misses[width, before, : len(kept), : len(x), : len(x)] = matrices
    gains = np.maximum(np.linalg.norm(misses, axis=-1) / USUAL_GAIN, 1)
    gains[:, :, 1:] *= WITHOUT_A_NEIGHBOUR
    return misses, gains
