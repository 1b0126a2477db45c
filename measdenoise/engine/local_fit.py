"""Small full networks on the samples that exist, wherever they lie. They bridge holes and resample uneven records.

These are the only fits that cannot share a basis, so they are kept short and made only where they are needed.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.arraytypes import Doubles, Indices, Mask
from measdenoise.engine.layout import Layout
from measdenoise.engine.soft import TINY, near_best
from measdenoise.rbf.kernels import design_matrix

SAMPLES = 24
REACH = 96  # samples further than this from the anchor are left out
WIDTHS = (1.5, 3.0, 8.0)  # in mean sample spacings
# (index into WIDTHS, λ): from interpolating a clean, fast signal to a straight line through noise.
CANDIDATES = (
    (0, 1e-6), (0, 1e-3), (0, 0.05), (1, 1e-10), (1, 1e-7), (1, 1e-4), (1, 1e-2), (1, 0.3),
    (2, 1e-10), (2, 1e-6), (2, 1e-3), (2, 0.1), (2, 30.0),
)  # fmt: skip
TREND_VARIANCE = 100.0  # large enough to leave a straight line almost free
EVIDENCE_REACH = 8.0  # candidates within this much of the best log evidence are averaged
BATCH = 256

_WIDTH_OF = np.array([width for width, _ in CANDIDATES])
_LAMBDA_OF = np.array([lam for _, lam in CANDIDATES])


@dataclass(frozen=True)
class LocalFits:
    """One network for each anchor. Positions are measured as (position − centre) / spacing."""

    centre: Doubles
    spacing: Doubles
    inputs: Doubles  # anchors × samples
    weights: Doubles  # anchors × widths × samples
    offset: Doubles

    def at(self, anchors: Indices, positions: Doubles) -> Doubles:
        """The value of each anchor's network at the matching position."""
        values = np.empty(len(anchors))
        for start in range(0, len(anchors), 8 * BATCH):
            part = slice(start, start + 8 * BATCH)
            which = anchors[part]
            x = (positions[part] - self.centre[which]) / self.spacing[which]
            kernels = _kernels(x[:, None], self.inputs[which])[:, :, 0]
            values[part] = self.offset[which] + np.einsum("ijk,ijk->i", kernels, self.weights[which])
        return values


def fit_around(anchors: Indices, y: Doubles, shifts: Doubles | None, present: Mask, layout: Layout) -> LocalFits:
    """Fit the samples nearest to each anchor, within its segment. Sample i lies at position i + shifts[i]."""
    samples = np.flatnonzero(present)
    segment = layout.segment_of(anchors)
    low = np.searchsorted(samples, np.maximum(layout.begin[segment], anchors - REACH))
    high = np.searchsorted(samples, np.minimum(layout.end[segment], anchors + REACH))
    first = np.maximum(np.minimum(np.searchsorted(samples, anchors) - SAMPLES // 2, high - SAMPLES), low)
    ranks = first[:, None] + np.arange(SAMPLES)
    used = ranks < high[:, None]
    chosen = samples[np.minimum(ranks, high[:, None] - 1)]

    positions = (chosen - anchors[:, None]) + (0.0 if shifts is None else shifts[chosen])
    count = used.sum(1)
    middle = (positions.max(1) + positions.min(1)) / 2
    spacing = np.maximum(np.ptp(positions, axis=1) / np.maximum(count - 1, 1), 1)
    inputs = (positions - middle[:, None]) / spacing[:, None]
    values = (y[chosen] - y[chosen[:, :1]]) * used
    mean = values.sum(1) / count
    values = (values - mean[:, None]) * used
    size = np.abs(values).max(1, keepdims=True) + TINY
    batches = (slice(start, start + BATCH) for start in range(0, len(anchors), BATCH))
    weights = np.concatenate([_solve(inputs[b], values[b] / size[b], used[b]) for b in batches])
    return LocalFits(anchors + middle, spacing, inputs, weights * size[:, None], y[chosen[:, 0]] + mean)


def _kernels(x: Doubles, inputs: Doubles) -> Doubles:
    """anchors × widths × x × inputs, each with the straight line added."""
    trend = TREND_VARIANCE * (1 + x[:, :, None] * inputs[:, None, :] / (SAMPLES / 2) ** 2)
    return np.stack([design_matrix("gaussian", x, inputs, width) + trend for width in WIDTHS], axis=1)


def _solve(inputs: Doubles, values: Doubles, used: Mask) -> Doubles:
    """Weights for each width, averaged over the candidates by their evidence."""
    kernels = _kernels(inputs, inputs) * (used[:, :, None] & used[:, None, :])[:, None]
    # With the values as an extra row, one Cholesky factor gives both log|C| and yᵀC⁻¹y.
    bordered = np.zeros((len(inputs), len(CANDIDATES), SAMPLES + 1, SAMPLES + 1))
    bordered[..., :-1, :-1] = kernels[:, _WIDTH_OF]
    diagonal = np.arange(SAMPLES)
    bordered[..., diagonal, diagonal] += np.where(used[:, None], _LAMBDA_OF[:, None], 1)
    bordered[..., -1, :-1] = values[:, None]
    bordered[..., -1, -1] = 1e30
    factors = np.linalg.cholesky(bordered)
    misfit = np.vecdot(factors[..., -1, :-1], factors[..., -1, :-1]) + TINY
    scores = np.log(factors[..., diagonal, diagonal]).sum(-1) + used.sum(1)[:, None] / 2 * np.log(misfit)
    shares = near_best(scores.T.copy(), EVIDENCE_REACH).T
    anchor, candidate = np.nonzero(shares)
    solved = np.linalg.solve(bordered[anchor, candidate, :-1, :-1], values[anchor, :, None])[..., 0]
    weights = np.zeros((len(inputs), len(WIDTHS), SAMPLES))
    np.add.at(weights, (anchor, _WIDTH_OF[candidate]), solved * shares[anchor, candidate, None])
    return weights
