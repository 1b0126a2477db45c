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
from measdenoise.engine.fit.gcv.choice import BATCH, Batch, Scoring, fit, score, weigh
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
# A window's unit of noise variance is at least this share of its energy, so that its scores stay finite. Noise-free
# samples still need a unit, and one as small as the second lets them through unchanged.
LEAST_NOISE, NOISE_FREE_UNIT = 1e-100, 1e-26
LEAST_REMOVED = 1e-15  # the share of a mode; leave-one-out would be 0/0 if none were removed


class Placed(NamedTuple):
    """Windows, with each one's mean, its noise level, and its energy about the mean in noise variances."""

    windows: Windows
    means: Doubles
    units: Doubles
    energies: Doubles


class _Sums(NamedTuple):
    """The blend of the windows' fits, as flat arrays."""

    values: Doubles
    variance: Doubles  # empty unless asked for
    choices: Doubles  # at each diagnostic sample: weighted sums of the three `descriptions`, and their weight


class _Setup(NamedTuple):
    """What the windows of one length and precision share."""

    tables: Tables
    scoring: Scoring
    mode_noise: Floats  # rows × modes; empty unless the variance is asked for
    tapers: Floats


def reach(settings: Settings) -> int:
    """Return the length of a window, which is how far the method reads from a wanted sample."""
    return settings.window or DEFAULT_WINDOW


def smooth_gcv(y: Doubles, layout: Layout, noise: Noise, settings: Settings) -> Smoothed:
    """Fit every window that touches the wanted samples, which must begin and end at diagnostic ones."""
    values = working("gcv values", layout.size)
    variance = working("gcv variance", layout.size * settings.std)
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
                setup = _Setup(
                    among.tables,
                    Scoring(criterion, given, unspent, probes, ALWAYS_TRIED),
                    mode_noise=noise.seen_through(among.response) if settings.std else np.empty((0, 0), dtype),
                    tapers=_tapers(windows.n),
                )
                _fit_all(y, placed, rows, noise, Batch.of(among), setup, sums)
    _average(sums.choices)
    return Smoothed(values, variance if settings.std else None, sums.choices[:, :3])


@lru_cache(32)
def _tapers(n: int) -> Floats:
    """Return the `tapers`, and one more row: an inner window's share among evenly spaced ones."""
    shapes = tapers(n, np.float64, 1 - 1 / OVERLAP)
    hop = hop_of(n, OVERLAP)
    beside = np.pad(shapes[INNER], hop)
    return aligned(np.vstack([shapes, shapes[INNER] / (beside[:n] + shapes[INNER] + beside[-n:])]), np.float32)


def place(y: Doubles, windows: Windows, noise: Noise) -> Placed:
    return Placed(windows, *_moments(y, windows.starts, windows.n, noise.variance.ravel()))


def criterion_for(
    y: Doubles, placed: Placed, rows: Indices, among: Candidates, settings: Settings
) -> tuple[int, Doubles]:
    """Return the criterion's code, and for leave-one-out its scores (these windows × candidates)."""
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
        scores.append(leave_one_out(z, rest, modes.vectors, np.maximum(modes.removed(lams), LEAST_REMOVED)))
    return choice.GIVEN, np.hstack(scores)


@inner
def choose(
    y: Doubles, placed: Placed, rows: Indices, noise: Noise, b: Batch, tables: Tables, scoring: Scoring, first: int
) -> None:
    """Weigh the candidates in these windows, whose given scores begin at row `first`."""
    n = placed.windows.n
    given = scoring.given
    for w in range(len(rows)):
        k = rows[w]
        start = placed.windows.starts[k]
        fold(y, start, n, placed.means[k], 1 / placed.units[k], b.parts, w * b.folded)
        b.energy[w] = placed.energies[k]
        b.channels[w] = row_of(noise, start)
        for i in range(given.shape[1]):
            b.own[w * given.shape[1] + i] = given[first + w, i]
    score(b, len(rows), n, tables, scoring)
    weigh(b, len(rows), n, len(tables.pairs), scoring.criterion)


