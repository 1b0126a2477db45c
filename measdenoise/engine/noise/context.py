"""Statistics over a fixed neighbourhood, which skip NaN. The last axis is time."""

import numpy as np

from measdenoise.arraytypes import Floats
from measdenoise.engine.compiled import compiled
from measdenoise.engine.noise.model import CELL

# A cell's spectrum is learnt from the samples this far before and after the cell's start.
BEHIND = 6144
AHEAD = 3072


def neighbourhoods(series: Floats, behind: int, ahead: int, step: int = 1) -> Floats:
    """A view of series[i − behind : i + ahead] for every `step`th i, with NaN beyond the ends."""
    count = series.shape[-1]
    behind, ahead = min(behind, (count - 1) // step * step), min(ahead, count)
    padded = np.full((*series.shape[:-1], behind + count + ahead), np.nan, series.dtype)
    padded[..., behind : behind + count] = series
    shape = (*series.shape[:-1], -(-count // step), behind + ahead)
    return np.ndarray(
        shape, padded.dtype, padded, strides=(*padded.strides[:-1], step * padded.itemsize, padded.itemsize)
    )


def cell_contexts(series: Floats, samples: float) -> Floats:
    """Each cell's context, for a series with one entry every `samples` samples."""
    return neighbourhoods(series, int(BEHIND / samples), int(AHEAD / samples), int(CELL / samples))


def quantile(ordered: Floats, share: float) -> Floats:
    """The quantile of rows that are sorted, NaN last. NaN where a row holds nothing else."""
    return _quantiles(ordered.reshape(-1, ordered.shape[-1]), share).reshape(ordered.shape[:-1])


@compiled
def _quantiles(rows: Floats, share: float) -> Floats:
    found = np.empty(len(rows))
    for k in range(len(rows)):
        last = rows.shape[1] - 1
        while last and np.isnan(rows[k, last]):
            last -= 1
        below = int(last * share)
        found[k] = rows[k, below] + (rows[k, min(below + 1, last)] - rows[k, below]) * (last * share - below)
    return found


def running_median(series: Floats, reach: int, step: int) -> Floats:
    """The median of the `step` entries that share it and `reach` more on either side."""
    ordered = neighbourhoods(series, reach, reach + step, step).copy()
    ordered.sort()
    return np.repeat(quantile(ordered, 0.5), step, axis=-1)[..., : series.shape[-1]]


def per_slot(cells: Floats, samples: int, count: int) -> Floats:
    """Repeat values per cell (rows × cells × …) for `count` entries, one every `samples` samples."""
    return np.repeat(cells, min(CELL // samples, count), axis=1)[:, :count]
