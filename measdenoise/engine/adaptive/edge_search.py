"""A quick search for places that may hold a step or a corner, so that few need the full test."""

from functools import lru_cache

import numpy as np

from measdenoise.arraytypes import Doubles, Indices
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import SLOT, Noise, band_response

# Filters on sums of `stride` samples. Both are blind to a straight line.
STEP = np.repeat([1.0, -3, 3, -1], 2)
CORNER = np.repeat([1.0, -1, -1, 1], 4)
THRESHOLD = 3.7  # standard deviations; low, since the full test follows
# An edge stands out from the response on at least one side by this factor. An oscillation's peaks reach only π/2.
ISOLATION = 2.7
NEAREST, FARTHEST = 5, 16  # strides that make up a side

_SIDE = np.arange(NEAREST, FARTHEST + 1)[:, None]
_NEIGHBOURS = np.array([1, 2])[:, None]


def search(sums: Doubles, stride: int, layout: Layout, noise: Noise) -> Indices:
    """Flat positions of suspects. `sums` holds the sum of each `stride` samples."""
    suspects = []
    for kind, taps in enumerate((STEP, CORNER)):
        half = len(taps) // 2
        size = np.zeros(len(sums) + 2 * FARTHEST)  # entry FARTHEST + i is the response before stride i
        response = size[FARTHEST + half : len(size) - FARTHEST - half + 1]
        if len(sums) < len(taps):
            continue
        np.abs(np.correlate(sums, taps), out=response)
        ends = np.concatenate([layout.begin, layout.end]) // stride
        size[FARTHEST + ends + np.arange(1 - half, half + 1)[:, None]] = 0
        slots = np.arange(0, layout.size, SLOT)
        limit = THRESHOLD * np.sqrt(
            noise.over(slots, 0) * noise.seen_through(_response(kind, stride))[noise.cell_of(slots), 0]
        )
        at = FARTHEST + np.flatnonzero(size[FARTHEST:-FARTHEST].reshape(len(slots), -1) > limit[:, None])
        at = at[(size[at] > size[at - _NEIGHBOURS].max(0)) & (size[at] >= size[at + _NEIGHBOURS].max(0))]
        position = (at - FARTHEST) * stride
        segment = layout.segment_of(position)
        low, high = (FARTHEST + bound[segment] // stride for bound in (layout.begin, layout.end))
        before, after = (
            np.where((side > low) & (side < high), size[side], 0).mean(0) for side in (at - _SIDE, at + _SIDE)
        )
        suspects.append(position[size[at] > ISOLATION * np.minimum(before, after)])
    return np.unique(np.concatenate([np.empty(0, np.intp), *suspects]))


@lru_cache(16)
def _response(kind: int, stride: int) -> Doubles:
    return band_response(np.repeat((STEP, CORNER)[kind], stride)[:, None])
