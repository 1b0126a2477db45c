"""Which part of the steady spectrum is noise.

The cautious answer is white noise at the level of the lowest valley. The floor is raised above that only where the
spectrum shows a smooth plateau, as filtered noise does and a drifting signal does not. Where that plateau could as well
be a broadband signal, it counts as noise only if it is a minor part of the record. The last axis is the band.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.compiled import compiled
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
CLEAR_OF_WHITE = (8, 20)  # times the valley's power
# Below a plateau. A converter is matched to its amplifier's noise, so its floor is shallower; a stop band is deeper.
SHALLOWEST_FLOOR, DEEPEST_FLOOR = (1.5e3, 3e3), (3e6, 1e6)
DEEPEST_DIP = 1.4  # in log power
WIDE_VALLEY = (17, 14)  # bands
NARROW_SUPPORT, WIDE_SUPPORT = 6, 12  # bands that lie on the floor
SKIRT_BANDS = 5  # the skirt of a resonance levels off by itself near half the sample rate
UNSUPPORTED_SHARE = 0.05  # how much of a floor is believed when the spectrum only touches it

_BAND = np.arange(BANDS)
_LOWER, _UPPER = ((RANGES[:, i, None] <= _BAND) & (RANGES[:, i + 1, None] > _BAND) for i in (0, 1))
_LOWER_MEAN, _UPPER_MEAN, _RANGE_MEAN = ((m / m.sum(1, keepdims=True)).T for m in (_LOWER, _UPPER, _LOWER | _UPPER))
_ABOVE_LOWEST = (_BAND[:, None] > 0) * 1.0
_SMOOTHING = ndimage.correlate1d(np.eye(BANDS), [0.25, 0.5, 0.25], mode="nearest")
_LOG_FREQUENCY = np.log(BAND_CENTRES)
_FIRST_ORDER_HEIGHT = -2 * np.log(np.sin(BAND_CENTRES / 2)) @ _LOWER_MEAN  # the most that such noise can reach
_LEVER = _LOG_FREQUENCY @ (_UPPER_MEAN - _LOWER_MEAN)


@dataclass(frozen=True)
class Floor:
    """Its `power`; how far each band is `touching` it, from 0 to 1; and the share of it that is `believed`."""

    power: Doubles
    touching: Floats
    believed: Floats


def noise_floor(power: Doubles, error: Doubles, variance: Floats) -> Floor:
    """The floor under the steady `power`, whose relative error is `error`. `variance` is the whole signal's."""
    spectrum = _Spectrum.of(power, error)
    floor, skirt = np.zeros(power.shape), np.zeros(power.shape[:-1])
    heights, belief = _plateaus(spectrum.level, error)
    unclear = belief.any(-1) | (_touching(spectrum.smooth, error).sum(-1) < WIDE_SUPPORT + SKIRT_BANDS)
    if unclear.any():
        share = power[unclear][:, 1:].mean(-1, keepdims=True) / (variance[unclear, None] + TINY)
        part = _Spectrum(*(each[unclear] for each in spectrum))
        floor[unclear], skirt[unclear] = _raised(part, heights[unclear], belief[unclear], error[unclear], share)
    touching = _touching(spectrum.smooth - floor, error)
    # A spectrum that only touches its floor between resonances probably lies above the noise even there.
    support = touching.sum(-1) - SKIRT_BANDS * skirt
    return Floor(
        np.exp(floor + spectrum.valley), touching, UNSUPPORTED_SHARE ** ramp(support, WIDE_SUPPORT, NARROW_SUPPORT)
    )


def hidden_by_lines(power: Doubles, error: Doubles) -> Floats:
    """From 0 to 1: whether the floor could be hidden under spectral lines. A wide valley leaves no room for that."""
    return ramp(_Spectrum.of(power, error).in_valley.sum(-1, keepdims=True), *WIDE_VALLEY)


