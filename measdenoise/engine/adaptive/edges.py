"""Steps, fast edges and corners, added where the evidence supports them.

An accepted edge cuts its segment in two, so that smooth fits run up to it from both sides and cannot ring. What lies
between that sharp cut and the edge's real shape, averaged over its likely shapes and positions, is kept aside.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Doubles, Indices, Mask
from measdenoise.engine.adaptive import edge_search
from measdenoise.engine.adaptive.edge_shapes import BACKGROUNDS, LEEWAY, Shapes, response, shapes
from measdenoise.engine.compiled import compiled
from measdenoise.engine.layout import Layout
from measdenoise.engine.memory import Memory, Span
from measdenoise.engine.noise.model import SLOT, Noise
from measdenoise.engine.products import product
from measdenoise.engine.windows import Windows

WINDOWS = (24, 96, 384)
STRIDES_PER_WINDOW = 12
# Scores are twice a log evidence. Each fitted number, and a rise time, costs about what a wide prior would charge.
MODE_COST, HEIGHT_COST, RISE_TIME_COST = 4.0, 5.0, 6.0
THRESHOLD = 16.0  # odds of 3,000 to 1 over the best smooth fit
PROMISING = 4.0  # the best coarse shape's score, from which the sum over all shapes may reach the threshold
# The edge must leave a residual within this many standard errors of noise, or this share of what a smooth fit leaves.
LARGEST_MISFIT, SHARE_UNEXPLAINED = 1.5, 0.1
LONGEST_GLANCE = 96
NEGLIGIBLE = 24.0  # below the best score
RIVALS = 160  # samples from a cut, within which another window may have found the same edge
BATCH = 128


@dataclass(frozen=True)
class Edges:
    """`cuts` are flat positions. `detail` and its `variance` belong at `samples`, around the cuts."""

    cuts: Indices
    samples: Indices
    detail: Doubles
    variance: Doubles


class _Found(NamedTuple):
    """Edges found in windows of one length. The last two fields have a window's samples for each."""

    middles: Indices  # of the windows
    offsets: Indices  # of the cuts from those
    evidence: Doubles
    spread: Doubles  # of the edge in time, from its rise and the doubt about its position
    detail: Doubles
    variance: Doubles


@dataclass(frozen=True)
class _Trial:
    """Every shape, position and background tried on some windows.

    The axes of `z` and `scores` are: window; edge, or change of slope as well; background; shape.
    """

    z: Doubles
    scores: Doubles
    best: Doubles
    lead: Doubles  # of the best score over that of the best smooth fit
    backgrounds: Doubles  # the energy that each explains
    smooth_explains: Doubles


