"""Isolated spikes: one or two samples far from neighbours that agree with each other."""

from functools import cache

import numpy as np

from measdenoise.arraytypes import Doubles, Indices
from measdenoise.engine.layout import Layout, spread
from measdenoise.engine.noise.model import SLOT
from measdenoise.engine.noise.roughness import USUAL_REACH, Roughness

REACH = USUAL_REACH + 5 * SLOT
THRESHOLD = 6.5  # standard deviations of the second difference; Gaussian noise never gets there
SUSPECT = 4.2  # a second difference must be this large for its sample to be examined
SMALLEST = 5  # noise levels
WIDTHS = (1, 2)
NEIGHBOURS = 6
USUAL_GAIN = 1.23  # on the noise, of a sample's distance from its six neighbours' parabola
AGREEMENT, SHARE_LEFT = 2.7, 0.08  # without the spike, curvature is within this many deviations, or this share of it


def find_spikes(y: Doubles, rough: Roughness, layout: Layout) -> Indices:
    """The flat positions of spikes."""
    scale = np.sqrt(np.maximum(rough.usual, rough.lower / 2)).ravel()
    limit = np.where(scale > 0, SUSPECT * scale, np.inf)
    suspects = (SLOT * np.flatnonzero(rough.largest.ravel() > limit)[:, None] + np.arange(SLOT)).ravel()
    suspects = suspects[layout.holds(suspects - 1, suspects + 2)]
    suspects = suspects[np.abs(y[suspects - 1] - 2 * y[suspects] + y[suspects + 1]) > limit[suspects // SLOT]]
    if not len(suspects):
        return suspects
    # A segment's first and last samples show only in their neighbours' curvature.
    suspects = np.unique([suspects - 1, suspects, suspects + 1])
    segment = layout.segment_of(suspects)
    spikes = [suspects[:0]]
    for width in WIDTHS:
        room = layout.end[segment] - layout.begin[segment] >= width + NEIGHBOURS
        before = np.minimum(
            np.maximum(suspects + width + NEIGHBOURS - layout.end[segment], NEIGHBOURS // 2),
            suspects - layout.begin[segment],
        )
        for count in np.unique(before[room & (before <= NEIGHBOURS)]).tolist():
            first = suspects[room & (before == count)]
            values = y[first[:, None] + np.arange(-count, width + NEIGHBOURS - count)] - y[first, None]
            misses, gains = _misses(width, count)
            miss = np.abs(values @ misses)
            deviation = scale[first // SLOT] / 2  # a lone spike enters the second difference twice over
            height = (miss[..., count : count + width] / gains).min(-1)
            alone = np.delete(miss, np.s_[count : count + width], -1).max(-1) < np.maximum(
                AGREEMENT * deviation, SHARE_LEFT * height
            )
            found = first[((height > THRESHOLD * deviation) & alone).any(0)]
            spikes.append(spread(found, np.full(len(found), width)))
    return np.unique(np.concatenate(spikes))


@cache
def _misses(width: int, before: int) -> tuple[Doubles, Doubles]:
    """Matrices from a spike and its neighbours to their distances from the neighbours' parabola.

    All but the first leave out one further neighbour, which may be a spike too. Also returns how much noisier the
    spike's distance is for each than for a spike amid all its neighbours.
    """
    x = np.arange(width + NEIGHBOURS) - before
    neighbours, powers, matrices = (x < 0) | (x >= width), np.vander(x, 3), []
    for left_out in (x != x, *(x == each for each in x[(x < -1) | (x > width)])):
        used = neighbours & ~left_out
        matrices.append((np.eye(len(x)) - powers @ np.linalg.pinv(powers * used[:, None])).T * ~left_out)
    misses = np.array(matrices)
    gains = np.linalg.norm(misses[..., ~neighbours], axis=1, keepdims=True) / USUAL_GAIN
    return misses, np.maximum(gains, 1) * np.where(np.arange(len(misses)), 1.5, 1)[:, None, None]
