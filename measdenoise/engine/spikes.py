"""Isolated spikes: one or two samples far from neighbours that agree with each other."""

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.layout import Layout, spread
from measdenoise.engine.noise.context import running_median
from measdenoise.engine.noise.model import SLOT

SCALE_REACH = 8  # slots
REACH = (SCALE_REACH + 2) * SLOT
THRESHOLD = 6.5  # standard deviations of the second difference; Gaussian noise never gets there
WIDTHS = (1, 2)
AGREEMENT, SHARE_LEFT = 4, 0.08  # without the spike, curvature is within this many deviations, or this share of it


def find_spikes(y: Doubles, curvature: Floats, rough: Doubles, layout: Layout) -> Indices:
    """`curvature` holds the second differences of `y`, and `rough` their variance in each slot."""
    spikes = []
    scale = np.sqrt(np.fmax(running_median(rough, SCALE_REACH), rough / 2)).ravel()
    limit = np.where(scale > 0, THRESHOLD / max(WIDTHS) * scale, np.inf)
    suspects = np.flatnonzero(np.abs(curvature).reshape(-1, SLOT) > limit[:, None])
    for width in WIDTHS:
        first = suspects[layout.holds(suspects - 3, suspects + width + 3)]
        x = np.arange(-3, width + 3)
        inside = (x >= 0) & (x < width)
        values = y[first[:, None] + x] - y[first - 1, None]
        # The neighbours' own parabola: a spike stands off it, and they do not.
        powers = np.vander(x, 3)
        miss = values - values[:, ~inside] @ (powers @ np.linalg.pinv(powers[~inside])).T
        height = np.abs(miss[:, inside]).min(1)
        deviation = scale[first // SLOT] / 2  # a lone spike enters the second difference twice over
        alone = np.abs(miss[:, ~inside]).max(1) < np.maximum(AGREEMENT * deviation / 1.5, SHARE_LEFT * height)
        found = first[(height > THRESHOLD * deviation) & alone]
        spikes.append(spread(found, np.full(len(found), width)))
    return np.unique(np.concatenate(spikes))