class _Spectrum(NamedTuple):
    """Log powers: `level` and `smooth` over the `valley`, and that of the `lowest_band` over the next."""

    level: Doubles
    smooth: Doubles
    valley: Doubles
    in_valley: Floats
    lowest_band: Doubles

    @classmethod
    def of(cls, power: Doubles, error: Doubles) -> _Spectrum:
        power = np.maximum(power, 1e-12 * (power @ _ABOVE_LOWEST) + TINY)
        lowest_band = np.log(power[..., :1] / power[..., 1:2])
        power[..., 0] = power[..., 1]  # the lowest band belongs to the signal
        smooth = power @ _SMOOTHING
        valley, in_valley = _lowest_valley(power.reshape(-1, BANDS), smooth.reshape(-1, BANDS), error.ravel())
        valley = valley.reshape(error.shape)
        return cls(
            np.log(power / valley), np.log(smooth / valley), np.log(valley), in_valley.reshape(power.shape), lowest_band
        )


def _raised(
    spectrum: _Spectrum, heights: Doubles, belief: Floats, error: Doubles, share: Doubles
) -> tuple[Doubles, Floats]:
    """The log floor over the valley, and whether the valley may be only a resonance's skirt. Rows are cells."""
    opened = ndimage.grey_opening(spectrum.smooth, size=(1, HUMP_BANDS), mode="nearest")
    envelope = np.minimum(spectrum.smooth, opened + error)
    belief = belief * ramp(np.maximum(spectrum.level - envelope, 0) @ _RANGE_MEAN - error / 2, 0.4, 0.2)
    # A plateau that is low, or stands on a white floor half the band wide, is more likely part of the signal.
    white = _has_white_floor(spectrum.level, spectrum.in_valley, heights, error)
    belief *= np.maximum(
        1 - white,
        ramp(heights, *np.log(CLEAR_OF_WHITE)) * ramp(spectrum.in_valley.sum(-1, keepdims=True), *WIDE_VALLEY),
    )
    resonant = _rises_steeply(spectrum.smooth, spectrum.lowest_band, error)
    doubt = np.maximum(np.maximum(white, resonant), _stands_on_another(heights, belief))
    doubt = np.maximum(doubt, _ends_flat(spectrum.level, heights, error))
    minor = ramp(share, MAJOR_SHARE, MINOR_SHARE)
    belief *= np.maximum(minor, 1 - doubt)
    floors = belief[..., None] * np.maximum(_outwards(envelope + error / 2, heights), 0)
    floor = floors.max(-2)
    # The lowest band's power is an upper limit too. Noise that rises with frequency lies well below the next band.
    dip = np.clip(floor[:, 0] - spectrum.level[:, 1] - spectrum.lowest_band[:, 0], 0, DEEPEST_DIP)
    floor[:, 0] -= dip * ramp(dip / error[:, 0], 2, 4)
    return np.maximum(floor, 0), (resonant * (1 - minor))[:, 0]


def _touching(height: Doubles, error: Doubles) -> Floats:
    return ramp(height / np.maximum(np.clip(error, 0.1, 0.2), 0.7 * error), 2.5, 1.5) * (_BAND > 0)


@compiled
def _lowest_valley(power: Doubles, smooth: Doubles, error: Doubles) -> tuple[Doubles, Doubles]:
    """The power in the lowest valley, pooled over every band that agrees with it, and those bands."""
    valley, member = np.empty(len(power)), np.empty_like(power)
    for k in range(len(power)):
        lowest = smooth[k].min()
        valley[k] = lowest * np.exp(min(error[k], 0.5))
        inside, outside = np.exp(1.5 * error[k]), np.exp(2.5 * error[k])
        for _ in range(3):  # the lowest of many readings is too low by chance, so the pool is found in steps
            reference, total, count = max(valley[k], lowest), 0.0, 0.0
            for band in range(BANDS):
                member[k, band] = min(max((outside - smooth[k, band] / reference) / (outside - inside), 0), 1)
                total, count = total + member[k, band] * power[k, band], count + member[k, band]
            valley[k] = total / count
    return valley, member


