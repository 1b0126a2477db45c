"""The evidence for each shape of edge in some windows, whose samples are in noise levels.

A score is twice a log evidence: the energy that an explanation accounts for, less a cost for each number that it fits.
An edge also pays for having been picked from among its positions. Its odds against the best are exp((score − best)/2).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles
from measdenoise.engine.fit.adaptive.edge_shapes import BACKGROUNDS, LEEWAY, Shapes
from measdenoise.engine.simd.compiled import compiled
from measdenoise.engine.simd.products import product

# Each fitted number, and a rise time, costs about what a wide prior would charge.
MODE_COST, HEIGHT_COST, RISE_TIME_COST = 4.0, 5.0, 6.0
FORBIDDEN = 1e30  # the cost of a change of slope on top of a corner, which is one already
NEGLIGIBLE = 24.0  # scores this far below the best are left out of the averages


class Trial(NamedTuple):
    """Every shape, position and background tried on some windows.

    Attributes:
        z: The projections on each edge and on its corner (windows × 2 × backgrounds × shapes).
        scores: Laid out likewise, for the edge alone and with a change of slope.
        best: Each window's highest score.
        lead: How far that lies above the score of the best smooth fit.
        backgrounds: The energy that each background explains.
        smooth_explains: The energy that the best smooth fit explains.
    """

    z: Doubles
    scores: Doubles
    best: Doubles
    lead: Doubles
    backgrounds: Doubles
    smooth_explains: Doubles


class _Norms(NamedTuple):
    """The fields of `Shapes` that compiled loops need."""

    along: Doubles
    edge_size: Doubles
    overlap: Doubles
    corner_size: Doubles

    @classmethod
    def of(cls, shape: Shapes) -> _Norms:
        return cls(shape.along, shape.edge_size, shape.overlap, shape.corner_size)


class Posterior(NamedTuple):
    """For each window: the `evidence` over the best smooth fit, and the energy that is `explained` on average.

    The rest have an entry for each shape too: its `odds`, and those times its height and its change of slope.
    """

    evidence: Doubles
    explained: Doubles
    odds: Doubles
    heights: Doubles
    slopes: Doubles


def try_shapes(frames: Doubles, shape: Shapes) -> Trial:
    count, n = frames.shape
    smooth = product(frames, shape.smooth)
    explained = np.cumsum(smooth**2, axis=1)
    smooth_scores = explained - MODE_COST * np.arange(1, explained.shape[1] + 1)
    # A window's product with an edge's integral is that of its own integral, taken backwards, with the edge.
    integrals = frames.sum(1, keepdims=True) - np.cumsum(frames, axis=1) + frames / 2
    products = product(np.hstack([frames, integrals]).reshape(-1, n), shape.edges).reshape(count, 2, -1)
    prior = 2 * np.log(shape.spacings / (2 * LEEWAY * n)) - HEIGHT_COST - RISE_TIME_COST * (shape.rise_times > 0)
    slope_cost = np.where(shape.is_corner, FORBIDDEN, MODE_COST)
    z, scores = _scores(products, smooth, _Norms.of(shape), prior, slope_cost)
    best = scores.max((1, 2, 3))
    return Trial(
        z,
        scores,
        best,
        lead=best - smooth_scores.max(1),
        backgrounds=explained[:, :BACKGROUNDS],
        smooth_explains=explained[np.arange(count), smooth_scores.argmax(1)],
    )


@compiled
def _scores(
    products: Doubles, smooth: Doubles, norms: _Norms, prior: Doubles, slope_cost: Doubles
) -> tuple[Doubles, Doubles]:
    """Return the projections on each edge and its corner, both freed of each background, and the scores they give."""
    along, edge_size, overlap, corner_size = norms
    z = np.empty((len(products), 2, BACKGROUNDS, len(prior)))
    scores = np.empty_like(z)
    for w in range(len(products)):
        edge, corner = products[w, 0], products[w, 1]
        background = 0.0
        for k in range(BACKGROUNDS):
            mode = smooth[w, k]
            background += mode * mode - MODE_COST
            for i in range(len(prior)):
                edge[i] -= mode * along[k, 0, i]
                z[w, 0, k, i] = edge[i] / edge_size[k, i]
                scores[w, 0, k, i] = background + z[w, 0, k, i] ** 2 + prior[i]
            for i in range(len(prior)):
                corner[i] -= mode * along[k, 1, i]
                z[w, 1, k, i] = (corner[i] - z[w, 0, k, i] * overlap[k, i]) / corner_size[k, i]
                scores[w, 1, k, i] = scores[w, 0, k, i] + z[w, 1, k, i] ** 2 - slope_cost[i]
    return z, scores


def posterior(trial: Trial, shape: Shapes) -> Posterior:
    """Average over every shape, position and background by its odds."""
    (total, explained), by_shape = _sum_up(trial, _Norms.of(shape))
    odds, heights, slopes = by_shape / total[:, None]
    return Posterior(trial.lead + 2 * np.log(total), explained / total, odds, heights, slopes)


@compiled
def _sum_up(trial: Trial, norms: _Norms) -> tuple[Doubles, Doubles]:
    """Return sums by the odds: of 1 and the energy in each window; and of 1, height and slope for each shape too."""
    _, edge_size, overlap, corner_size = norms
    sums = np.zeros((2, len(trial.z)))
    by_shape = np.zeros((3, len(trial.z), edge_size.shape[1]))
    for w, sloped, k in np.ndindex(trial.z.shape[:3]):
        scores = trial.scores[w, sloped, k]
        least = trial.best[w] - NEGLIGIBLE
        for i in range(len(scores)):
            if scores[i] >= least:
                odds = math.exp((scores[i] - trial.best[w]) / 2)
                edge = trial.z[w, 0, k, i]
                corner = sloped * trial.z[w, 1, k, i]
                slope = corner / corner_size[k, i]
                sums[0, w] += odds
                sums[1, w] += odds * (trial.backgrounds[w, k] + edge * edge + corner * corner)
                by_shape[0, w, i] += odds
                by_shape[1, w, i] += odds * (edge - slope * overlap[k, i]) / edge_size[k, i]
                by_shape[2, w, i] += odds * slope
    return sums, by_shape
