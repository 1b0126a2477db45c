"""Which part of the steady spectrum is noise.

The cautious answer is white noise at the level of the lowest valley. The floor is raised above that only where the
spectrum shows a smooth plateau, as filtered noise does and a drifting signal does not. Where that plateau could as well
be a broadband signal, it counts as noise only if it is a minor part of the record. The last axis is the band.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.noise.model import BAND_CENTRES, BANDS
from measdenoise.engine.soft import TINY, ramp

# Where a plateau is sought: bands [a, b) are compared with [b, c). Low ranges span two octaves, to be precise enough.
RANGES = np.array(
    [(1, 2, 4), (2, 4, 8), (3, 6, 12), (4, 8, 13), (6, 10, 15), (8, 16, 24), (10, 15, 20), (16, 24, 32), (22, 27, 32)]
)
HUMP_BANDS = 5  # anything narrower that stands above its sides is a resonance
RANDOM_WALK_SLOPE = -2  # of log power against log frequency; no signal that drifts is flatter
STEEPEST_RISE = 2  # that of an amplifier's noise into a capacitance
MINOR_SHARE, MAJOR_SHARE = 0.08, 0.2  # of the record's variance
CLEAR_OF_WHITE = (8, 20)  # a low plateau on a white floor is more likely the skirt of the signal
NARROW_SUPPORT, WIDE_SUPPORT = 6, 12  # bands that lie on the floor
SKIRT_BANDS = 5  # the skirt of a resonance levels off by itself near half the sample rate
UNSUPPORTED_SHARE = 0.05  # how much of a floor is believed when the spectrum only touches it

_BAND = np.arange(BANDS)
_LOWER, _UPPER = ((RANGES[:, i, None] <= _BAND) & (RANGES[:, i + 1, None] > _BAND) for i in (0, 1))
_LOWER_MEAN, _UPPER_MEAN, _RANGE_MEAN = ((m / m.sum(1, keepdims=True)).T for m in (_LOWER, _UPPER, _LOWER | _UPPER))
_LOG_FREQUENCY = np.log(BAND_CENTRES)
_LEVER = _LOG_FREQUENCY @ (_UPPER_MEAN - _LOWER_MEAN)


@dataclass(frozen=True)
class Floor:
    """Its `power`; how far each band is `touching` it, from 0 to 1; and the share of it that is `believed`."""

    power: Doubles
    touching: Floats
    believed: Floats


def noise_floor(power: Doubles, error: Doubles, variance: Floats) -> Floor:
    """The floor under the steady `power`, whose relative error is `error`. `variance` is the whole signal's."""
    power = np.maximum(power, 1e-12 * power[..., 1:].max(-1, keepdims=True) + TINY)
    lowest_band = np.log(power[..., :1] / power[..., 1:2])
    power[..., 0] = power[..., 1]  # the lowest band belongs to the signal
    level = np.log(power)
    smooth = np.log(ndimage.correlate1d(power, [0.25, 0.5, 0.25], mode="nearest"))
    valley, in_valley = _lowest_valley(power, smooth, error)
    level, smooth = level - valley, smooth - valley
    opened = ndimage.grey_opening(smooth, size=(1, 1, HUMP_BANDS), mode="nearest")
    envelope = np.minimum(smooth, opened + error)

    heights, belief = _plateaus(level, envelope, error)
    minor = ramp(power[..., 1:].mean(-1, keepdims=True) / (variance[..., None] + TINY), MAJOR_SHARE, MINOR_SHARE)
    white = _has_white_floor(level, in_valley, error)
    belief *= np.maximum(1 - white, ramp(heights, *np.log(CLEAR_OF_WHITE)))
    resonant = _rises_steeply(smooth, lowest_band, error)
    doubt = np.maximum(np.maximum(white, resonant), _stands_on_another(heights, belief))
    belief *= np.maximum(minor, 1 - doubt)
    floor = (belief[..., None] * np.maximum(_outwards(envelope + error / 2, heights), 0)).max(-2)
    touching = ramp((smooth - floor) / np.maximum(np.clip(error, 0.1, 0.2), 0.7 * error), 2.5, 1.5)
    touching[..., 0] = 0
    # A spectrum that only touches its floor between resonances probably lies above the noise even there.
    support = touching.sum(-1) - SKIRT_BANDS * (resonant * (1 - minor))[..., 0]
    return Floor(np.exp(floor + valley), touching, UNSUPPORTED_SHARE ** ramp(support, WIDE_SUPPORT, NARROW_SUPPORT))


