"""Where the centres go."""

from __future__ import annotations

import numpy as np
from scipy.cluster.vq import vq
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist

from measdenoise.data.arraytypes import Floats
from measdenoise.errors import SettingsError
from measdenoise.networks.hidden_layer import HiddenUnits, row_blocks
from measdenoise.networks.options import MOST_CENTRES
from measdenoise.networks.samples import Samples

DEFAULT_CENTRES = 200
KMEANS_SAMPLES_EACH = 50  # k-means looks at no more samples than this for each centre
SEEDING_TRIALS = 6  # the points that are drawn for each seed
MOST_KMEANS_STEPS = 100
KMEANS_TOLERANCE = 1e-4  # k-means ends when the centres' squared shift is this share of the inputs' variance
POOL_PER_CENTRE, LARGEST_POOL = 4, 4000  # how many samples `spanning` picks its centres from
LEAST_MISS, MOST_MISS = 1e-13, 1e-4  # the limits on what those centres may miss of a sample's kernel


def default_count(samples: Samples) -> int:
    return min(max(len(samples) // 2, 1), DEFAULT_CENTRES)


def on_grid(samples: Samples, varies: Floats, count: int | None) -> Floats:
    """Return the finest even grid over the samples' box that has at most `count` points."""
    dimensions = int(np.count_nonzero(varies))
    most = count or min(max(default_count(samples), 2**dimensions), MOST_CENTRES)
    side = int(most ** (1 / dimensions) + 1e-9)
    if side < 2:
        raise SettingsError(f"a grid over {dimensions} inputs needs 2^{dimensions} centres, not {most}; use 'kmeans'")
    lows, highs = samples.inputs.min(0), samples.inputs.max(0)
    places = np.indices([side] * dimensions).reshape(dimensions, -1).T / (side - 1)
    centres = np.tile(lows, (len(places), 1))
    centres[:, varies > 0] += places * (highs - lows)[varies > 0]
    return centres


def by_kmeans(samples: Samples, norm: Floats, count: int | None, random: np.random.RandomState) -> Floats:
    """Return the means of `count` clusters, found under the `norm`.

    scikit-learn's k-means is not used, since it changes BLAS's thread count for the whole process, and calls that
    overlap can leave it changed.
    """
    count = count or default_count(samples)
    part = samples[: KMEANS_SAMPLES_EACH * max(count, DEFAULT_CENTRES)]
    points = part.inputs @ norm.T
    distinct = np.unique(points, axis=0, return_index=True)[1]
    if count >= len(distinct):
        return part.inputs[distinct]
    centres: Floats = part.inputs[_seeds(points, part.weights, count, random)]
    for _ in range(MOST_KMEANS_STEPS):
        before = centres @ norm.T
        labels = np.concatenate([vq(points[rows], before)[0] for rows in row_blocks(len(points), count)])
        members = csr_array((part.weights, (labels, np.arange(len(part)))), (count, len(part)))
        totals = members.sum(1)[:, None]
        np.divide(members @ part.inputs, totals, out=centres, where=totals > 0)
        if ((centres @ norm.T - before) ** 2).sum() <= KMEANS_TOLERANCE * points.var(0).mean():
            break
    return centres


def _seeds(points: Floats, weights: Floats, count: int, random: np.random.RandomState) -> list[int]:
    """Greedy k-means++: draw a few points by their squared distance from the seeds, and keep the best."""
    seeds = []
    nearest = np.full(len(points), np.inf)  # each point's squared distance from the nearest seed
    odds = weights
    for _ in range(count):
        drawn = random.choice(len(points), SEEDING_TRIALS, p=odds / odds.sum())
        trials = np.minimum(cdist(points[drawn], points, "sqeuclidean"), nearest)
        best = (trials @ weights).argmin()
        seeds.append(int(drawn[best]))
        nearest, odds = trials[best], trials[best] * weights
    return seeds


def spanning(samples: Samples, units: HiddenUnits, lam: float, most: int) -> HiddenUnits:
    """Return units on at most `most` samples that can stand for units on all, picked by pivoted Cholesky.

    Picking stops when what the centres miss of each sample's kernel, summed over the samples, is below λ. If that takes
    over half of the samples, all come back, since the full network is then the faster one.
    """
    pool = samples.inputs[: min(POOL_PER_CENTRE * most, LARGEST_POOL)]
    tolerance = np.clip(lam / len(samples), LEAST_MISS, MOST_MISS)
    _, pivots, rank, _ = dpstrf(units.at(pool).gram().T, tol=tolerance, lower=True, overwrite_a=True)
    count = min(rank, most)
    return units.at(samples.inputs if 2 * count > len(samples) else pool[pivots[:count] - 1])


def largest_distance_width(centres: Floats, norm: Floats) -> float:
    """Return the width d/√(2m), where d is the largest distance between two of the m centres."""
    points = centres @ norm.T
    largest = pdist(points).max(initial=0)
    if not largest:
        raise SettingsError("width='max_distance' needs at least two distinct centres")
    return float(largest / np.sqrt(2 * len(points)))
