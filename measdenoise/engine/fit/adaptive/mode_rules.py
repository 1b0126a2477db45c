"""How much of each sinusoidal mode to keep.

For a mode whose power is ρ times its noise, the evidence is greatest when it keeps the share 1 − 1/ρ, or drops out.
A rule fills in one window's `share`, and returns the number of modes beyond which all drop out.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Floats, Indices
from measdenoise.engine.blocks.soft import ramp
from measdenoise.engine.simd.compiled import inner
from measdenoise.engine.simd.lanes import LANE_NUMBERS, LANES, highest, like, load, local, local_rows, store, where

LONGEST = 2048  # samples in a window
MOST_MODES = LONGEST // 2 + 3 * LANES  # with room for whole lanes
THRESHOLD_MARGIN = 1.5  # over log n, which is about the largest ρ that noise gives in a window
# A weak mode is kept too if it lasts: if its ρ in nearby windows, capped so that no burst can decide, exceeds noise by
# this many standard errors.
CAP, BRIEF, LASTING = 4.0, 3.0, 5.0
HARMONIC_SPAN = 2  # and only within an octave above a strong mode; far from any signal, it is chance
BAND_GROWTH, NARROWEST_BAND = 0.4, 8  # pooled bands widen with frequency
DOUBTFUL_EXCESS, CLEAR_EXCESS = 1.5, 3.0  # a band's power over the noise, in standard errors
MODEL_ERROR = 0.1  # relative, of the noise model itself


class Pools(NamedTuple):
    """Overlapping bands: each one's share in each mode, the modes that it spans, and its standard error."""

    shares: Floats
    bounds: Indices
    error: Floats


@inner
def sparse_rule(
    powers: Floats, k: int, neighbours: Indices, colour: Floats, level: float, n: int, share: Floats
) -> int:
    """For tones, chirps and ring-downs: modes that stand out from noise, those beside them, and those that last.

    Window `k` has the noise `colour`·`level`. Its `neighbours`, itself among them, are rows of `powers`.
    """
    power, threshold, tops = powers[k], math.log(n) + THRESHOLD_MARGIN, like(share, 0)
    for i in range(0, len(power), LANES):
        tops = where(load(power, i) > load(colour, i) * (threshold * level), load(LANE_NUMBERS, 0) + (i + 1), tops)
    top = int(highest(tops))
    if not top:
        return 0
    near = min(HARMONIC_SPAN * top + 1, n // 2 + 1)
    strong, above = local(MOST_MODES, share), local_rows(2, MOST_MODES, share)
    strong[LANES - 1] = 0
    for i in range(0, near, LANES):
        doubt = min(max(load(colour, i) * (threshold * level) / load(power, i), 0.01), 1)
        store(strong, LANES + i, 1 - (doubt * doubt) * (doubt * doubt))
        store(above, i, like(share, 0))
    strong[LANES + near], strongest = 0, np.float32(0)
    for mode in range(top - 1, -1, -1):
        strongest = max(strongest, strong[LANES + mode])
        for each in range(HARMONIC_SPAN):
            above[HARMONIC_SPAN * mode + each] = strongest
    for i in range(0, near, LANES):
        inverse, excess, windows = 1 / (load(colour, i) * level), like(share, 0), len(neighbours)
        for row in neighbours:
            excess += min(load(powers[row], i) * inverse, CAP) - 1
        ratio = load(power, i) * inverse
        beside = max(load(strong, LANES + i - 1), load(strong, LANES + i + 1)) * (1 - 1 / ratio)
        lasts = (excess * (1 / math.sqrt(windows)) - BRIEF) * (1 / (LASTING - BRIEF))
        signal = max(excess * (1 / windows) + ratio - 1, 0) * 0.5
        lasting = min(max(lasts, 0), load(above, i)) * signal / (1 + signal)
        store(share, i, max(load(strong, LANES + i), max(beside, lasting)))
    return near


@inner
def pooled_rule(power: Floats, colour: Floats, level: float, pools: Pools, share: Floats) -> int:
    """For signals that are random processes: neighbouring modes share a λ, which makes this a Wiener filter."""
    near = 0
    for mode in range(len(power)):
        share[mode] = 0
    for band in range(len(pools.error)):
        own = slice(pools.bounds[band, 0], pools.bounds[band, 1])
        powers, colours, shares, weights = power[own], colour[own], share[own], pools.shares[band, own]
        signal = noise = np.float32(0)
        for i in range(len(weights)):
            signal, noise = signal + weights[i] * powers[i], noise + weights[i] * colours[i]
        ratio = signal / (noise * level)
        kept = np.float32((1 - 1 / ratio) * ramp((ratio - 1) / pools.error[band], DOUBTFUL_EXCESS, CLEAR_EXCESS))
        if kept > 0:
            near = own.stop
            for i in range(len(weights)):
                shares[i] += kept * weights[i]
    return near


@lru_cache(8)
def pools(modes: int) -> Pools:
    centres = [0.0]
    while centres[-1] < modes - 1:
        centres.append(centres[-1] + max(NARROWEST_BAND, BAND_GROWTH * centres[-1]))
    shares = np.array([np.interp(np.arange(modes), centres, band) for band in np.eye(len(centres))], np.float32)
    bounds = np.array([np.flatnonzero(band)[[0, -1]] + [0, 1] for band in shares], np.intp)
    # The taper correlates neighbouring modes.
    return Pools(shares, bounds, np.sqrt(1.5 * (shares**2).sum(1) / shares.sum(1) ** 2 + MODEL_ERROR**2))