def _plateaus(level: Doubles, error: Doubles) -> tuple[Doubles, Floats]:
    """For each range, its log height above the valley, and the belief that it is a plateau."""
    lower, upper = level @ _LOWER_MEAN, level @ _UPPER_MEAN
    # The slope is that of the excess over the valley: a drifting signal flattens too, where it sinks into white noise.
    excess = [np.maximum(np.expm1(side), 1e-3) for side in (lower, upper)]
    errors = [error / np.sqrt(bands.sum(1)) * (1 + 1 / e) for bands, e in zip((_LOWER, _UPPER), excess, strict=True)]
    slope = np.log(excess[1] / excess[0]) / _LEVER
    flatter = (slope - RANDOM_WALK_SLOPE) * _LEVER / np.hypot(*errors)
    belief = ramp(flatter, 2, 3) * ramp(slope, -1.6, -1.3)
    return np.maximum(lower, upper), belief * ramp(np.maximum(*errors), 0.6, 0.4)


def _outwards(envelope: Doubles, heights: Doubles) -> Doubles:
    """For each range, the floor that starts at its height and never rises again on either side."""
    inside, middle = np.minimum(envelope[..., None, :], heights[..., None]), RANGES[:, 1, None]
    above = np.minimum.accumulate(np.where(middle <= _BAND, inside, np.inf), -1)
    below = np.minimum.accumulate(np.where(middle > _BAND, inside, np.inf)[..., ::-1], -1)[..., ::-1]
    return np.asarray(np.minimum(above, below))


def _has_white_floor(level: Doubles, in_valley: Floats, heights: Doubles, error: Doubles) -> Floats:
    """For each range, whether the valley is a white floor in its own right."""
    # First-order noise also ends flat, but is 1.3 to 2 times as strong at a quarter of the sample rate.
    middle = level[..., 13:19].mean(-1, keepdims=True) - level[..., 26:].mean(-1, keepdims=True)
    first_order = ramp(middle, 0.15 + error / 2, 0.3 + error / 2) * ramp(middle, 1.1, 0.9)
    first_order = first_order * ramp(heights - _FIRST_ORDER_HEIGHT, 1, 0.5)
    return ramp(in_valley.sum(-1, keepdims=True), 7, 10) * (1 - first_order)


def _ends_flat(level: Doubles, heights: Doubles, error: Doubles) -> Floats:
    """For each range, whether a fall from it ends on a floor, however narrow, that a sensor could have."""
    end = level[..., 26:29].mean(-1, keepdims=True), level[..., 29:].mean(-1, keepdims=True)
    flat = ramp(np.abs(end[0] - end[1]) - error, 0.3, 0.1) * ramp(end[1], 1, 0.5)
    return flat * ramp(heights, *np.log(SHALLOWEST_FLOOR)) * ramp(heights, *np.log(DEEPEST_FLOOR))


def _rises_steeply(smooth: Doubles, lowest_band: Doubles, error: Doubles) -> Floats:
    """Whether the spectrum climbs as only a resonance or a band of vibration does."""
    beyond = smooth - STEEPEST_RISE * _LOG_FREQUENCY
    beyond[..., :1] += lowest_band
    summit = ramp(smooth[..., 2:].max(-1, keepdims=True) - smooth, 2, 1.5)
    climb = (summit * (beyond - np.minimum.accumulate(beyond, -1))).max(-1, keepdims=True)
    return ramp(climb - 2 * error, 0.2, 0.5)


def _stands_on_another(heights: Doubles, belief: Floats) -> Floats:
    """For each range, whether a wide plateau lies far below it."""
    wide = np.ptp(RANGES, axis=1) >= 10
    below = ramp(heights[..., None] - heights[..., None, wide], 2.7, 3.5)
    return np.asarray((below * belief[..., None, wide]).max(-1))
