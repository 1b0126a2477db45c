"""Centring and scaling the user's data, and ordering the samples so that the first n are always a fair subset."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from measdenoise.data.arraytypes import Floats, Indices
from measdenoise.networks.samples import Samples, merge_repeats

# To find the thinly sampled regions, the first few input columns are cut into a grid of about this many cells.
CELLS = 1024
MOST_CELL_COLUMNS = 10


@dataclass(frozen=True)
class Scaling:
    """The network sees x − origin and fits (y − level)/scale."""

    origin: Floats
    level: Floats
    scale: Floats


def spread(columns: Floats) -> Floats:
    """Return each column's standard deviation, free of overflow. It is 0 where values differ only by rounding."""
    reach = np.ptp(columns, axis=0)
    varies = reach > 4 * np.finfo(float).eps * np.abs(columns).max(0)
    return np.where(varies, reach * (columns / np.where(varies, reach, np.inf)).std(0), 0)


def prepare(
    inputs: Floats, targets: Floats, weights: Floats, random: np.random.RandomState
) -> tuple[Samples, Scaling, Floats]:
    """Return the samples, their scaling, and the spread of each input column. The readings' weights average 1."""
    if not weights.all():
        inputs, targets, weights = inputs[weights > 0], targets[weights > 0], weights[weights > 0]
    low, reach = targets.min(0), np.ptp(targets, axis=0)
    reach = np.where(reach > 0, reach, 1)
    merged = merge_repeats(inputs, (targets - low) / reach, weights)
    mean, unit = merged.mean, merged.weights.sum() / merged.count
    variance = (merged.weights @ (merged.targets - mean) ** 2 + merged.scatter.sum(0)) / merged.weights.sum()
    deviation = np.sqrt(np.where(variance > 0, variance, 1))
    origin, spreads = np.median(merged.inputs, axis=0), spread(merged.inputs)
    samples = replace(
        merged,
        inputs=merged.inputs - origin,
        targets=(merged.targets - mean) / deviation,
        weights=merged.weights / unit,
        scatter=merged.scatter / (unit * deviation**2),
    )
    scaling = Scaling(origin, low + reach * mean, reach * deviation)
    return samples[_covering_order(samples.inputs[:, spreads > 0], random)], scaling, spreads


def _covering_order(inputs: Floats, random: np.random.RandomState) -> Indices:
    """Shuffle the samples in favour of thin regions, so that a long dwell at one set point cannot crowd out a sweep."""
    inputs = inputs[:, :MOST_CELL_COLUMNS]
    bins = int(CELLS ** (1 / max(inputs.shape[1], 1)) + 0.5)
    cells = np.zeros(len(inputs), np.intp)
    for column in inputs.T:
        cells = cells * bins + np.minimum((column - column.min()) / np.ptp(column) * bins, bins - 1).astype(np.intp)
    return np.argsort(random.random_sample(len(inputs)) * np.bincount(cells)[cells])
