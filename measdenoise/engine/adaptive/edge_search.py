"""A quick search for places that may hold a step or a corner, so that few need the full test."""

from functools import lru_cache

import numpy as np

from measdenoise.arraytypes import Doubles, Indices, Mask
from measdenoise.engine.compiled import compiled
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import SLOT, Noise, band_response

# Filters on sums of `stride` samples. Both are blind to a straight line.
STEP = np.repeat([1.0, -3, 3, -1], 2)
CORNER = np.repeat([1.0, -1, -1, 1], 4)
THRESHOLD = 3.7  # standard deviations; low, since the full test follows
# An edge stands out from the response on at least one side by this factor. An oscillation's peaks reach only π/2.
ISOLATION = 3.2
NEAREST, FARTHEST = 5, 16  # strides that make up a side


def search(sums: Doubles, stride: int, layout: Layout, noise: Noise) -> Indices:
    """Flat positions of suspects. `sums` holds the sum of each `stride` samples."""
    colours = noise.seen_through(_response(stride))
    return (
        np.flatnonzero(
            _suspects(sums, stride, layout.begin, layout.end, noise.variance.ravel(), noise.cell_of_slot, colours)
        )
        * stride
    )


@compiled
def _suspects(
    sums: Doubles, stride: int, begin: Indices, end: Indices, variance: Doubles, cells: Indices, colours: Doubles
) -> Mask:
    suspects, per_slot = np.zeros(len(sums), np.bool_), SLOT // stride
    for segment in range(len(begin)):
        low, high = -(-begin[segment] // stride), end[segment] // stride
        for kind in range(2):
            size = _responses(
                sums[low:high], CORNER if kind else STEP
            )  # entry FARTHEST + i is the response before stride low + i
            for slot in range(low // per_slot, -(-high // per_slot)):
                limit = THRESHOLD * np.sqrt(variance[slot] * colours[cells[slot], kind])
                for at in range(
                    FARTHEST + max(slot * per_slot - low, 0), FARTHEST + min((slot + 1) * per_slot, high) - low
                ):
                    peak = size[np.uintp(at)]
                    if (
                        peak > limit
                        and peak > max(size[at - 1], size[at - 2])
                        and peak >= max(size[at + 1], size[at + 2])
                    ):
                        before = after = 0.0
                        for lag in range(NEAREST, FARTHEST + 1):
                            before, after = before + size[at - lag], after + size[at + lag]
                        suspects[low + at - FARTHEST] |= peak * (FARTHEST + 1 - NEAREST) > ISOLATION * min(
                            before, after
                        )
    return suspects


@compiled
def _responses(sums: Doubles, taps: Doubles) -> Doubles:
    """Zero where the filter does not fit, and for `FARTHEST` entries beyond each end."""
    size = np.zeros(len(sums) + 2 * FARTHEST)
    responses = size[FARTHEST + len(taps) // 2 :][: max(len(sums) - len(taps) + 1, 0)]
    for tap in range(0, len(taps), 4):
        (a, b, c, d), shifted = taps[tap : tap + 4], sums[tap:]
        for i in range(len(responses)):
            responses[i] += a * shifted[i] + b * shifted[i + 1] + c * shifted[i + 2] + d * shifted[i + 3]
    for i in range(len(responses)):
        responses[i] = abs(responses[i])
    return size


@lru_cache(8)
def _response(stride: int) -> Doubles:
    return np.hstack([band_response(np.repeat(taps, stride)[:, None]) for taps in (STEP, CORNER)])