def _lowest_valley(power: Doubles, smooth: Doubles, error: Doubles) -> tuple[Doubles, Floats]:
    """The log level of the lowest valley, pooled over every band that agrees with it, and those bands."""
    # The lowest of many readings is too low by chance, so the pool is found in steps.
    lowest = smooth.min(-1, keepdims=True)
    valley = lowest + np.minimum(error, 0.5)
    for _ in range(3):
        member = ramp((smooth - np.maximum(valley, lowest)) / error, 2.5, 1.5)
        valley = np.log((member * power).sum(-1, keepdims=True) / member.sum(-1, keepdims=True))
    return valley, member


def _plateaus(level: Doubles, envelope: Doubles, error: Doubles) -> tuple[Doubles, Floats]:
    """For each range, its log height above the valley, and the belief that it is a plateau."""
    lower, upper = level @ _LOWER_MEAN, level @ _UPPER_MEAN
    # The slope is that of the excess over the valley: a drifting signal flattens too, where it sinks into white noise.
    excess = [np.maximum(np.expm1(side), 1e-3) for side in (lower, upper)]
    errors = [error / np.sqrt(bands.sum(1)) * (1 + 1 / e) for bands, e in zip((_LOWER, _UPPER), excess, strict=True)]
    slope = np.log(excess[1] / excess[0]) / _LEVER
    flatter = (slope - RANDOM_WALK_SLOPE) * _LEVER / np.hypot(*errors)
    lumpiness = np.maximum(level - envelope, 0) @ _RANGE_MEAN - error / 2
    belief = ramp(flatter, 2, 3) * ramp(slope, -1.6, -1.3) * ramp(lumpiness, 0.4, 0.2)
    return np.maximum(lower, upper), belief * ramp(np.maximum(*errors), 0.6, 0.4)


def _outwards(envelope: Doubles, heights: Doubles) -> Doubles:
    """For each range, the floor that starts at its height and never rises again on either side."""
    inside, middle = np.minimum(envelope[..., None, :], heights[..., None]), RANGES[:, 1, None]
    above = np.minimum.accumulate(np.where(middle <= _BAND, inside, np.inf), -1)
    below = np.minimum.accumulate(np.where(middle > _BAND, inside, np.inf)[..., ::-1], -1)[..., ::-1]
    return np.asarray(np.minimum(above, below))


def _has_white_floor(level: Doubles, in_valley: Floats, error: Doubles) -> Floats:
    """Whether the valley is a white floor in its own right."""
    # First-order noise also ends flat, but is 1.3 to 2 times as strong at a quarter of the sample rate.
    middle = level[..., 13:19].mean(-1, keepdims=True) - level[..., 26:].mean(-1, keepdims=True)
    first_order = ramp(middle, 0.15 + error / 2, 0.3 + error / 2) * ramp(middle, 1.1, 0.9)
    return ramp(in_valley.sum(-1, keepdims=True), 7, 10) * (1 - first_order)


def _rises_steeply(smooth: Doubles, lowest_band: Doubles, error: Doubles) -> Floats:
    """Whether the spectrum climbs as only a resonance or a band of vibration does."""
    beyond = smooth - STEEPEST_RISE * _LOG_FREQUENCY
    beyond[..., :1] += lowest_band + 1  # taking out each frame's trend lowers this band by about as much
    summit = ramp(smooth[..., 2:].max(-1, keepdims=True) - smooth, 2, 1.5)
    climb = (summit * (beyond - np.minimum.accumulate(beyond, -1))).max(-1, keepdims=True)
    return ramp(climb - 2 * error, 0.2, 0.5)


def _stands_on_another(heights: Doubles, belief: Floats) -> Floats:
    """For each range, whether a wide plateau lies far below it."""
    wide = np.ptp(RANGES, axis=1) >= 10
    below = ramp(heights[..., None] - heights[..., None, wide], 2, 3)
    return np.asarray((below * belief[..., None, wide]).max(-1))
