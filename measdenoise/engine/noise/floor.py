"""Which part of one cell's steady spectrum is noise.

The cautious answer is white noise at the level of the lowest valley. The floor is raised above that only where the
spectrum shows a smooth plateau, as filtered noise does and a drifting signal does not. Where that plateau could as well
be a broadband signal, it counts as noise only if it is a minor part of the record.

`error` is the spectrum's relative standard error. `level` and `smooth` are its log over the valley, plain and smoothed.
"""

from __future__ import annotations

import math

import numpy as np

from measdenoise.arraytypes import Doubles
from measdenoise.engine.compiled import inner
from measdenoise.engine.lanes import LANES, load, local, logarithm, store
from measdenoise.engine.noise.model import BAND_CENTRES, BANDS
from measdenoise.engine.soft import TINY, ramp

# Where a plateau is sought: bands [a, b) are compared with [b, c). Low ranges span two octaves, to be precise enough.
RANGES = np.array(
    [(1, 2, 4), (2, 4, 8), (3, 6, 12), (4, 8, 13), (6, 10, 15), (8, 16, 24), (10, 15, 20), (16, 24, 32), (22, 27, 32)]
)
WIDE_RANGE = 10  # bands
HUMP_BANDS = 5  # anything narrower that stands above its sides is a resonance
RANDOM_WALK_SLOPE = -2  # of log power against log frequency; no signal that drifts is flatter
STEEPEST_RISE = 2  # that of an amplifier's noise into a capacitance
MINOR_SHARE, MAJOR_SHARE = 0.08, 0.2  # of the record's variance
NEAR_WHITE, CLEAR_OF_WHITE = math.log(8), math.log(20)  # over the valley
# Below a plateau. A converter is matched to its amplifier's noise, so its floor is shallower; a stop band is deeper.
TOO_SHALLOW, SHALLOWEST_FLOOR, DEEPEST_FLOOR, TOO_DEEP = (math.log(depth) for depth in (1.5e3, 3e3, 1e6, 3e6))
DEEPEST_DIP = 1.4  # in log power
WIDE_VALLEY, NARROW_VALLEY = 17.0, 14.0  # bands
NARROW_SUPPORT, WIDE_SUPPORT = 6.0, 12.0  # bands that lie on the floor
SKIRT_BANDS = 5  # the skirt of a resonance levels off by itself near half the sample rate
UNSUPPORTED_SHARE = 0.05  # how much of a floor is believed when the spectrum only touches it

_RANGES = len(RANGES)
_LOG_FREQUENCY = np.log(BAND_CENTRES)
_LEVER = np.array([_LOG_FREQUENCY[b:c].mean() - _LOG_FREQUENCY[a:b].mean() for a, b, c in RANGES])
# The most that first-order noise can reach.
_FIRST_ORDER_HEIGHT = np.array([-2 * np.log(np.sin(BAND_CENTRES[a:b] / 2)).mean() for a, b, _ in RANGES])


@inner
def noise_floor(power: Doubles, error: float, variance: float, floor: Doubles, touching: Doubles) -> float:
    """Fill in the `floor`, and how far each band is `touching` it, from 0 to 1. `variance` is the whole signal's.

    Returns the share of the floor that is believed.
    """
    level, smooth = local(BANDS, power), local(BANDS, power)
    heights, belief = local(_RANGES, power), local(_RANGES, power)
    valley, in_valley = _lowest_valley(power, error, level, smooth)
    lowest_band = math.log(max(power[0], _deepest(power)) / level[1])
    for band in range(BANDS):
        floor[band] = 0
    for at in range(0, BANDS, LANES):
        store(level, at, logarithm(load(level, at) / valley))
        store(smooth, at, logarithm(load(smooth, at) / valley))
    skirt, any_plateau = 0.0, _plateaus(level, error, heights, belief)
    if any_plateau or _touch(smooth, floor, error, touching) < WIDE_SUPPORT + SKIRT_BANDS:
        minor = ramp(_mean(power[1:]) / (variance + TINY), MAJOR_SHARE, MINOR_SHARE)
        resonant = _rises_steeply(smooth, lowest_band, error)
        if any_plateau:
            _raise(level, smooth, in_valley, heights, belief, error, resonant, minor, floor)
        # The lowest band's power is an upper limit too. Noise that rises with frequency lies well below the next band.
        dip = min(max(floor[0] - level[1] - lowest_band, 0.0), DEEPEST_DIP)
        floor[0], skirt = max(floor[0] - dip * ramp(dip / error, 2.0, 4.0), 0.0), resonant * (1 - minor)
    # A spectrum that only touches its floor between resonances probably lies above the noise even there.
    support = _touch(smooth, floor, error, touching) - SKIRT_BANDS * skirt
    for band in range(BANDS):
        floor[band] = valley * math.exp(floor[band]) if floor[band] else valley
    return math.pow(UNSUPPORTED_SHARE, ramp(support, WIDE_SUPPORT, NARROW_SUPPORT))