@compiled_in_place
def _fit_all(y: Doubles, placed: Placed, rows: Indices, noise: Noise, b: Batch, setup: _Setup, sums: _Sums) -> None:
    """Fit these windows, a batch at a time, and add each to `sums` by its share among those that overlap it."""
    n = placed.windows.n
    slots = noise.plausible.shape[1]
    near_an_end = local(LONGEST_WINDOW, setup.tapers)
    for first in range(0, len(rows), BATCH):
        some = rows[first : first + BATCH]
        choose(y, placed, some, noise, b, setup.tables, setup.scoring, first)
        fit(b, len(some), setup.tables, setup.mode_noise)
        for w in range(len(some)):
            start = placed.windows.starts[some[w]]
            share = near_an_end if _own_share(placed.windows, some[w], setup.tapers, near_an_end) else setup.tapers[-1]
            add_unfolded(b.change, w * b.folded, n, -1.0, placed.units[some[w]], share, sums.values, start)
            if len(sums.variance):
                plausible = noise.plausible[divmod((start + n // 2) // SLOT, slots)]
                add_unfolded(b.variance, w * b.folded, n, 1.0, plausible, share, sums.variance, start)
            _add_choices(b, w, setup.tables, share[:n], start, sums.choices)


@inlined
def _add_choices(b: Batch, w: int, tables: Tables, share: Floats, start: int, choices: Doubles) -> None:
    """Add window `w`'s mean freedom, log λ and log width to the `choices` at the diagnostic samples that it covers."""
    dof = lam = width = like(b.weights, 0)
    for at in range(0, b.tried[w] * LANES, LANES):
        weight = load(b.weights, w * len(tables.pairs) * LANES + at)
        dof += weight * load(tables.descriptions[0], at)
        lam += weight * load(tables.descriptions[1], at)
        width += weight * load(tables.descriptions[2], at)
    for offset in range(-start % DIAGNOSTIC_STEP, len(share), DIAGNOSTIC_STEP):
        own = choices[np.uintp((start + offset) // DIAGNOSTIC_STEP)]
        say = share[offset]
        own[0] += say * total(dof)
        own[1] += say * total(lam)
        own[2] += say * total(width)
        own[3] += say


@inlined
def _own_share(windows: Windows, k: int, shapes: Floats, share: Floats) -> bool:
    """Near a segment's end, fill in window `k`'s share among those that overlap it. Returns whether it did."""
    n, starts, kinds = windows
    low, high = k, k + 1
    plain = kinds[k] == INNER
    while low and starts[low - 1] + n > starts[k]:
        low -= 1
        plain = plain and kinds[low] == INNER
    while high < len(starts) and starts[high] < starts[k] + n:
        plain = plain and kinds[high] == INNER
        high += 1
    if plain and low < k < high - 1:
        return False
    for i in range(n):
        share[i] = 0
    for other in range(low, high):
        lead = starts[other] - starts[k]
        own = share[max(lead, 0) : n]
        theirs = shapes[kinds[other], max(-lead, 0) :]
        for i in range(n - abs(lead)):
            own[i] += theirs[i]
    for i in range(n):
        share[i] = shapes[kinds[k], i] / share[i]
    return True


@compiled_in_place
def _average(choices: Doubles) -> None:
    """Divide the sums by their weight, which gives NaN where no window reached."""
    for k in range(len(choices)):
        for field in range(3):
            choices[k, field] /= choices[k, 3]


@compiled
def _moments(y: Doubles, starts: Indices, n: int, variance: Doubles) -> Doubles:
    """Return three rows: each window's mean, its noise level, and its energy about the mean in noise variances."""
    moments = np.empty((3, len(starts)))
    for k in range(len(starts)):
        samples = y[starts[k] :]
        middle = samples[n // 2]  # taken out first, so that a large offset costs no precision
        summed = energy = 0.0
        for i in range(n):
            deviation = samples[i] - middle
            summed += deviation
            energy += deviation * deviation
        energy = max(energy - summed * summed / n, 0.0)
        noise = mean_variance(variance, starts[k], n)
        noise = max(noise, (LEAST_NOISE if noise > 0 else NOISE_FREE_UNIT) * energy + TINY)
        moments[0, k] = middle + summed / n
        moments[1, k] = math.sqrt(noise)
        moments[2, k] = energy / noise
    return moments