def plan(need: Span, memory: Memory) -> tuple[list[Span], Span, Span]:
    """For the edges in `need`: where windows of each length are to be centred, and the noise and samples they read."""
    need = need.widened(RIVALS).aligned(SLOT)
    searches = [memory.missing(f"edges {n}", need) for n in WINDOWS]
    longest = searches[-1].widened(edge_search.REACH * WINDOWS[-1] // STRIDES_PER_WINDOW)
    return searches, searches[-1].widened(WINDOWS[-1] // 4), longest | need.widened(WINDOWS[-1] // 2)


def find_edges(y: Doubles, layout: Layout, noise: Noise, searches: list[Span], memory: Memory) -> Edges:
    strides = [n // STRIDES_PER_WINDOW for n in WINDOWS]
    suspects = edge_search.search(y, layout.wanting(searches[0]), noise, strides)
    found = []
    for n, middles in zip(WINDOWS, suspects, strict=True):
        new = _examine(y, middles[layout.holds(middles - n // 2, middles + n // 2)], n, noise)
        rows, places = np.divmod(new.middles, layout.length)
        places, rows, *rest = memory.join_events(f"edges {n}", places + layout.origin, rows, *new[1:])
        found.append(_Found(rows * layout.length + places - layout.origin, *rest))
    cuts = np.concatenate([f.middles + f.offsets for f in found])
    if not len(cuts):
        return Edges(cuts, cuts, np.empty(0), np.empty(0))
    kept = _strongest(cuts, np.concatenate([f.evidence for f in found]), np.concatenate([f.spread for f in found]))
    around = [
        ((f.middles[rows, None] + np.arange(-n // 2, n // 2)).ravel(), f.detail[rows].ravel(), f.variance[rows].ravel())
        for n, f, rows in zip(
            WINDOWS, found, np.split(kept, np.cumsum([len(f.middles) for f in found[:-1]])), strict=True
        )
    ]
    return Edges(cuts[kept], *map(np.concatenate, zip(*around, strict=True)))


def _examine(y: Doubles, middles: Indices, n: int, noise: Noise) -> _Found:
    found = [_Found(middles[:0], middles[:0], np.empty(0), np.empty(0), np.empty((0, n)), np.empty((0, n)))]
    if len(middles):
        colour = noise.seen_through(response(n)).max(1)[noise.cell_of(middles)]
        unit = np.sqrt(noise.over(middles - n // 2, n) * colour)[:, None]
        frames = Windows(n, middles - n // 2, middles).cut(y)
        frames = np.clip((frames - frames.mean(1, keepdims=True)) / unit, -1e50, 1e50)
        # The first look at a long window needs only the sums of a few samples.
        summed = max(n // LONGEST_GLANCE, 1)
        glances = sum((frames[:, k::summed] for k in range(1, summed)), frames[:, ::summed]) / np.sqrt(summed)
        scores = [_try(glances[rows], shapes(n // summed, True)).lead for rows in _batches(np.arange(len(middles)))]
        for rows in _batches(np.flatnonzero(np.concatenate(scores) > PROMISING)):
            found.append(_weigh(frames[rows], middles[rows], unit[rows], colour[rows]))
    return found[-1] if len(found) < 3 else _Found(*map(np.concatenate, zip(*found, strict=True)))


def _batches(rows: Indices) -> list[Indices]:
    return [rows[k : k + BATCH] for k in range(0, len(rows), BATCH)]


def _try(frames: Doubles, shape: Shapes) -> _Trial:
    count, n = frames.shape
    smooth = product(frames, shape.smooth)
    explained = np.cumsum(smooth**2, axis=1)
    smooth_scores = explained - MODE_COST * np.arange(1, explained.shape[1] + 1)
    integrals = (
        frames.sum(1, keepdims=True) - np.cumsum(frames, axis=1) + frames / 2
    )  # these meet an edge as its corner
    products = product(np.hstack([frames, integrals]).reshape(-1, n), shape.edges).reshape(count, 2, -1)
    prior = 2 * np.log(shape.spacings / (2 * LEEWAY * n)) - HEIGHT_COST - RISE_TIME_COST * (shape.rise_times > 0)
    slope_cost = np.where(shape.is_corner, 1e30, MODE_COST)
    z, scores = _scores(
        products, smooth, shape.along, shape.edge_size, shape.overlap, shape.corner_size, prior, slope_cost
    )
    smooth_score, best = smooth_scores.max(1), scores.max((1, 2, 3))
    return _Trial(
        z,
        scores,
        best,
        best - smooth_score,
        explained[:, :BACKGROUNDS],
        explained[np.arange(count), smooth_scores.argmax(1)],
    )


@compiled
def _scores(
    products: Doubles, smooth: Doubles, along: Doubles, edge_size: Doubles, overlap: Doubles, corner_size: Doubles,
    prior: Doubles, slope_cost: Doubles,
) -> tuple[Doubles, Doubles]:  # fmt: skip
    """Projections on each edge and its corner, both freed of each background, and the scores that they give."""
    z = np.empty((len(products), 2, BACKGROUNDS, len(prior)))
    scores = np.empty_like(z)
    for w in range(len(products)):
        edge, corner, background = products[w, 0], products[w, 1], 0.0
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


def _weigh(frames: Doubles, middles: Indices, unit: Doubles, colour: Doubles) -> _Found:
    """Accept the edges whose evidence, summed over shapes, is enough, and average their shapes."""
    n = frames.shape[1]
    shape = shapes(n, False)
    trial = _try(frames, shape)
    # Most shapes have no weight to speak of, so the rest is done on a list of those that do.
    window, sloped, background, which = np.nonzero(trial.scores >= (trial.best - NEGLIGIBLE)[:, None, None, None])
    posterior = np.exp((trial.scores[window, sloped, background, which] - trial.best[window]) / 2)
    total = np.bincount(window, posterior)
    posterior /= total[window]
    evidence = trial.lead + 2 * np.log(total)
    edge_z, corner_z = trial.z[window, 0, background, which], sloped * trial.z[window, 1, background, which]

    noise_energy = n / colour
    excess = np.vecdot(frames, frames) - noise_energy
    misfit = excess - np.bincount(window, posterior * (trial.backgrounds[window, background] + edge_z**2 + corner_z**2))
    allowed = np.maximum(
        LARGEST_MISFIT * np.sqrt(2 * noise_energy), SHARE_UNEXPLAINED * (excess - trial.smooth_explains)
    )
    accepted = (evidence > THRESHOLD) & (misfit < allowed)
    unit = unit[accepted]

    def by_shape(values: Doubles) -> Doubles:
        count = len(shape.positions)
        return np.bincount(window * count + which, posterior * values, len(frames) * count).reshape(-1, count)[accepted]

    slopes = corner_z / shape.corner_size[background, which]
    heights = by_shape((edge_z - slopes * shape.overlap[background, which]) / shape.edge_size[background, which])
    steps, bends = _mixtures(heights, shape.profiles), _mixtures(by_shape(slopes), shape.profiles)
    mean = steps + np.cumsum(bends, axis=1) - bends / 2
    odds = by_shape(np.ones(1))
    traits = np.column_stack(
        [shape.positions, shape.positions**2, shape.rise_times, shape.rise_times**2, shape.is_corner]
    )
    middle, squared, rise, squared_rise, corner = _mixtures(odds, traits).T
    doubt = np.sqrt(np.maximum(squared - middle**2, 0))
    spread = np.sqrt(doubt**2 + squared_rise)
    offsets = np.round(middle + rise / 3).astype(np.intp)
    far_side = mean[:, -1:] + (mean[:, -1:] - mean[:, -2:-1]) * (shape.x - shape.x[-1])
    detail = (mean - (shape.x > offsets[:, None]) * far_side) * unit
    # Doubt about the position: a sample lies on one side or the other, by about a logistic law of that spread.
    side = np.tanh((shape.x - middle[:, None]) / (doubt[:, None] + 1e-3))
    variance = (heights.sum(1, keepdims=True) * unit) ** 2 * (1 - side**2) / 4 * (doubt / (spread + 1e-3))[:, None] ** 2
    variance *= 1 - corner[:, None]
    return _Found(middles[accepted], offsets, evidence[accepted], spread, detail, variance)


@compiled
def _mixtures(weights: Doubles, rows: Doubles) -> Doubles:
    """weights · rows, where most weights are 0."""
    result = np.zeros((len(weights), rows.shape[1]))
    for w in range(len(weights)):
        for k in range(len(rows)):
            for i in range(rows.shape[1] if weights[w, k] else 0):
                result[w, i] += weights[w, k] * rows[k, i]
    return result


def _strongest(cuts: Indices, evidence: Doubles, spread: Doubles) -> Mask:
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
