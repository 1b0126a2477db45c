"""How much of each sinusoidal mode a spectral fit keeps.

For a mode whose power is ρ times its noise, the evidence is greatest when it keeps the share 1 − 1/ρ, or drops out.
`sparse_shares` and `wiener_shares` each fill in one window's `share`, and return the number of modes beyond which all
drop out. In both, the noise in the modes is `colour` × `level`.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Floats, Indices, Real
from measdenoise.engine.blocks.soft import ramp
from measdenoise.engine.simd.compiled import inlined, inner
from measdenoise.engine.simd.lanes import (
    LANE_NUMBERS,
    LANES,
    Lanes,
    highest,
    like,
    load,
    local,
    local_rows,
    store,
    where,
)

THRESHOLD_MARGIN = 1.5  # over log n, which is about the largest ρ that noise gives in a window
LEAST_DOUBT = 0.01  # a mode that is further above the threshold than by this ratio is kept whole
# A weak mode is kept too if it lasts through nearby windows.
CAP = 4.0  # on its ρ in each of them, so that no burst can decide
BRIEF, LASTING = 3.0, 5.0  # standard errors over noise, from which it is kept in part, and in full
HARMONIC_SPAN = 2  # it must lie no more than an octave above a strong mode; far from any signal, it is chance

BAND_GROWTH, NARROWEST_BAND = 0.4, 8  # pooled bands are this share of their frequency apart, or this many modes
DOUBTFUL_EXCESS, CLEAR_EXCESS = 1.5, 3.0  # standard errors over noise, from which a band is kept in part, and in full
MODEL_ERROR = 0.1  # the relative error of the noise model itself
TAPER_CORRELATION = 1.5  # the taper correlates neighbouring modes, so a band's power has this many times the variance

_LONGEST = 2048  # samples in a window
_MOST_MODES = _LONGEST // 2 + 3 * LANES  # with room for whole lanes


class Pools(NamedTuple):
    """Overlapping triangular bands of modes.

    Attributes:
        weights: Each band's weight in each mode (bands × modes). A mode's weights sum to 1.
        bounds: The range of modes that each band spans.
        error: The standard error of each band's ρ, where it holds only noise.
    """

    weights: Floats
    bounds: Indices
    error: Floats


@lru_cache(8)
def pools(modes: int) -> Pools:
    centres = [0.0]
    while centres[-1] < modes - 1:
        centres.append(centres[-1] + max(NARROWEST_BAND, BAND_GROWTH * centres[-1]))
    weights = np.array([np.interp(np.arange(modes), centres, band) for band in np.eye(len(centres))], np.float32)
    bounds = np.array([np.flatnonzero(band)[[0, -1]] + [0, 1] for band in weights], np.intp)
    variance = TAPER_CORRELATION * (weights**2).sum(1) / weights.sum(1) ** 2
    return Pools(weights, bounds, np.sqrt(variance + MODEL_ERROR**2))


# The rules


@inlined
def _chance_limit(n: int) -> float:
    """Return the ρ above which a mode is strong: noise alone seldom gives as much in a window of `n` samples."""
    return math.log(n) + THRESHOLD_MARGIN


@inlined
def _strong_share(power: Lanes, threshold: Lanes) -> Lanes:
    """Return 1 − (threshold / power)⁴, which is 0 up to the threshold and soon 1 above it."""
    doubt = min(max(threshold / power, LEAST_DOUBT), 1)
    return 1 - (doubt * doubt) * (doubt * doubt)


@inlined
def _share_beside(rho: Lanes, strong_below: Lanes, strong_above: Lanes) -> Lanes:
    """Return 1 − 1/ρ, as far as a mode on either side is strong. The taper spreads a tone over its neighbours."""
    return max(strong_below, strong_above) * (1 - 1 / rho)


@inlined
def _capped_excess(rho: Lanes) -> Lanes:
    return min(rho, CAP) - 1


@inlined
def _lasting_share(rho: Lanes, excess: Lanes, windows: int, support: Lanes) -> Lanes:
    """Return s / (1 + s), as far as the mode lasts and has the `support` of a strong one.

    `excess` is the sum of `_capped_excess` over some `windows`. The signal's power s is the mean of two estimates: that
    from those windows, and ρ − 1 from this one.
    """
    lasts = (excess * (1 / math.sqrt(windows)) - BRIEF) * (1 / (LASTING - BRIEF))
    signal = max(excess * (1 / windows) + rho - 1, 0) * 0.5
    return min(max(lasts, 0), support) * signal / (1 + signal)


@inlined
def _band_share(rho: Real, error: Real) -> Real:
    """Return 1 − 1/ρ, as far as the band's ρ exceeds 1 by more than its standard `error` explains."""
    return (1 - 1 / rho) * ramp((rho - 1) / error, DOUBTFUL_EXCESS, CLEAR_EXCESS)


