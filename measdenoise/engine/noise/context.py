"""Statistics over a fixed neighbourhood, which skip NaN. The last axis is time."""

import numpy as np

from measdenoise.arraytypes import Floats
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
    width = ordered.shape[-1]
    rows = ordered.reshape(-1, width)
    count = np.full(len(rows), width)
    short = np.flatnonzero(np.isnan(rows[:, -1]))
    count[short] = np.isnan(rows[short]).argmax(1)
    position = np.maximum(count - 1, 0) * share
    start = np.arange(len(rows)) * width
    below, above = (rows.ravel()[start + rounded(position).astype(np.intp)] for rounded in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (position % 1), ordered.dtype).reshape(ordered.shape[:-1])


def running_median(series: Floats, reach: int) -> Floats:
    return quantile(np.sort(neighbourhoods(series, reach, reach + 1).copy()), 0.5)


def per_slot(cells: Floats, samples: int, count: int) -> Floats:
    """Repeat values per cell (rows × cells × …) for `count` entries, one every `samples` samples."""
    return cells[:, np.arange(count) * samples // CELL]
