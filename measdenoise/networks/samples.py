"""Training data with each distinct input once, and its design matrix in bounded memory."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dtpqrt
from scipy.sparse import csr_array

from measdenoise.data.arraytypes import Floats, Indices
from measdenoise.networks.hidden_layer import HiddenUnits, row_blocks

QR_ROWS = 1024  # the rows of the design matrix that are folded into its triangle at once
QR_PANEL = 32  # LAPACK's block size for that


@dataclass(frozen=True)
class Samples:
    """One row for each distinct input. Readings repeated there are merged without loss to a least-squares fit.

    Attributes:
        targets: The readings' weighted mean (inputs × outputs).
        weights: The sum of their weights; a reading's noise variance is σ² over its weight.
        scatter: Their weighted sum of squares about the mean (inputs × outputs).
        repeats: The degrees of freedom in that scatter.
    """

    inputs: Floats
    targets: Floats
    weights: Floats
    scatter: Floats
    repeats: Indices

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: slice | Indices) -> Samples:
        return Samples(*(column[rows] for column in vars(self).values()))

    @property
    def count(self) -> int:
        """N, the number of independent readings."""
        return len(self) + int(self.repeats.sum())

    @property
    def roots(self) -> Floats:
        """√weights, as a column: the factor that gives each row the same noise."""
        return np.sqrt(self.weights)[:, None]

    @property
    def mean(self) -> Floats:
        return np.asarray(self.weights @ self.targets / self.weights.sum())

    @property
    def pure_error(self) -> Floats:
        """Each output's variance among readings at one input; 0 if none is repeated."""
        return np.asarray(self.scatter.sum(0) / max(self.repeats.sum(), 1))

    def merged(self, labels: Indices) -> Samples:
        """Merge the rows that share a label into one, at the mean of their inputs. Labels count from 0."""
        members = csr_array((np.ones(len(self)), (labels, np.arange(len(self)))))
        weights = members @ self.weights
        shares = (self.weights / weights[labels])[:, None]
        inputs, targets = members @ (shares * self.inputs), members @ (shares * self.targets)
        scatter = members @ (self.scatter + (self.roots * (self.targets - targets[labels])) ** 2)
        return Samples(inputs, targets, weights, scatter, (members @ (self.repeats + 1)).astype(np.intp) - 1)

    def as_single_readings(self) -> Samples:
        """Return the samples with each row counted as one reading, which has the mean weight of those in it."""
        weights = self.weights / (self.repeats + 1)
        return replace(self, weights=weights, scatter=0 * self.scatter, repeats=0 * self.repeats)

    def varying(self) -> Samples:
        """Return the samples without the outputs that are the same at every input, unless all outputs are."""
        outputs = np.ptp(self.targets, axis=0) > 0
        if not outputs.any():
            return self
        return replace(self, targets=self.targets[:, outputs], scatter=self.scatter[:, outputs])


def merge_repeats(inputs: Floats, targets: Floats, weights: Floats) -> Samples:
    """Merge the rows that share an input. Exact copies add weight, but are not evidence that there is no noise."""
    order = np.lexsort(inputs.T)
    inputs, targets, weights = inputs[order], targets[order], weights[order, None]
    starts = np.flatnonzero(np.r_[True, (inputs[1:] != inputs[:-1]).any(1)])
    sizes = np.diff(starts, append=len(inputs))
    total = np.add.reduceat(weights, starts)
    deviations = targets - np.repeat(targets[starts], sizes, axis=0)
    shifts = np.add.reduceat(weights * deviations, starts) / total
    scatter = np.add.reduceat(weights * (deviations - np.repeat(shifts, sizes, axis=0)) ** 2, starts)
    return Samples(inputs[starts], targets[starts] + shifts, total[:, 0], scatter, (sizes - 1) * scatter.any(1))


def weighted_design(samples: Samples, units: HiddenUnits, room: int = 0) -> tuple[Floats, Floats, Floats]:
    """Return the bias column, G and y, with each row multiplied by its √weight.

    With many more samples than units, the triangle R of [1, G, y] = QR comes back in their place, gathered block by
    block. It has the same inner products, so it gives the same fits. A G of at most `room` numbers is left as it is.
    """
    columns = 1 + len(units) + samples.targets.shape[1]
    if len(samples) <= 2 * columns or len(samples) * len(units) <= room:
        design = units.at(samples.inputs).activations(units.centres).T  # so that each unit's column is contiguous
        design *= samples.roots
        return samples.roots, design, samples.roots * samples.targets
    triangle = np.zeros((columns, columns), order="F")
    for rows in row_blocks(len(samples), columns, QR_ROWS * columns):
        part = samples[rows]
        block = np.hstack([np.ones((len(part), 1)), units.activations(part.inputs), part.targets]) * part.roots
        triangle = dtpqrt(0, min(QR_PANEL, columns), triangle, block, overwrite_a=True)[0]
    return triangle[:, :1], triangle[:, 1 : 1 + len(units)], triangle[:, 1 + len(units) :]