# The loops


@inner
def sparse_shares(
    powers: Floats, k: int, neighbours: Indices, colour: Floats, level: float, n: int, share: Floats
) -> int:
    """For tones, chirps and ring-downs: keep modes that stand out from noise, those beside them, and those that last.

    The window is row `k` of `powers`. Its `neighbours`, itself among them, are other rows.
    """
    power = powers[k]
    threshold = _chance_limit(n) * level
    tops = like(share, 0)
    for i in range(0, len(power), LANES):
        tops = where(load(power, i) > load(colour, i) * threshold, load(LANE_NUMBERS, 0) + (i + 1), tops)
    top = int(highest(tops))  # one past the highest strong mode
    if not top:
        return 0
    count = min(HARMONIC_SPAN * top + 1, n // 2 + 1)

    strong = local(_MOST_MODES, share)  # mode 0 lies at `LANES`, with a zero before it and one after the last
    support = local_rows(2, _MOST_MODES, share)  # the largest strong share from an octave below each mode upwards
    strong[LANES - 1] = 0
    for i in range(0, count, LANES):
        store(strong, LANES + i, _strong_share(load(power, i), load(colour, i) * threshold))
        store(support, i, like(share, 0))
    strong[LANES + count] = 0
    strongest = np.float32(0)
    for mode in range(top - 1, -1, -1):
        strongest = max(strongest, strong[LANES + mode])
        for each in range(HARMONIC_SPAN):
            support[HARMONIC_SPAN * mode + each] = strongest

    for i in range(0, count, LANES):
        inverse_noise = 1 / (load(colour, i) * level)
        excess = like(share, 0)
        for row in neighbours:
            excess += _capped_excess(load(powers[row], i) * inverse_noise)
        rho = load(power, i) * inverse_noise
        beside = _share_beside(rho, load(strong, LANES + i - 1), load(strong, LANES + i + 1))
        lasting = _lasting_share(rho, excess, len(neighbours), load(support, i))
        store(share, i, max(load(strong, LANES + i), max(beside, lasting)))
    return count


@inner
def wiener_shares(power: Floats, colour: Floats, level: float, pools: Pools, share: Floats) -> int:
    """For signals that are random processes: neighbouring modes share a λ, which makes this a Wiener filter."""
    count = 0
    for mode in range(len(power)):
        share[mode] = 0
    for band in range(len(pools.error)):
        own = slice(pools.bounds[band, 0], pools.bounds[band, 1])
        powers, colours, shares = power[own], colour[own], share[own]
        weights = pools.weights[band, own]
        signal = noise = np.float32(0)
        for i in range(len(weights)):
            signal += weights[i] * powers[i]
            noise += weights[i] * colours[i]
        kept = np.float32(_band_share(signal / (noise * level), pools.error[band]))
        if kept > 0:
            count = own.stop
            for i in range(len(weights)):
                shares[i] += kept * weights[i]
    return count
