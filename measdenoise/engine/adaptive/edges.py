"""Steps, fast edges and corners, added where the evidence supports them.

An accepted edge cuts its segment in two, so that smooth fits run up to it from both sides and cannot ring. What lies
between that sharp cut and the edge's real shape, averaged over its likely shapes and positions, is kept aside.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.adaptive.edge_search import search
from measdenoise.engine.adaptive.edge_shapes import BACKGROUNDS, LEEWAY, shapes
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import Noise

WINDOWS = (24, 96, 384)
STRIDES_PER_WINDOW = 12
# Scores are twice a log evidence. Each fitted number, and a rise time, costs about what a wide prior would charge.
MODE_COST, HEIGHT_COST, RISE_TIME_COST = 4.0, 5.0, 6.0
THRESHOLD = 16.0  # odds of 3000 to 1 over the best smooth fit
# The edge must leave a residual within this many standard errors of noise, or this share of what a smooth fit leaves.
LARGEST_MISFIT, SHARE_UNEXPLAINED = 1.5, 0.1
BATCH = 64


@dataclass(frozen=True)
class Edges:
    """`cuts` are flat positions. `detail` and its `variance` are flat arrays that are zero away from the cuts."""

    cuts: Indices
    detail: Floats
    variance: Floats


@dataclass(frozen=True)
class _Found:
    starts: Indices
    cuts: Indices
    evidence: Doubles
    spread: Doubles  # of the edge in time, from its rise and the doubt about its position
    detail: Doubles
    variance: Doubles


def find_edges(y: Doubles, layout: Layout, noise: Noise, dtype: np.dtype[np.floating]) -> Edges:
    found = []
    sums, summed = y, 1
    for n in WINDOWS:
        stride = n // STRIDES_PER_WINDOW
        while summed < stride:
            sums, summed = sums[::2] + sums[1::2], 2 * summed
        starts = search(sums, stride, layout, noise) - n // 2
        starts = starts[layout.holds(starts, starts + n)]
        found += [_test(y, starts[k : k + BATCH], n, noise) for k in range(0, len(starts), BATCH)]
    detail, variance = np.zeros(len(y), dtype), np.zeros(len(y), np.float32)
    if not found:
        return Edges(np.empty(0, np.intp), detail, variance)
    cuts, evidence, spread = (
        np.concatenate([getattr(f, name) for f in found]) for name in ("cuts", "evidence", "spread")
    )
    kept = _strongest(cuts, evidence, spread)
    for batch, chosen in zip(found, np.split(kept, np.cumsum([len(f.cuts) for f in found])), strict=False):
        samples = batch.starts[chosen, None] + np.arange(batch.detail.shape[1])
        np.add.at(detail, samples, batch.detail[chosen].astype(dtype))
        np.add.at(variance, samples, np.minimum(batch.variance[chosen], 1e12).astype(np.float32))
    return Edges(cuts[kept], detail, variance)


def _test(y: Doubles, starts: Indices, n: int, noise: Noise) -> _Found:
    """Weigh every shape, position and background against the best smooth fit, in each window."""
    shape = shapes(n)
    frames = y[starts[:, None] + np.arange(n)]
    colour = noise.seen_through(shape.response).max(1)[noise.cell_of(starts + n // 2)]
    unit = np.sqrt(noise.over(starts, n) * colour)[:, None]
    frames = np.clip((frames - frames.mean(1, keepdims=True)) / unit, -1e50, 1e50)
    explained = np.cumsum((frames @ shape.smooth) ** 2, axis=1)
    smooth_scores = explained - MODE_COST * np.arange(1, explained.shape[1] + 1)
    smooth_explains = np.take_along_axis(explained, smooth_scores.argmax(1)[:, None], 1)[:, 0]

    # Axes: window; edge alone or with a change of slope; background; shape and position.
    z = (frames @ shape.directions.reshape(n, -1)).reshape(len(frames), *shape.directions.shape[1:])
    explains = np.cumsum(z * z, axis=1) + explained[:, None, :BACKGROUNDS, None]
    prior = 2 * np.log(shape.spacings / (2 * LEEWAY * n)) - HEIGHT_COST - RISE_TIME_COST * (shape.rise_times > 0)
    slope_cost = np.stack([np.zeros(len(prior)), np.where(shape.is_corner, np.inf, MODE_COST)])[:, None]
    scores = explains + (prior - slope_cost - MODE_COST * np.arange(1, BACKGROUNDS + 1)[:, None])
    best = scores.max((1, 2, 3), keepdims=True)
    posterior = np.exp(np.maximum(scores - best, -100) / 2)
    total = posterior.sum((1, 2, 3), keepdims=True)
    posterior /= total
    evidence = (best + 2 * np.log(total)).ravel() - smooth_scores.max(1)

    noise_energy = n / colour
    excess = np.vecdot(frames, frames) - noise_energy
    misfit = excess - (posterior * explains).sum((1, 2, 3))
    allowed = np.maximum(LARGEST_MISFIT * np.sqrt(2 * noise_energy), SHARE_UNEXPLAINED * (excess - smooth_explains))
    accepted = (evidence > THRESHOLD) & (misfit < allowed)
    posterior, z, unit = posterior[accepted], z[accepted], unit[accepted]

    from_edge, from_slope, to_corner = shape.to_heights
    slopes = posterior[:, 1] * z[:, 1]
    heights = (posterior.sum(1) * z[:, 0] * from_edge + slopes * from_slope).sum(1)
    mean = heights @ shape.edges.T + (slopes * to_corner).sum(1) @ shape.corners.T
    odds = posterior.sum((1, 2))
    middle = odds @ shape.positions
    spread = np.sqrt(np.maximum(odds @ (shape.positions**2 + shape.rise_times**2) - middle**2, 0))
    offsets = np.round(middle + odds @ shape.rise_times / 3).astype(np.intp)
    far_side = mean[:, -1:] + (mean[:, -1:] - mean[:, -2:-1]) * (shape.x - shape.x[-1])
    detail = (mean - (shape.x > offsets[:, None]) * far_side) * unit
    variance = (heights.sum(1, keepdims=True) * unit) ** 2 * np.maximum(
        odds @ (shape.edges**2).T - (odds @ shape.edges.T) ** 2, 0
    )
    return _Found(starts[accepted], starts[accepted] + n // 2 + offsets, evidence[accepted], spread, detail, variance)


def _strongest(cuts: Indices, evidence: Doubles, spread: Doubles) -> np.ndarray:
    """Several windows find the same edge; mark the one with the most evidence."""
    order = np.lexsort((evidence, cuts))
    cuts, evidence, spread = cuts[order], evidence[order], spread[order]
    kept = np.ones(len(cuts), bool)
    for lag in range(1, min(len(cuts), 4 * len(WINDOWS))):
        same = cuts[lag:] - cuts[:-lag] <= 1 + 2 * (spread[lag:] + spread[:-lag])
        later_wins = evidence[lag:] > evidence[:-lag]
        kept[lag:] &= ~same | later_wins
        kept[:-lag] &= ~(same & later_wins)
    return kept[np.argsort(order)]
