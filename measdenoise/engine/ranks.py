"""Medians and other ranks, for sixteen sets of numbers at a time."""

from functools import cache

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.compiled import compiled, inner
from measdenoise.engine.lanes import LANES, like, load, local, local_rows, store, where

WIDEST = 32
_PHASE = WIDEST + LANES  # room for every `step`th entry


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
    block, phases = local_rows(WIDEST, LANES, series), local_rows(WIDEST, _PHASE, series)
    counts, width, count = local(LANES, series), 2 * reach + step, like(series, 0)
    for phase in range(step):
        for k in range(LANES + (width - 1 - phase) // step):
            at = np.uintp(first - reach + phase + k * step)
            phases[phase * _PHASE + k] = series[at] if at < np.uintp(len(series)) else np.nan
    row = 0
    for phase in range(step):
        for k in range((width - 1 - phase) // step + 1):
            values = load(phases, phase * _PHASE + k)
            store(block, row * LANES, min(values, np.inf))
            row, count = row + 1, count + where(values == values, 1, 0)
    store(counts, 0, count)
    sort_down(block, network)
    for lane in range(LANES):
        known = int(counts[lane])
        below, above = np.uintp((known - 1) // 2 * LANES + lane), np.uintp(known // 2 * LANES + lane)
        found[lane] = (block[below] + block[above]) / 2 if known else np.nan


def running_median(series: Doubles, reach: int, step: int) -> Doubles:
    """`medians` for every entry of some rows."""
    return _running_median(series, reach, step, sorting_network(2 * reach + step))


@compiled
def _running_median(series: Doubles, reach: int, step: int, network: Indices) -> Doubles:
    result, found = np.empty_like(series), local(LANES, np.float64)
    for row in range(len(series)):
        for first in range(0, series.shape[1], LANES * step):
            medians(series[row], first, reach, step, network, found)
            for lane in range(LANES):
                for i in range(first + lane * step, min(first + (lane + 1) * step, series.shape[1])):
                    result[row, i] = found[lane]
    return result
