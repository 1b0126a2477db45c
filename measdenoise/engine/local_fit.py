"""Small full networks on the samples that exist, wherever they lie. They bridge holes and resample uneven records.

These are the only fits that cannot share a basis, so they are kept short and made only where they are needed.
"""

from __future__ import annotations

import numpy as np

from measdenoise.arraytypes import Doubles, Indices, Mask
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.layout import Layout
from measdenoise.engine.soft import TINY, near_best

SAMPLES = 24
REACH = 96  # samples further than this from the anchor are left out
WIDEST = 6.0  # mean sample spacings; each narrower Gaussian is half as wide, and so the last one's fourth power
WIDTHS = 3
# Candidates run from a straight line through noise to the interpolation of a clean, fast signal.
HALVINGS = np.repeat([0, 1, 2], [8, 5, 3])
LAMBDAS = np.array([30, 1, 0.1, 1e-2, 1e-4, 1e-6, 1e-8, 1e-10, 0.3, 1e-2, 1e-4, 1e-7, 1e-10, 0.05, 1e-3, 1e-6])
CANDIDATES = len(LAMBDAS)
TREND_VARIANCE = 100.0  # large enough to leave a straight line almost free
OVERSHOOT = 0.25  # of the samples' range; in a wide gap an interpolation can swing far beyond it
EVIDENCE_REACH = 8.0  # candidates within this much of the best log evidence are averaged


def estimate_at(
    positions: Doubles, anchors: Indices, y: Doubles, shifts: Doubles | None, present: Mask, layout: Layout
) -> Doubles:
    """The signal at each position, from the samples nearest to its anchor in that anchor's segment.

    Sample i lies at position i + shifts[i]. Equal anchors share a fit if they come together.
    """
    samples = np.flatnonzero(present)
    bounds = np.flatnonzero(np.diff(anchors, prepend=-1, append=-1))
    anchors = anchors[bounds[:-1]]
    segment = layout.segment_of(anchors)
    low = np.searchsorted(samples, np.maximum(layout.begin[segment], anchors - REACH))
    high = np.searchsorted(samples, np.minimum(layout.end[segment], anchors + REACH))
    first = np.maximum(np.minimum(np.searchsorted(samples, anchors) - SAMPLES // 2, high - SAMPLES), low)
    places = samples + (0.0 if shifts is None else shifts[samples])
    return _estimates(positions, bounds, places, y[samples], first, np.minimum(first + SAMPLES, high))


@compiled
def _estimates(
    positions: Doubles, bounds: Indices, places: Doubles, y: Doubles, first: Indices, last: Indices
) -> Doubles:
    """Fit k uses samples `first[k]` to `last[k]`, and serves positions `bounds[k]` to `bounds[k + 1]`."""
    found, kernels = np.empty(len(positions)), np.empty(WIDTHS)
    matrices, weights = np.empty((SAMPLES + 1, SAMPLES + 1, CANDIDATES)), np.empty((SAMPLES, WIDTHS))
    scores, inputs = np.empty((CANDIDATES, 1)), np.empty(SAMPLES)
    for k in range(len(first)):
        x, values = places[first[k] : last[k]], y[first[k] : last[k]]
        n, middle, spacing = len(x), (x[0] + x[-1]) / 2, max((x[-1] - x[0]) / max(len(x) - 1, 1), 1.0)
        mean = low = high = 0.0
        for i in range(n):
            inputs[i], mean = (x[i] - middle) / spacing, mean + (values[i] - values[0]) / n
            low, high = min(low, values[i] - values[0]), max(high, values[i] - values[0])
        size = high - low + TINY
        for i in range(n):
            for j in range(i + 1):
                _kernels(inputs[i], inputs[j], kernels)
                for c in range(CANDIDATES):
                    matrices[i, j, c] = kernels[HALVINGS[c]] + LAMBDAS[c] * (i == j)
            for c in range(CANDIDATES):
                matrices[n, i, c] = (values[i] - values[0] - mean) / size
        _factorise(matrices, n, scores)
        _solve(matrices, n, near_best(scores, EVIDENCE_REACH), weights)
        for target in range(bounds[k], bounds[k + 1]):
            total = 0.0
            for i in range(n):
                _kernels((positions[target] - middle) / spacing, inputs[i], kernels)
                for width in range(WIDTHS):
                    total += kernels[width] * weights[i, width]
            found[target] = values[0] + min(max(mean + total * size, low - OVERSHOOT * size), high + OVERSHOOT * size)
    return found


@compiled_in_place
def _kernels(a: float, b: float, kernels: Doubles) -> None:
    gaussian, trend = np.exp(-0.5 * ((a - b) / WIDEST) ** 2), TREND_VARIANCE * (1 + a * b / (SAMPLES / 2) ** 2)
    for width in range(WIDTHS):
        kernels[width] = gaussian + trend
        gaussian = (gaussian * gaussian) * (gaussian * gaussian) if gaussian > 1e-10 else 0.0


@compiled_in_place
def _factorise(matrices: Doubles, n: int, scores: Doubles) -> None:
    """C = LDLᵀ for all candidates side by side, with D on the diagonal. Row n turns from y into D⁻¹L⁻¹y.

    A score is minus the log evidence, at the best overall scale: ½·log|C| + (n/2)·log(yᵀC⁻¹y).
    """
    scaled = matrices[0, 1:]  # above the diagonal, so free
    for j in range(n):
        for k in range(j):
            for c in range(CANDIDATES):
                scaled[k, c] = matrices[j, k, c] * matrices[k, k, c]
        for i in range(j, n + 1):
            row, entry = matrices[i], matrices[i, j]
            for k in range(j):
                for c in range(CANDIDATES):
                    entry[c] -= row[k, c] * scaled[k, c]
            for c in range(CANDIDATES):
                entry[c] = entry[c] / matrices[j, j, c] if i > j else max(entry[c], LAMBDAS[c])
    for c in range(CANDIDATES):
        determinant, misfit = 1.0, TINY
        for j in range(n):
            determinant, misfit = determinant * matrices[j, j, c], misfit + matrices[n, j, c] ** 2 * matrices[j, j, c]
        scores[c, 0] = (np.log(determinant) + n * np.log(misfit)) / 2


@compiled_in_place
def _solve(matrices: Doubles, n: int, shares: Doubles, weights: Doubles) -> None:
    """Weights for each width, averaged over the candidates."""
    solution = matrices[n]
    for i in range(n - 1, -1, -1):
        for width in range(WIDTHS):
            weights[i, width] = 0
        for c in range(CANDIDATES):
            weights[i, HALVINGS[c]] += shares[c, 0] * solution[i, c]
        for j in range(i):
            for c in range(CANDIDATES):
                solution[j, c] -= matrices[i, j, c] * solution[i, c]
