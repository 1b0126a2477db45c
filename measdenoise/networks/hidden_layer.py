"""The hidden layer of a network for inputs of any dimension."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from measdenoise.data.arraytypes import Floats
from measdenoise.data.settings import Kernel
from measdenoise.rbf.kernels import radial

# A Gaussian is 1e-44 here. Beyond it products turn subnormal, which makes BLAS many times slower.
GAUSSIAN_REACH = 200.0
CACHED_VALUES = 2**16  # a block of this many activations stays in the processor's cache
BLOCK_VALUES = 2**21  # a block of this many bounds the memory that a prediction takes


@dataclass(frozen=True)
class HiddenUnits:
    """Radial units, of which unit j gives φ(|metric·(x − centres[j])|). `metric` is the norm's C over the width."""

    kernel: Kernel
    metric: Floats
    centres: Floats

    def __len__(self) -> int:
        return len(self.centres)

    def at(self, centres: Floats) -> HiddenUnits:
        """Return units of the same shape at other centres."""
        return replace(self, centres=centres)

    def widened(self, factor: float) -> HiddenUnits:
        return replace(self, metric=self.metric / factor)

    def activations(self, inputs: Floats) -> Floats:
        """Return the design matrix G (inputs × units)."""
        points, centres = inputs @ self.metric.T, self.centres @ self.metric.T
        values = np.empty((len(points), len(centres)))
        for rows in row_blocks(len(points), len(centres), CACHED_VALUES):
            squared = cdist(points[rows], centres, "sqeuclidean")
            if self.kernel == "gaussian":
                np.minimum(squared, GAUSSIAN_REACH, out=squared)
            values[rows] = radial(self.kernel, squared)
        return values

    def gram(self) -> Floats:
        """Return G₀, the activations at the centres themselves (units × units)."""
        return self.activations(self.centres)


def row_blocks(rows: int, columns: int, values: int = BLOCK_VALUES) -> Iterator[slice]:
    """Cut a matrix into runs of rows that hold about `values` numbers each."""
    step = max(1, values // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))
