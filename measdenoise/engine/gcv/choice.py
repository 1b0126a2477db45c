"""The choice of λ and width in one window, and the fit that follows. Samples are in multiples of the noise level."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Floats, Precision, Real
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.gcv.candidates import Candidates, Tables
from measdenoise.engine.products import accumulate, aligned_zeros, energy_of, fill, project
from measdenoise.engine.soft import nearness
from measdenoise.rbf import criteria

# Candidates within this many noise variances of the best score are averaged, the nearest most. Scores that close
# differ by chance, and an average of them is both more accurate and continuous in the input.
AVERAGING_REACH = 16.0
# GCV is blind to the noise's level, so it would call a broadband signal noise. Candidates that the noise model rates
# worse than the best by more than this many standard errors pay for the excess, steeply enough to be overruled.
RISK_LEEWAY, RISK_PENALTY = 0.25, 20.0
# A narrower network is tried where the last one's finer modes, or its leavings, are so many standard errors over noise.
NOTHING_LEFT, SOMETHING_LEFT = 2.0, 3.0
LARGEST_ROUNDING = 0.01  # noise variances

GCV, RISK, GIVEN = range(3)  # criteria; leave-one-out scores are worked out beforehand

_gcv: Callable[..., Real] = compiled(criteria.gcv)
_unbiased_risk: Callable[..., Real] = compiled(criteria.unbiased_risk)


class Scratch(NamedTuple):
    """One window's state.

    Attributes:
        folded: Sums and differences of the samples that lie opposite each other (2 × half a window).
        parts: The even and odd parts of a fit, likewise.
        change, variance: The results: the fit less the samples, and half a window of its variance.
        own, risk, weights: An entry for each candidate.
    """

    frame: Floats
    change: Floats
    folded: Floats
    parts: Floats
    variance: Floats
    z: Floats
    shrunk: Floats
    own: Floats
    risk: Floats
    weights: Floats

    @classmethod
    def of(cls, among: Candidates) -> Scratch:
        (modes, half), count = among.tables.halves.shape, among.lams.size
        shapes = [(among.n,)] * 2 + [(2, half)] * 2 + [(half,)] + [(modes,)] * 2 + [(count,)] * 3
        return cls(*(aligned_zeros(shape, among.tables.halves.dtype) for shape in shapes))


@compiled_in_place
def score(s: Scratch, tables: Tables, unspent: Floats, probes: Floats, criterion: int, fewest: int) -> int:
    """Fill in `z`, `risk` and, for GCV, `own`, from the widest network on. Returns how many were tried."""
    real: Precision = s.frame.dtype.type
    n, lams, networks = len(s.frame), tables.missed.shape[1], len(tables.removed)
    for i in range(s.folded.shape[1]):
        near, far = s.frame[i], s.frame[np.uintp(n - 1 - i)]
        s.folded[0, i], s.folded[1, i] = near + far, near - far
    if n % 2:
        s.folded[0, -1] /= 2
    energy, need = energy_of(s.frame), 1.0
    for k in range(networks):
        modes, own = slice(tables.bounds[2 * k], tables.bounds[2 * k + 2]), slice(k * lams, (k + 1) * lams)
        z, squared, risk, left, gcv = s.z[modes], s.shrunk[modes], s.risk[own], unspent[own], s.own[own]
        for odd in range(2):
            some = slice(tables.bounds[2 * k + odd], tables.bounds[2 * k + odd + 1])
            project(s.folded[odd], tables.halves[some], s.z[some])
        outside = max(energy - energy_of(z), 0)
        if tables.last_is_full and k == networks - 1:
            outside = 0
        elif energy * np.finfo(s.frame.dtype).eps > LARGEST_ROUNDING:  # the difference would say nothing
            _clear(s)
            _add_modes(s, tables, k)
            _unfold(s, real(1))
            outside = energy_of(s.change)
        in_finer, finer_modes = real(0), tables.finer[modes]
        for i in range(len(z)):
            squared[i] = z[i] * z[i]
            in_finer += squared[i] * finer_modes[i]
        fill(risk, outside)
        accumulate(risk, squared, tables.missed[modes])
        doubt = real(1 / need - 1)  # a network that is barely needed must not enter with a jump
        for i in range(lams):
            gcv[i] = _gcv(risk[i], max(left[i], real(1e-17))) if criterion == GCV else gcv[i]
            risk[i] = _unbiased_risk(risk[i], left[i], real(n)) + doubt
        if k + 1 >= fewest:
            beyond, finer = max(n - probes[2 * k], 1), max(probes[2 * k + 1], 1e-3)
            excess = max((outside - beyond) / np.sqrt(2 * beyond), (in_finer - finer) / np.sqrt(2 * finer))
            need = min(need, (excess - NOTHING_LEFT) / (SOMETHING_LEFT - NOTHING_LEFT))
            if need < 1e-6:
                return k + 1
    return networks


@compiled_in_place
def weigh(s: Scratch, count: int, criterion: int) -> None:
    """Fill in `weights` from the first `count` scores."""
    real, n, scores = s.frame.dtype.type, s.frame.dtype.type(len(s.frame)), s.weights[:count]
    fill(s.weights, 0)
    bar = _least(s.risk[:count]) + real(RISK_LEEWAY * np.sqrt(2 * n))
    for i in range(count):
        # Near n this is the score itself; it is bounded, so that the penalty can always overrule it.
        own = (n + n) * (real(1) - (n + n) / (s.own[i] + n)) + real(RISK_PENALTY) * max(s.risk[i] - bar, real(0))
        scores[i] = s.risk[i] if criterion == RISK else own
    best, total = _least(scores), real(0)
    for i in range(count):
        scores[i] = nearness(scores[i] - best, real(AVERAGING_REACH))
        total += scores[i]
    for i in range(count):
        scores[i] /= total


@compiled_in_place
def fit(s: Scratch, tables: Tables, networks: int, mode_noise: Floats) -> None:
    """Fill in `change` for the weighted average of the fits.

    Given `mode_noise`, also fill in the posterior `variance`, which allows for bias.
    """
    lams, reduced_share = tables.missed.shape[1], s.frame.dtype.type(0)
    _clear(s)
    fill(s.variance, 0)
    for k in range(networks):
        modes, weights = slice(tables.bounds[2 * k], tables.bounds[2 * k + 2]), s.weights[k * lams : (k + 1) * lams]
        share = s.frame.dtype.type(0)
        for i in range(lams):
            share += weights[i]
        if not share:
            continue
        z, taken, noise = s.z[modes], s.shrunk[modes], mode_noise[modes]
        fill(taken, 0)
        accumulate(taken, weights, tables.removed[k])
        # A full network gives what it removes, not what it keeps, so that a clean signal stays exact.
        passed = share - share if tables.last_is_full and k == len(tables.removed) - 1 else share
        reduced_share += passed
        for i in range(len(z)):
            z[i] *= passed - taken[i]
        _add_modes(s, tables, k)
        if len(noise):
            for i in range(len(z)):
                taken[i] = (share - taken[i]) * noise[i]
            accumulate(s.variance, taken, tables.squared_halves[modes])
    _unfold(s, reduced_share)


@compiled_in_place
def _clear(s: Scratch) -> None:
    fill(s.parts[0], 0)
    fill(s.parts[1], 0)


@compiled_in_place
def _add_modes(s: Scratch, tables: Tables, network: int) -> None:
    for odd in range(2):
        some = slice(tables.bounds[2 * network + odd], tables.bounds[2 * network + odd + 1])
        accumulate(s.parts[odd], s.z[some], tables.halves[some])


@compiled_in_place
def _unfold(s: Scratch, share: Real) -> None:
    """`change` becomes the sum of `parts`, less a share of the samples."""
    n, even, odd = len(s.frame), s.parts[0], s.parts[1]
    for i in range(len(even)):
        s.change[i] = even[i] + odd[i] - share * s.frame[i]
    for i in range(n // 2):
        far = np.uintp(n - 1 - i)
        s.change[far] = even[i] - odd[i] - share * s.frame[far]


@compiled_in_place
def _least(scores: Floats) -> float:
    least = scores[0]
    for each in scores:
        least = each if each < least else least
    return least
