"""The choice of λ and width in a batch of windows, and the fits that follow. Samples are in noise levels.

`score` tries the networks from the widest on, `weigh` turns the scores into weights, and `fit` averages the candidates
by those. The formulas of the criteria are in `measdenoise.rbf.criteria`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles, Floats, Indices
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
LEAST_NEED = 1e-6  # a network that is needed less is not tried
# These floors keep the divisions finite where a network takes all of the noise, or its finer modes take none.
LEAST_UNSPENT, LEAST_NOISE_OUTSIDE, LEAST_NOISE_IN_FINER = 1e-17, 1.0, 1e-3
# Above this energy, what a network leaves cannot be told from a difference of energies in double precision.
VAST_ENERGY = 4e13

GCV, RISK, GIVEN = range(3)  # criteria; leave-one-out scores are worked out beforehand

gcv: Callable[..., Lanes] = inlined(criteria.gcv)
unbiased_risk: Callable[..., Lanes] = inlined(criteria.unbiased_risk)


class Batch(NamedTuple):
    """The state of some windows. Each array has a row for each, end to end.

    Attributes:
        parts: The folded samples, with a row every `folded` numbers.
        change, variance: The fit less the samples, and its variance, folded in the same way.
        z: The projection on each mode.
        shrunk: Room for a number for each mode.
        own: Each candidate's score by GCV or leave-one-out.
        risk: Each candidate's unbiased risk.
        weights: Each candidate's weight in the average.
        channels: The window's row in the noise model.
        energy: The energy of the window's samples.
        outside, in_finer: The energy that the last network left, and that which its finer modes took.
        need: How far the next network is needed, from 0 to 1. `fit` reuses it for a network's total weight.
        tried: The number of networks that were scored.
        rows: Room for a list of the windows that a step concerns.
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
        folded = padded(among.n + among.n % 2, PAIRED)
        dtype = among.unspent.dtype
        return cls(
            folded,
            *working("folded", (3, BATCH * folded), dtype),
            *working("modes", (2, BATCH * len(among.tables.finer)), dtype),
            *working("scores", (3, BATCH * among.lams.size), dtype),
            *np.empty((4, BATCH), dtype),
            *np.empty((3, BATCH), np.intp),
        )


class Scoring(NamedTuple):
    """How candidates are scored.

    Attributes:
        criterion: `GCV`, `RISK` or `GIVEN`.
        given: The scores for `GIVEN` (windows × candidates).
        unspent, probes: The tables of `Candidates`, seen through each row's noise.
        fewest: The number of networks that are tried even if the first leaves only noise.
    """

    criterion: int
    given: Doubles
    unspent: Floats
    probes: Floats
    fewest: int


# The rules


@inlined
def _standard_errors_over(energy: float, noise: float) -> float:
    """Return how far an energy exceeds what noise gives, whose variance is twice its mean, as for χ²."""
    return (energy - noise) / math.sqrt(2 * noise)


@inlined
def _need_of_next(outside: float, noise_outside: float, in_finer: float, noise_in_finer: float) -> float:
    """Return how far a narrower network is needed: 0 or less if this one left only noise, 1 or more if clearly not."""
    excess = max(
        _standard_errors_over(outside, max(noise_outside, LEAST_NOISE_OUTSIDE)),
        _standard_errors_over(in_finer, max(noise_in_finer, LEAST_NOISE_IN_FINER)),
    )
    return (excess - NOTHING_LEFT) / (SOMETHING_LEFT - NOTHING_LEFT)


@inlined
def _entry_cost(need: float) -> float:
    """Return what is added to the risk of a network that is barely needed, so that it does not enter with a jump."""
    return 1 / need - 1


@inlined
def _highest_fair_risk(least_risk: float, n: int) -> float:
    return least_risk + RISK_LEEWAY * math.sqrt(2 * n)


@inlined
def _vetoed_score(own: Lanes, risk: Lanes, fair_risk: float, n: int) -> Lanes:
    """Return a criterion's score, plus a penalty for any risk above the fair one.

    Near n the first term changes as the score does. It is bounded, so that the penalty can always overrule it.
    """
    return 2 * n * (1 - 2 * n / (own + n)) + RISK_PENALTY * max(risk - fair_risk, 0)


# The loops