@inner
def hidden_by_lines(power: Doubles, error: float) -> float:
    """From 0 to 1: whether the floor could be hidden under spectral lines. A wide valley leaves no room for that."""
    in_valley = _lowest_valley(power, error, local(BANDS, power), local(BANDS, power))[1]
    return ramp(in_valley, WIDE_VALLEY, NARROW_VALLEY)


@inner
def _mean(values: Doubles) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total / len(values)


@inner
def _deepest(power: Doubles) -> float:
    return 1e-12 * (BANDS - 1) * _mean(power[1:]) + TINY


@inner
def _lowest_valley(power: Doubles, error: float, plain: Doubles, smooth: Doubles) -> tuple[float, float]:
    """The power in the lowest valley, pooled over every band that agrees with it, and the number of those bands.

    Also fills in the spectrum as it is judged, `plain` and `smooth`: the lowest band belongs to the signal.
    """
    deepest, lowest, count = _deepest(power), np.inf, 0.0
    for band in range(BANDS):
        plain[band] = max(power[max(band, 1)], deepest)
    for band in range(BANDS):
        smooth[band] = (plain[max(band - 1, 0)] + 2 * plain[band] + plain[min(band + 1, BANDS - 1)]) / 4
        lowest = min(lowest, smooth[band])
    valley, inside, outside = lowest * math.exp(min(error, 0.5)), math.exp(1.5 * error), math.exp(2.5 * error)
    for _ in range(3):  # the lowest of many readings is too low by chance, so the pool is found in steps
        reference, total, count = max(valley, lowest), 0.0, 0.0
        for band in range(BANDS):
            member = ramp(smooth[band] / reference, outside, inside)
            total, count = total + member * plain[band], count + member
        valley = total / count
    return valley, count


@inner
def _touch(smooth: Doubles, floor: Doubles, error: float, touching: Doubles) -> float:
    unit = max(min(max(error, 0.1), 0.2), 0.7 * error)
    for band in range(BANDS):
        touching[band] = ramp((smooth[band] - floor[band]) / unit, 2.5, 1.5)
    touching[0] = 0
    return BANDS * _mean(touching)


@inner
def _plateaus(level: Doubles, error: float, heights: Doubles, belief: Doubles) -> bool:
    """For each range, its log height above the valley, and the belief that it is a plateau. Says whether any may be."""
    for k in range(_RANGES):
        a, b, c = RANGES[k, 0], RANGES[k, 1], RANGES[k, 2]
        lower, upper = _mean(level[a:b]), _mean(level[b:c])
        # The slope is that of the excess over the valley: a drifting signal flattens too, where it sinks into noise.
        below, above = max(math.exp(lower) - 1, 1e-3), max(math.exp(upper) - 1, 1e-3)
        doubts = error / math.sqrt(b - a) * (1 + 1 / below), error / math.sqrt(c - b) * (1 + 1 / above)
        heights[k], belief[k] = max(lower, upper), ramp(max(doubts[0], doubts[1]), 0.6, 0.4)
        if belief[k]:
            slope = math.log(above / below) / _LEVER[k]
            flatter = (slope - RANDOM_WALK_SLOPE) * _LEVER[k] / math.hypot(doubts[0], doubts[1])
            belief[k] *= ramp(flatter, 2.0, 3.0) * ramp(slope, -1.6, -1.3)
    return _mean(belief) > 0


