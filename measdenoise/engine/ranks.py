"""Medians and other ranks, for sixteen sets of numbers at a time."""

from functools import cache

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.compiled import compiled, inner
from measdenoise.engine.lanes import LANES, load, local, local_rows, store

WIDEST = 32


@cache
def sorting_network(count: int) -> Indices:
    """The exchanges of Batcher's odd-even merge sort, as positions of lanes."""
    merges = [(1 << p, 1 << p >> k) for p in range((count - 1).bit_length()) for k in range(p + 1)]
    pairs = [
        (i, i + gap)
        for run, gap in merges
        for first in range(gap % run, count - gap, 2 * gap)
        for i in range(first, min(first + gap, count - gap))
        if i // (2 * run) == (i + gap) // (2 * run)
    ]
    return np.array(pairs) * LANES


@inner
def sort_down(block: Floats, network: Indices) -> None:
    """Sort each column of a block that is `LANES` wide and holds no NaN."""
    for k in range(len(network)):
        i, j = network[k, 0], network[k, 1]
        a, b = load(block, i), load(block, j)
        store(block, i, min(a, b))
        store(block, j, max(a, b))


@inner
def medians(series: Doubles, first: int, reach: int, step: int, network: Indices, found: Doubles) -> None:
    """For `LANES` groups of `step` entries from `first` on, the median of each with `reach` more on either side.

    NaN is skipped. `network` sorts that many.
    """
    block, width = local_rows(WIDEST, LANES, np.float64), 2 * reach + step
    counts = local(LANES, np.intp)
    for lane in range(LANES):
        count = 0
        for k in range(width):
            at = np.uintp(first + lane * step - reach + k)
            value = series[at] if at < np.uintp(len(series)) else np.nan
            block[k * LANES + lane], count = value if value == value else np.inf, count + (value == value)
        counts[lane] = count
    sort_down(block, network)
    for lane in range(LANES):
        below, above = (counts[lane] - 1) // 2 * LANES + lane, counts[lane] // 2 * LANES + lane
        found[lane] = (block[below] + block[above]) / 2 if counts[lane] else np.nan


def running_median(series: Doubles, reach: int, step: int) -> Doubles:
    """`medians` for every entry of some rows."""
    return _running_median(series, reach, step, sorting_network(2 * reach + step))


@compiled
def _running_median(series: Doubles, reach: int, step: int, network: Indices) -> Doubles:
    result, found = np.empty_like(series), local(LANES, np.float64)
    for row in range(len(series)):
        for first in range(0, series.shape[1], LANES * step):
            medians(series[row], first, reach, step, network, found)
            for i in range(min(LANES * step, series.shape[1] - first)):
                result[row, first + i] = found[np.uint32(i) // np.uint32(step)]
    return result
