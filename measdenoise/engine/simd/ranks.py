"""Quantiles of rows, and running medians sixteen at a time."""

import numpy as np

from measdenoise.data.arraytypes import Doubles
from measdenoise.engine.simd.compiled import compiled, inner
from measdenoise.engine.simd.lanes import LANES, like, load, local, local_rows, sort_down, store, where

WIDEST, _NARROW = 32, 16
_PHASE = WIDEST + LANES  # room for every `step`th entry


@inner
def medians(series: Doubles, first: int, reach: int, step: int, found: Doubles) -> None:
    """For `LANES` groups of `step` entries from `first` on, the median of each with `reach` more on either side.

    NaN is skipped. At most `WIDEST` entries make a median.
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
    for unused in range(row, WIDEST if width > _NARROW else _NARROW):
        store(block, unused * LANES, like(series, np.inf))
    if width > _NARROW:
        sort_down(block, WIDEST)
    else:
        sort_down(block, _NARROW)
    for lane in range(LANES):
        known = int(counts[lane])
        below, above = np.uintp((known - 1) // 2 * LANES + lane), np.uintp(known // 2 * LANES + lane)
        found[lane] = (block[below] + block[above]) / 2 if known else np.nan


@compiled
def running_median(series: Doubles, reach: int, step: int) -> Doubles:
    """The `medians` for every entry of some rows."""
    result, found = np.empty_like(series), local(LANES, np.float64)
    for row in range(len(series)):
        for first in range(0, series.shape[1], LANES * step):
            medians(series[row], first, reach, step, found)
            for lane in range(LANES):
                for i in range(first + lane * step, min(first + (lane + 1) * step, series.shape[1])):
                    result[row, i] = found[lane]
    return result


def row_quantile(rows: Doubles, share: float | Doubles) -> Doubles:
    """The quantile of each row (rows × 1), skipping NaN unless there is nothing else. `share` may vary by row."""
    ordered = np.sort(rows, 1)
    last = np.maximum((ordered == ordered).sum(1, keepdims=True) - 1, 0)
    below = (last * share).astype(np.intp)
    low, high = (np.take_along_axis(ordered, at, 1) for at in (below, np.minimum(below + 1, last)))
    return low + (high - low) * (last * share - below)
