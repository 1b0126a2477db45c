"""A quick search for places that may hold a step or a corner, so that few need the full test."""

import math
from functools import lru_cache

import numpy as np

from measdenoise.data.arraytypes import Doubles, Indices
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.noise.model import Noise, band_response
from measdenoise.engine.simd.compiled import compiled_in_place, inner
from measdenoise.engine.simd.lanes import LANES, evens, highest, like, load, odds, store
from measdenoise.engine.simd.products import table
from measdenoise.engine.simd.workspace import working

# Filters on sums of `stride` samples, for a step and a corner. Both are blind to a straight line.
STEP = np.repeat([1.0, -3, 3, -1], 2)
CORNER = np.repeat([1.0, -1, -1, 1], 4)
THRESHOLD = 3.7  # standard deviations; low, since the full test follows
# An edge stands out from the response on at least one side by this factor. An oscillation's peaks reach only π/2.
ISOLATION = 3.2
NEAREST, FARTHEST = 5, 16  # strides that make up a side
REACH = FARTHEST + len(CORNER) // 2 + 1  # strides


def search(y: Doubles, layout: Layout, noise: Noise, strides: list[int]) -> list[Indices]:
    """For each of some rising powers of two, the flat positions of suspects among the wanted samples."""
    sums, sizes = working("sums", layout.size // 2), working("responses", (2, layout.length // 2 + 4 * FARTHEST))
    found, suspects, summed = working("suspects", layout.size // 2, np.intp), [], 1
    for stride in strides:
        while summed < stride:
            _halve(sums if summed > 1 else y, summed, layout.widened(REACH * strides[-1]), sums)
            summed *= 2
        colours = noise.seen_through(_response(stride))
        suspects.append(found[: _suspects(sums, stride, layout, noise.variance, colours, sizes, found)] * stride)
    return suspects


@compiled_in_place
def _halve(series: Doubles, summed: int, layout: Layout, sums: Doubles) -> None:
    """From sums of `summed` samples to sums of twice as many, for the wanted ones. It may work in place."""
    for row in range(layout.rows):
        first, last = (
            (row * layout.length + layout.first) // (2 * summed),
            (row * layout.length + layout.last) // (2 * summed),
        )
        whole = last - (last - first) % LANES
        for i in range(first, whole, LANES):
            a, b = load(series, 2 * i), load(series, 2 * i + LANES)
            store(sums, i, evens(a, b) + odds(a, b))
        for i in range(whole, last):
            sums[i] = series[2 * i] + series[2 * i + 1]


@compiled_in_place
def _suspects(
    sums: Doubles, stride: int, layout: Layout, variance: Doubles, colours: Doubles, sizes: Doubles, found: Indices
) -> int:
    count = 0
    for segment in range(len(layout.begin)):
        row = layout.begin[segment] // layout.length
        first, last = (row * layout.length + layout.first) // stride, (row * layout.length + layout.last) // stride
        low, high = (
            max(-(-layout.begin[segment] // stride), first - REACH),
            min(layout.end[segment] // stride, last + REACH),
        )
        if high <= low:
            continue
        _responses(sums[low:high], STEP, sizes[0])
        _responses(sums[low:high], CORNER, sizes[1])
        for start in range(max(low, first), min(high, last), LANES):
            stop, within = min(start + LANES, high, last), start * stride - row * layout.length
            least, near = np.inf, slice(within // SLOT, (within + (stop - 1 - start) * stride) // SLOT + 1)
            for slot in range(near.start, near.stop):
                least = min(least, variance[row, slot] * min(colours[row, 0], colours[row, 1]))
            if highest(
                max(load(sizes[0], FARTHEST + start - low), load(sizes[1], FARTHEST + start - low))
            ) <= THRESHOLD * math.sqrt(least):
                continue
            for i in range(start, stop):
                slot = (within + (i - start) * stride) // SLOT
                for kind in range(2):
                    at, limit = (
                        FARTHEST + i - low,
                        THRESHOLD**2 * variance[row, slot] * colours[row, kind],
                    )
                    if sizes[kind, at] * sizes[kind, at] > limit and _is_isolated_peak(sizes[kind, at - FARTHEST :]):
                        found[count], count = i, count + 1
                        break
    return count


@inner
def _is_isolated_peak(size: Doubles) -> bool:
    """Of entry `FARTHEST`."""
    peak, before, after = size[FARTHEST], 0.0, 0.0
    if peak <= max(size[FARTHEST - 1], size[FARTHEST - 2]) or peak < max(size[FARTHEST + 1], size[FARTHEST + 2]):
        return False
    for lag in range(NEAREST, FARTHEST + 1):
        before, after = before + size[FARTHEST - lag], after + size[FARTHEST + lag]
    return peak * (FARTHEST + 1 - NEAREST) > ISOLATION * min(before, after)


@inner
def _responses(sums: Doubles, taps: Doubles, size: Doubles) -> None:
    """Entry `FARTHEST` + i is the size of the response before stride i; 0 where the filter does not fit, and beyond."""
    first, count = FARTHEST + len(taps) // 2, max(len(sums) - len(taps) + 1, 0)
    for i in range(0, count, LANES):
        response = like(sums, 0)
        for tap in range(len(taps)):
            response += load(sums, i + tap) * taps[tap]
        store(size, first + i, abs(response))
    for i in range(first):
        size[i] = 0
    for i in range(first + count, len(sums) + 2 * FARTHEST + LANES):
        size[i] = 0


@lru_cache(8)
def _response(stride: int) -> Doubles:
    return table(np.hstack([band_response(np.repeat(taps, stride)[:, None]) for taps in (STEP, CORNER)]))
