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
AGREEMENT, SHARE_LEFT = 4, 0.08  # without the spike, curvature is within this many deviations, or this share of it


def find_spikes(y: Doubles, rough: Roughness, layout: Layout) -> Indices:
    """The flat positions of spikes."""
    scale = np.sqrt(np.fmax(rough.usual, rough.variance / 2)).ravel()
    limit = np.where(scale > 0, SUSPECT * scale, np.inf)
    suspects = (SLOT * np.flatnonzero(rough.largest.ravel() > limit)[:, None] + np.arange(SLOT)).ravel()
    suspects = suspects[layout.holds(suspects - 3, suspects + 4)]
    suspects = suspects[np.abs(y[suspects - 1] - 2 * y[suspects] + y[suspects + 1]) > limit[suspects // SLOT]]
    if not len(suspects):
        return suspects
    spikes = []
    for width in WIDTHS:
        first = suspects[layout.holds(suspects - 3, suspects + width + 3)]
        x = np.arange(-3, width + 3)
        inside = (x >= 0) & (x < width)
        values = y[first[:, None] + x] - y[first - 1, None]
        # The neighbours' own parabola: a spike stands off it, and they do not.
        miss = values - values[:, ~inside] @ _parabola(width)
        height = np.abs(miss[:, inside]).min(1)
        deviation = scale[first // SLOT] / 2  # a lone spike enters the second difference twice over
        alone = np.abs(miss[:, ~inside]).max(1) < np.maximum(AGREEMENT * deviation / 1.5, SHARE_LEFT * height)
        found = first[(height > THRESHOLD * deviation) & alone]
        spikes.append(spread(found, np.full(len(found), width)))
    return np.unique(np.concatenate(spikes))


@cache
def _parabola(width: int) -> Doubles:
    """From three neighbours on each side to their parabola, at them and between."""
    powers = np.vander(np.arange(-3, width + 3), 3)
    return (powers @ np.linalg.pinv(np.vstack([powers[:3], powers[-3:]]))).T
