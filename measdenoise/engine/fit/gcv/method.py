"""Run the choice of `measdenoise.engine.fit.gcv.choice` in every window, and blend the fits."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles, Floats, Indices
from measdenoise.data.result import DIAGNOSTIC_STEP
from measdenoise.data.settings import LONGEST_WINDOW, Settings
from measdenoise.engine.blocks.blend import Smoothed
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.blocks.soft import TINY
from measdenoise.engine.blocks.windows import INNER, Windows, hop_of, tapers, tile_all
from measdenoise.engine.fit.gcv import choice
from measdenoise.engine.fit.gcv.candidates import Candidates, Tables, candidates
from measdenoise.engine.fit.gcv.choice import BATCH, Batch, fit, score, weigh
from measdenoise.engine.noise.model import Noise, mean_variance, row_of
from measdenoise.engine.simd.compiled import compiled, compiled_in_place, inlined, inner
from measdenoise.engine.simd.lanes import LANES, like, load, local, total
from measdenoise.engine.simd.products import add_unfolded, fold
from measdenoise.engine.simd.workspace import aligned, working
from measdenoise.rbf.criteria import leave_one_out

DEFAULT_WINDOW = 256
OVERLAP = 4 / 3  # neighbours share a quarter of a window; more costs time and gains little
ALWAYS_TRIED = 3  # networks; the widest have few modes
# Above this energy, in noise variances, single precision would change a value by a thousandth of the noise.
SINGLE_PRECISION_ENERGY = 1.5e4


class Placed(NamedTuple):
    """Windows, with each one's mean, its noise level, and its energy about the mean in noise variances."""

    windows: Windows
    means: Doubles
    units: Doubles
    energies: Doubles


class _Sums(NamedTuple):
    values: Doubles
    variance: Doubles  # empty unless asked for
    choices: Doubles  # at each diagnostic sample, and last their weight


def reach(settings: Settings) -> int:
    return settings.window or DEFAULT_WINDOW