@inner
def _raise(
    level: Doubles, smooth: Doubles, in_valley: float, heights: Doubles, belief: Doubles, error: float, resonant: float,
    minor: float, floor: Doubles,
) -> None:  # fmt: skip
    """Lift the log `floor` onto each plateau, as far as it is believed to be noise."""
    envelope, humps, white = local(BANDS, level), local(BANDS, level), local(_RANGES, level)
    _without_humps(smooth, error, envelope)
    for band in range(BANDS):
        humps[band] = max(level[band] - envelope[band], 0.0)
    for k in range(_RANGES):
        belief[k] *= ramp(_mean(humps[RANGES[k, 0] : RANGES[k, 2]]) - error / 2, 0.4, 0.2)
        # A plateau that is low, or stands on a white floor half the band wide, is more likely part of the signal.
        white[k] = _has_white_floor(level, in_valley, heights[k] - _FIRST_ORDER_HEIGHT[k], error)
        clear = ramp(heights[k], NEAR_WHITE, CLEAR_OF_WHITE) * ramp(in_valley, WIDE_VALLEY, NARROW_VALLEY)
        belief[k] *= max(1 - white[k], clear)
    for k in range(_RANGES):
        doubt = max(max(white[k], resonant), _ends_flat(level, heights[k], error))
        for other in range(_RANGES):  # a wide plateau far below it
            if RANGES[other, 2] - RANGES[other, 0] >= WIDE_RANGE:
                doubt = max(doubt, belief[other] * ramp(heights[k] - heights[other], 2.7, 3.5))
        believed = belief[k] * max(minor, 1 - doubt)
        # From its height, the floor never rises again on either side.
        for first, stop, step in ((RANGES[k, 1], BANDS, 1), (RANGES[k, 1] - 1, -1, -1)):
            height = heights[k]
            for band in range(first, stop, step):
                height = min(height, envelope[band] + error / 2)
                floor[band] = max(floor[band], believed * height)


@inner
def _without_humps(smooth: Doubles, error: float, envelope: Doubles) -> None:
    """A morphological opening, with room for the error."""
    eroded, reach = local(BANDS, smooth), HUMP_BANDS // 2
    for band in range(BANDS):
        eroded[band] = np.inf
        for near in range(max(band - reach, 0), min(band + reach + 1, BANDS)):
            eroded[band] = min(eroded[band], smooth[near])
    for band in range(BANDS):
        opened = -np.inf
        for near in range(max(band - reach, 0), min(band + reach + 1, BANDS)):
            opened = max(opened, eroded[near])
        envelope[band] = min(smooth[band], opened + error)


@inner
def _has_white_floor(level: Doubles, in_valley: float, over_first_order: float, error: float) -> float:
    """Whether the valley is a white floor in its own right."""
    # First-order noise also ends flat, but is 1.3 to 2 times as strong at a quarter of the sample rate.
    middle = _mean(level[13:19]) - _mean(level[26:])
    first_order = ramp(middle, 0.15 + error / 2, 0.3 + error / 2) * ramp(middle, 1.1, 0.9)
    return ramp(in_valley, 7.0, 10.0) * (1 - first_order * ramp(over_first_order, 1.0, 0.5))


@inner
def _ends_flat(level: Doubles, height: float, error: float) -> float:
    """Whether a fall from this height ends on a floor, however narrow, that a sensor could have."""
    flat = ramp(abs(_mean(level[26:29]) - _mean(level[29:])) - error, 0.3, 0.1) * ramp(_mean(level[29:]), 1.0, 0.5)
    return flat * ramp(height, TOO_SHALLOW, SHALLOWEST_FLOOR) * ramp(height, TOO_DEEP, DEEPEST_FLOOR)


@inner
def _rises_steeply(smooth: Doubles, lowest_band: float, error: float) -> float:
    """Whether the spectrum climbs as only a resonance or a band of vibration does."""
    top, least, climb = -np.inf, np.inf, 0.0
    for band in range(2, BANDS):
        top = max(top, smooth[band])
    for band in range(BANDS):
        beyond = smooth[band] - STEEPEST_RISE * _LOG_FREQUENCY[band] + (0.0 if band else lowest_band)
        least = min(least, beyond)
        climb = max(climb, ramp(top - smooth[band], 2.0, 1.5) * (beyond - least))
    return ramp(climb - 2 * error, 0.2, 0.5)
