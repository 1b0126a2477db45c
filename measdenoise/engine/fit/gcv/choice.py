"""The choice of λ and width in a batch of windows, and the fits that follow. Samples are in noise levels."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Floats, Indices
from measdenoise.engine.blocks.soft import nearness
from measdenoise.engine.fit.gcv.candidates import Candidates, Tables
from measdenoise.engine.simd.compiled import inlined, inner
from measdenoise.engine.simd.lanes import LANES, Lanes, like, load, lowest, store, total
from measdenoise.engine.simd.products import PAIRED, multiply, padded
from measdenoise.engine.simd.workspace import working
from measdenoise.rbf import criteria

BATCH = 64  # windows; enough that several need each narrow network, and share the passes over its tables
# Candidates within this many noise variances of the best score are averaged, the nearest most. Scores that close
# differ by chance, and an average of them is both more accurate and continuous in the input.
AVERAGING_REACH = 16.0
# GCV is blind to the noise's level, so it would call a broadband signal noise. Candidates that the noise model rates
# worse than the best by more than this many standard errors pay for the excess, steeply enough to be overruled.
RISK_LEEWAY, RISK_PENALTY = 0.25, 20.0
# A narrower network is tried where the last one's finer modes, or its leavings, are so many standard errors over noise.
NOTHING_LEFT, SOMETHING_LEFT = 2.0, 3.0
# Above this energy, what a network leaves cannot be told from a difference of energies in double precision.
VAST_ENERGY = 4e13

GCV, RISK, GIVEN = range(3)  # criteria; leave-one-out scores are worked out beforehand

gcv: Callable[..., Lanes] = inlined(criteria.gcv)
unbiased_risk: Callable[..., Lanes] = inlined(criteria.unbiased_risk)


class Batch(NamedTuple):
    """The state of some windows. Each array has a row for each, end to end.

    Attributes:
        parts: The folded samples, with a row every `folded` numbers.
        change, variance: The results, likewise: the fit less the samples, and its variance.
        z, shrunk: An entry for each mode.
        own, risk, weights: An entry for each candidate.
        channels: The window's row in the noise model.
        energy: That of its samples.
        outside, in_finer: The energy that the last network left, and that which its finer modes took.
        need: From 0 to 1: how far the next network is needed.
        tried: The networks that were scored.
        rows: Room for a choice of windows.
    """

    folded: int
    parts: Floats
    change: Floats
    variance: Floats
    z: Floats
    shrunk: Floats
    own: Floats
    risk: Floats
    weights: Floats
    energy: Floats
    outside: Floats
    in_finer: Floats
    need: Floats
    channels: Indices
    tried: Indices
    rows: Indices

    @classmethod
    def of(cls, among: Candidates) -> Batch:
        folded, dtype = padded(among.n + among.n % 2, PAIRED), among.unspent.dtype
        return cls(
            folded,
            *working("folded", (3, BATCH * folded), dtype),
            *working("modes", (2, BATCH * len(among.tables.finer)), dtype),
            *working("scores", (3, BATCH * among.lams.size), dtype),
            *np.empty((4, BATCH), dtype),
            *np.empty((3, BATCH), np.intp),
        )


@inner
def score(
    b: Batch, count: int, n: int, t: Tables, unspent: Floats, probes: Floats, criterion: int, fewest: int
) -> None:
    """Fill in `z`, `risk` and, for GCV, `own`, from the widest network on, until one leaves only noise."""
    networks, modes, half = len(t.pairs), len(t.finer), (n + 1) // 2
    for w in range(count):
        b.rows[w], b.need[w] = w, 1
    for k in range(networks):
        rows, first, last = b.rows[:count], t.bounds[k], t.bounds[k + 1]
        start, stop = padded(first, PAIRED), padded(last, PAIRED)  # the next network's first may come too
        multiply(b.parts, b.folded, t.analysis[start * half : stop * half], half, b.z[start:], modes, rows, True, False)
        for row in range(count):
            w, inside, in_finer = rows[row], like(b.z, 0), like(b.z, 0)
            for i in range(first, last, LANES):
                squared = load(b.z, w * modes + i) * load(b.z, w * modes + i)
                inside, in_finer = inside + squared, in_finer + squared * load(t.finer, i)
                store(b.shrunk, w * modes + i, squared)
            b.outside[w], b.in_finer[w] = max(b.energy[w] - total(inside), 0.0), total(in_finer)
            if t.last_is_full and k == networks - 1:
                b.outside[w] = 0
            elif b.energy[w] > VAST_ENERGY:
                _synthesise(b.z, t.synthesis, b.change, b.folded, t, k, rows[row : row + 1], False)
                b.outside[w] = _energy_between(b.change[w * b.folded :], b.parts[w * b.folded :], n)
        depth, candidates = 2 * t.pairs[k], networks * LANES
        missed = t.missed[first * LANES : (first + depth) * LANES]
        multiply(b.shrunk[first:], modes, missed, depth, b.risk[k * LANES :], candidates, rows, False, False)
        count = 0
        for w in rows:
            at, channel = w * candidates + k * LANES, b.channels[w]
            residual, left = load(b.risk, at) + b.outside[w], load(unspent[channel], k * LANES)
            if criterion == GCV:
                store(b.own, at, gcv(residual, max(left, 1e-17)))
            # A network that is barely needed must not enter with a jump.
            store(b.risk, at, unbiased_risk(residual, left, n) + (1 / b.need[w] - 1))
            if k + 1 >= fewest:
                beyond, finer = max(n - probes[channel, 2 * k], 1.0), max(probes[channel, 2 * k + 1], 1e-3)
                excess = max(
                    (b.outside[w] - beyond) / math.sqrt(2 * beyond), (b.in_finer[w] - finer) / math.sqrt(2 * finer)
                )
                b.need[w] = min(b.need[w], (excess - NOTHING_LEFT) / (SOMETHING_LEFT - NOTHING_LEFT))
            b.tried[w], b.rows[count], count = k + 1, w, count + (b.need[w] >= 1e-6)


@inner
def weigh(b: Batch, count: int, n: int, networks: int, criterion: int) -> None:
    """Fill in `weights` for the networks that were tried."""
    for w in range(count):
        first, last = w * networks * LANES, (w * networks + b.tried[w]) * LANES
        risk, best, sums = like(b.risk, np.inf), like(b.risk, np.inf), like(b.risk, 0)
        for at in range(first, last, LANES):
            risk = min(load(b.risk, at), risk)
        bar = lowest(risk) + RISK_LEEWAY * math.sqrt(2 * n)
        for at in range(first, last, LANES):
            scores = load(b.risk, at)
            if criterion != RISK:
                # Near n this is the score itself; it is bounded, so that the penalty can always overrule it.
                scores = 2 * n * (1 - 2 * n / (load(b.own, at) + n)) + RISK_PENALTY * max(scores - bar, 0)
            store(b.weights, at, scores)
            best = min(scores, best)
        for at in range(first, last, LANES):
            store(b.weights, at, nearness(load(b.weights, at) - lowest(best), AVERAGING_REACH))
            sums += load(b.weights, at)
        for at in range(first, last, LANES):
            store(b.weights, at, load(b.weights, at) * (1 / total(sums)))


@inner
def fit(b: Batch, count: int, t: Tables, mode_noise: Floats) -> None:
    """Fill in `change` for the weighted average of the fits.

    Given `mode_noise` (rows × modes), also fill in the posterior `variance`, which allows for bias.
    """
    networks, modes, with_variance = len(t.pairs), len(t.finer), mode_noise.shape[1] > 0
    # A full network gives what it removes, not what it keeps, so that a clean signal stays exact.
    reduced = networks - t.last_is_full
    for w in range(count):
        shares = like(b.weights, 0)
        for k in range(min(b.tried[w], reduced)):
            shares += load(b.weights, (w * networks + k) * LANES)
        for at in range(w * b.folded, (w + 1) * b.folded, LANES):
            store(b.change, at, load(b.parts, at) * -total(shares))
            if with_variance:
                store(b.variance, at, like(b.variance, 0))
    for k in range(networks):
        first, last, used = t.bounds[k], t.bounds[k + 1], 0
        for w in range(count):
            if k < b.tried[w]:
                b.need[w] = total(load(b.weights, (w * networks + k) * LANES))
                b.rows[used], used = w, used + (b.need[w] > 0)
        rows, removed = b.rows[:used], t.removed[first * LANES : last * LANES]
        multiply(b.weights[k * LANES :], networks * LANES, removed, LANES, b.shrunk[first:], modes, rows, False, False)
        for w in rows:
            for i in range(first, last, LANES):
                at, taken = w * modes + i, load(b.shrunk, w * modes + i)
                store(b.z, at, load(b.z, at) * (b.need[w] * (k < reduced) - taken))
                if with_variance:
                    store(b.shrunk, at, (b.need[w] - taken) * load(mode_noise[b.channels[w]], i))
        _synthesise(b.z, t.synthesis, b.change, b.folded, t, k, rows, True)
        if with_variance:
            _synthesise(b.shrunk, t.squared, b.variance, b.folded, t, k, rows, True)


@inner
def _synthesise(
    z: Floats, tables: Floats, target: Floats, folded: int, t: Tables, network: int, rows: Indices, adding: bool
) -> None:
    first, pairs = t.bounds[network], t.pairs[network]
    strips = tables[first // 2 * folded : (first // 2 + pairs) * folded]
    multiply(z[first:], len(t.finer), strips, pairs, target, folded, rows, True, adding)


@inner
def _energy_between(a: Floats, b: Floats, n: int) -> float:
    """Of two folded windows."""
    energy = 0.0
    for i in range(n):
        energy += (a[i] - b[i]) * (a[i] - b[i]) * (1 if n % 2 and i == n - 1 else 2)
    return energy