def smooth_gcv(y: Doubles, layout: Layout, noise: Noise, settings: Settings) -> Smoothed:
    """The wanted samples must begin and end at diagnostic ones."""
    values, variance = working("gcv values", layout.size), working("gcv variance", layout.size * settings.std)
    sums = _Sums(values, variance, np.zeros((layout.size // DIAGNOSTIC_STEP, 4)))
    layout.wanted(values)[:] = layout.wanted(y)
    layout.fill(variance, 0)
    for windows in tile_all(layout, reach(settings), OVERLAP):
        placed = place(y, windows, noise)
        single = placed.energies < SINGLE_PRECISION_ENERGY
        for rows, dtype in ((single.nonzero()[0], np.float32), ((~single).nonzero()[0], np.float64)):
            if len(rows):
                among = candidates(windows.n, settings, dtype)
                criterion, given = criterion_for(y, placed, rows, among, settings)
                unspent, probes = noise.seen_through(among.unspent), noise.seen_through(among.probes)
                mode_noise = noise.seen_through(among.response) if settings.std else np.empty((0, 0), dtype)
                _fit_all(
                    y, placed, rows, noise, Batch.of(among), among.tables, criterion, given, unspent, probes,
                    mode_noise, _shapes(windows.n), sums,
                )  # fmt: skip
    _average(sums.choices)
    return Smoothed(values, variance if settings.std else None, sums.choices[:, :3])


@lru_cache(32)
def _shapes(n: int) -> Floats:
    """The `tapers`, and one more: an inner window's share among evenly spaced ones."""
    shapes, hop = tapers(n, np.float64, 1 - 1 / OVERLAP), hop_of(n, OVERLAP)
    beside = np.pad(shapes[INNER], hop)
    return aligned(np.vstack([shapes, shapes[INNER] / (beside[:n] + shapes[INNER] + beside[-n:])]), np.float32)


def place(y: Doubles, windows: Windows, noise: Noise) -> Placed:
    return Placed(windows, *_moments(y, windows.starts, windows.n, noise.variance.ravel()))


def criterion_for(
    y: Doubles, placed: Placed, rows: Indices, among: Candidates, settings: Settings
) -> tuple[int, Doubles]:
    """The criterion's code, and for leave-one-out its scores (those windows × candidates)."""
    # Only unbiased risk listens to the assumed noise level, which is how `smoothing` acts.
    if settings.criterion == "risk" or settings.smoothing != 1:
        return choice.RISK, np.empty((0, 0))
    if settings.criterion == "gcv":
        return choice.GCV, np.empty((0, 0))
    frames = (placed.windows.only(rows).cut(y) - placed.means[rows, None]) / placed.units[rows, None]
    scores = []
    for modes, lams in zip((net.modes for net in among.networks), among.lams, strict=True):
        z = frames @ modes.vectors
        rest = np.zeros_like(frames) if modes.complete else frames - z @ modes.vectors.T
        scores.append(leave_one_out(z, rest, modes.vectors, np.maximum(modes.removed(lams), 1e-15)))
    return choice.GIVEN, np.hstack(scores)


@inner
def choose(
    y: Doubles, placed: Placed, rows: Indices, noise: Noise, b: Batch, tables: Tables, criterion: int, given: Doubles,
    unspent: Floats, probes: Floats, fewest: int,
) -> None:  # fmt: skip
    """Put these windows into the batch, and weigh at least the `fewest` widest networks in each."""
    n = placed.windows.n
    for w in range(len(rows)):
        k, start = rows[w], placed.windows.starts[rows[w]]
        fold(y, start, n, placed.means[k], 1 / placed.units[k], b.parts, w * b.folded)
        b.energy[w], b.channels[w] = placed.energies[k], row_of(noise, start)
        for i in range(given.shape[1]):
            b.own[w * given.shape[1] + i] = given[w, i]
    score(b, len(rows), n, tables, unspent, probes, criterion, fewest)
    weigh(b, len(rows), n, len(tables.pairs), criterion)


@compiled_in_place
def _fit_all(
    y: Doubles, placed: Placed, rows: Indices, noise: Noise, b: Batch, tables: Tables, criterion: int, given: Doubles,
    unspent: Floats, probes: Floats, mode_noise: Floats, shapes: Floats, sums: _Sums,
) -> None:  # fmt: skip
    n, slots, candidates = placed.windows.n, noise.plausible.shape[1], len(tables.pairs) * LANES
    near_an_end = local(LONGEST_WINDOW, shapes)
    for first in range(0, len(rows), BATCH):
        some = rows[first : first + BATCH]
        choose(y, placed, some, noise, b, tables, criterion, given[first:], unspent, probes, ALWAYS_TRIED)
        fit(b, len(some), tables, mode_noise)
        for w in range(len(some)):
            start, shape = placed.windows.starts[some[w]], shapes[-1]
            if _own_share(placed.windows, some[w], shapes, near_an_end):
                shape = near_an_end
            add_unfolded(b.change, w * b.folded, n, -1.0, placed.units[some[w]], shape, sums.values, start)
            if len(sums.variance):
                plausible = noise.plausible[divmod((start + n // 2) // SLOT, slots)]
                add_unfolded(b.variance, w * b.folded, n, 1.0, plausible, shape, sums.variance, start)
            dof = lam = width = like(b.weights, 0)
            for at in range(0, b.tried[w] * LANES, LANES):
                share = load(b.weights, w * candidates + at)
                dof, lam = dof + share * load(tables.descriptions, at), lam + share * load(tables.descriptions[1], at)
                width += share * load(tables.descriptions[2], at)
            for offset in range(-start % DIAGNOSTIC_STEP, n, DIAGNOSTIC_STEP):
                own, say = sums.choices[np.uintp((start + offset) // DIAGNOSTIC_STEP)], shape[offset]
                own[0], own[1] = own[0] + say * total(dof), own[1] + say * total(lam)
                own[2], own[3] = own[2] + say * total(width), own[3] + say


@inlined
def _own_share(windows: Windows, k: int, shapes: Floats, share: Floats) -> bool:
    """Near a segment's end, fill in window `k`'s share among those that overlap it. Returns whether it did."""
    n, starts, kinds = windows
    low, high, plain = k, k + 1, kinds[k] == INNER
    while low and starts[low - 1] + n > starts[k]:
        low, plain = low - 1, plain and kinds[low - 1] == INNER
    while high < len(starts) and starts[high] < starts[k] + n:
        high, plain = high + 1, plain and kinds[high] == INNER
    if plain and low < k < high - 1:
        return False
    for i in range(n):
        share[i] = 0
    for other in range(low, high):
        lead = starts[other] - starts[k]
        own, theirs = share[max(lead, 0) : n], shapes[kinds[other], max(-lead, 0) :]
        for i in range(n - abs(lead)):
            own[i] += theirs[i]
    for i in range(n):
        share[i] = shapes[kinds[k], i] / share[i]
    return True


@compiled_in_place
def _average(choices: Doubles) -> None:
    """NaN where no window reached."""
    for k in range(len(choices)):
        for field in range(3):
            choices[k, field] /= choices[k, 3]


@compiled
def _moments(y: Doubles, starts: Indices, n: int, variance: Doubles) -> Doubles:
    moments = np.empty((3, len(starts)))
    for k in range(len(starts)):
        samples, summed, energy = y[starts[k] :], 0.0, 0.0
        middle = samples[n // 2]
        for i in range(n):
            deviation = samples[i] - middle
            summed, energy = summed + deviation, energy + deviation * deviation
        energy, noise = max(energy - summed * summed / n, 0.0), mean_variance(variance, starts[k], n)
        # Noise-free samples still need a unit; one this small lets them through unchanged.
        noise = max(noise, (1e-100 if noise > 0 else 1e-26) * energy + TINY)
        moments[0, k], moments[1, k], moments[2, k] = middle + summed / n, math.sqrt(noise), energy / noise
    return moments