@inner
def score(b: Batch, count: int, n: int, t: Tables, scoring: Scoring) -> None:
    """Fill in `z`, `risk` and, for GCV, `own`, from the widest network on, until one leaves only noise."""
    modes = len(t.finer)
    candidates = len(t.pairs) * LANES
    for w in range(count):
        b.rows[w] = w
        b.need[w] = 1
    for k in range(len(t.pairs)):
        rows = b.rows[:count]
        _project(b, rows, n, t, k)
        first, depth = t.bounds[k], 2 * t.pairs[k]
        missed = t.missed[first * LANES : (first + depth) * LANES]
        # The energy that each λ removes from the modes is Σ removed²·z². It passes through `risk`.
        multiply(b.shrunk[first:], modes, missed, depth, b.risk[k * LANES :], candidates, rows, False, False)
        count = 0
        for w in rows:
            at = w * candidates + k * LANES
            channel = b.channels[w]
            residual = load(b.risk, at) + b.outside[w]
            unspent = load(scoring.unspent[channel], k * LANES)
            if scoring.criterion == GCV:
                store(b.own, at, gcv(residual, max(unspent, LEAST_UNSPENT)))
            store(b.risk, at, unbiased_risk(residual, unspent, n) + _entry_cost(b.need[w]))
            if k + 1 >= scoring.fewest:
                noise_outside = n - scoring.probes[channel, 2 * k]
                noise_in_finer = scoring.probes[channel, 2 * k + 1]
                b.need[w] = min(b.need[w], _need_of_next(b.outside[w], noise_outside, b.in_finer[w], noise_in_finer))
            b.tried[w] = k + 1
            b.rows[count] = w
            count += b.need[w] >= LEAST_NEED


@inlined
def _project(b: Batch, rows: Indices, n: int, t: Tables, k: int) -> None:
    """For network `k` and these windows, fill in `z`, its squares in `shrunk`, `outside` and `in_finer`."""
    modes, half = len(t.finer), (n + 1) // 2
    first, last = t.bounds[k], t.bounds[k + 1]
    start, stop = padded(first, PAIRED), padded(last, PAIRED)  # the next network's first modes may come too
    multiply(b.parts, b.folded, t.analysis[start * half : stop * half], half, b.z[start:], modes, rows, True, False)
    for row in range(len(rows)):
        w = rows[row]
        inside = in_finer = like(b.z, 0)
        for i in range(first, last, LANES):
            squared = load(b.z, w * modes + i) * load(b.z, w * modes + i)
            inside += squared
            in_finer += squared * load(t.finer, i)
            store(b.shrunk, w * modes + i, squared)
        b.outside[w] = max(b.energy[w] - total(inside), 0.0)
        b.in_finer[w] = total(in_finer)
        if t.last_is_full and k == len(t.pairs) - 1:
            b.outside[w] = 0
        elif b.energy[w] > VAST_ENERGY:
            _synthesise(b.z, t.synthesis, b.change, b.folded, t, k, rows[row : row + 1], adding=False)
            b.outside[w] = _energy_between(b.change[w * b.folded :], b.parts[w * b.folded :], n)


@inner
def weigh(b: Batch, count: int, n: int, networks: int, criterion: int) -> None:
    """Fill in `weights` for the networks that were tried."""
    for w in range(count):
        first, last = w * networks * LANES, (w * networks + b.tried[w]) * LANES
        least_risk = best = like(b.risk, np.inf)
        for at in range(first, last, LANES):
            least_risk = min(load(b.risk, at), least_risk)
        fair_risk = _highest_fair_risk(lowest(least_risk), n)
        for at in range(first, last, LANES):
            risk = load(b.risk, at)
            scores = risk if criterion == RISK else _vetoed_score(load(b.own, at), risk, fair_risk, n)
            store(b.weights, at, scores)
            best = min(scores, best)
        sums = like(b.risk, 0)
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
    networks, modes = len(t.pairs), len(t.finer)
    with_variance = mode_noise.shape[1] > 0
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
        first, last = t.bounds[k], t.bounds[k + 1]
        used = 0
        for w in range(count):
            if k < b.tried[w]:
                b.need[w] = total(load(b.weights, (w * networks + k) * LANES))
                b.rows[used] = w
                used += b.need[w] > 0
        rows = b.rows[:used]
        removed = t.removed[first * LANES : last * LANES]
        # The weighted sum over λs of the share that is removed from each mode passes through `shrunk`.
        multiply(b.weights[k * LANES :], networks * LANES, removed, LANES, b.shrunk[first:], modes, rows, False, False)
        for w in rows:
            for i in range(first, last, LANES):
                at = w * modes + i
                taken = load(b.shrunk, at)
                store(b.z, at, load(b.z, at) * (b.need[w] * (k < reduced) - taken))
                if with_variance:
                    store(b.shrunk, at, (b.need[w] - taken) * load(mode_noise[b.channels[w]], i))
        _synthesise(b.z, t.synthesis, b.change, b.folded, t, k, rows, adding=True)
        if with_variance:
            _synthesise(b.shrunk, t.squared, b.variance, b.folded, t, k, rows, adding=True)


@inner
def _synthesise(
    z: Floats, tables: Floats, target: Floats, folded: int, t: Tables, network: int, rows: Indices, adding: bool
) -> None:
    """For these windows, turn a network's modes `z` into folded samples, and write or add them to `target`."""
    first, pairs = t.bounds[network], t.pairs[network]
    strips = tables[first // 2 * folded : (first // 2 + pairs) * folded]
    multiply(z[first:], len(t.finer), strips, pairs, target, folded, rows, True, adding)


@inner
def _energy_between(a: Floats, b: Floats, n: int) -> float:
    """Return the energy of the difference between two folded windows."""
    energy = 0.0
    for i in range(n):
        energy += (a[i] - b[i]) * (a[i] - b[i]) * (1 if n % 2 and i == n - 1 else 2)
    return energy
