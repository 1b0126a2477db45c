"""A value for each sample the moment it arrives, from its past alone.

The engine needs milliseconds for a preview; this needs a fraction of a microsecond for a sample. It is a bank of
steady-state Kalman filters (levels, slopes and drifts of many speeds) and an adaptive linear predictor for
oscillations. Each is weighted by how well it has been predicting, with a small chance at every sample that another
takes over.

A model that predicts ŷ with error variance S, under noise of variance σ², estimates ŷ + α(y − ŷ) with α = 1 − σ²/S.
That estimate's error variance is ασ². A sample that no model foresaw, as after a large step, is left as it is.
One that is far from the prediction may be a spike or a code, so the models do not learn from it or from its repeats.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles, Floats, Mask
from measdenoise.engine.clean import angles
from measdenoise.engine.simd.compiled import compiled

_LEVEL_GAINS = (0.99, 0.8, 0.5, 0.25, 0.12, 0.05, 0.02, 0.006)
_SLOPE_GAINS = (0.8, 0.6, 0.42, 0.28, 0.18, 0.11, 0.06, 0.03)
_DRIFT_GAINS = (0.3, 0.2, 0.13, 0.08)
GAINS = np.array([*_LEVEL_GAINS, *_SLOPE_GAINS, *_DRIFT_GAINS])
# Benedict and Bordner's gain for the slope, given that for the level.
SLOPE_GAINS = np.array([0.0] * len(_LEVEL_GAINS) + [gain**2 / (2 - gain) for gain in GAINS[len(_LEVEL_GAINS) :]])
# A drift is a slope that fades, about as fast as its filter forgets.
PERSISTENCE = np.array([1.0] * (len(GAINS) - len(_DRIFT_GAINS)) + [1 - gain / 2 for gain in _DRIFT_GAINS])
FILTERS = len(GAINS)
SWITCH = 0.001  # the chance at each sample that the best model changes
UNFORESEEN = 4.5  # half the squared error of a prediction, in its own standard errors
FAR = 10.0  # times the predictor's usual error
TAPS = 32
TAP_STEP = 0.1  # of the predictor's normalised least-mean-squares update
MEMORY = 100  # samples over which the predictor's mean and error are averaged


class Tracked(NamedTuple):
    """Channels × samples: values, their standard errors, and which samples were too far off to learn from."""

    values: Doubles
    errors: Doubles
    set_aside: Mask


class Tracker:
    """Follows several channels, sample by sample. With a `period`, it follows them around the circle."""

    def __init__(self, channels: int, period: float | None = None) -> None:
        self._period, self._recent = period, np.empty((channels, 0))  # these samples show which range angles keep to
        self._filters = np.zeros((channels, 3, FILTERS + 1))
        self._predictors = np.zeros((channels, 2, TAPS))
        self._states = np.zeros((channels, 5))

    def restart(self) -> None:
        """The next sample does not follow the last."""
        self._states[:] = 0

    def follow(self, samples: Floats, noise: Doubles) -> Tracked:
        """For channels × samples. Where `noise` is 0 or NaN, samples pass unchanged."""
        values = np.array(samples, np.float64, order="C")
        tracked = Tracked(values, np.empty(values.shape), np.zeros(values.shape, bool))
        noise, period = np.array(noise, np.float64), float(self._period or 0)
        _follow(*tracked, noise, period, self._filters, self._predictors, self._states)
        if period:
            raw = np.hstack([self._recent, samples])
            wrapped = angles.wrapped(values, raw, slice(self._recent.shape[1], raw.shape[1]), period)
            np.copyto(values, wrapped, where=values != samples)
            self._recent = raw[:, -angles.NEARBY :]
        return tracked


@compiled
def _follow(
    values: Doubles, errors: Doubles, set_aside: Mask, noise: Doubles, period: float,
    filters: Doubles, predictors: Doubles, states: Doubles,
) -> None:  # fmt: skip
    surprise, gains = np.empty(FILTERS + 1), np.empty(FILTERS + 1)
    for row in range(len(values)):
        level, slope, weight = filters[row, 0], filters[row, 1], filters[row, 2]
        past, taps, sigma = predictors[row, 0], predictors[row, 1], noise[row]
        seen, mean, miss = states[row, 0], states[row, 1], states[row, 2]
        previous, was_far = states[row, 3], states[row, 4] > 0
        for i in range(values.shape[1]):
            y = reading = values[row, i]
            if not math.isfinite(y):
                values[row, i] = errors[row, i] = np.nan
                continue
            if period and seen:
                y -= period * np.rint((y - past[0]) / period)

            # Errors count in noise levels, so that no unit can overflow their squares.
            foreseen, energy, inverse = 0.0, float(TAPS), 1 / sigma
            for k in range(TAPS):
                foreseen += taps[k] * (past[k] - mean)
                energy += ((past[k] - mean) * inverse) ** 2
            level[FILTERS] = mean + foreseen
            error = (y - level[FILTERS]) * inverse
            is_far = seen > 0 and sigma > 0 and error**2 > FAR**2 * miss
            set_aside[row, i] = is_far and (reading == previous or not was_far)
            previous, was_far, errors[row, i] = reading, is_far, sigma
            if set_aside[row, i]:
                continue
            if not (seen and sigma > 0 and abs(y - mean) < 1e12 * sigma):
                level[:], slope[:], weight[:], past[:], taps[:] = y, 0, 1 / (FILTERS + 1), y, 0
                seen, mean, miss = 1, y, 2
                continue
            seen += 1

            for k in range(TAPS):
                taps[k] += TAP_STEP * error / (energy + error**2) * (past[k] - mean) * inverse
            for k in range(TAPS - 1, 0, -1):
                past[k] = past[k - 1]
            past[0] = y
            gains[FILTERS] = max(1 - 1 / miss, 0.1)
            miss = max(miss + (min(error**2, 25 * miss) - miss) / min(seen, MEMORY), 1.0)
            mean += (y - mean) / min(seen, MEMORY)

            for k in range(FILTERS):
                level[k] += slope[k]
                slope[k] *= PERSISTENCE[k]
                gains[k] = max(GAINS[k], 1 / seen)
            for k in range(FILTERS + 1):
                surprise[k] = 0.5 * ((y - level[k]) * inverse) ** 2 * (1 - gains[k])
            least, total = surprise.min(), 0.0
            for k in range(FILTERS + 1):
                weight[k] *= math.sqrt(1 - gains[k]) * math.exp(max(least - surprise[k], -30.0))
                total += weight[k]
                if k < FILTERS:
                    slope[k] += SLOPE_GAINS[k] * (y - level[k])
                level[k] += gains[k] * (y - level[k])
            change = variance = 0.0
            for k in range(FILTERS + 1):
                weight[k] /= total
                change += weight[k] * (level[k] - y)
            for k in range(FILTERS + 1):
                variance += weight[k] * (gains[k] + ((level[k] - y - change) * inverse) ** 2)
                weight[k] = (1 - SWITCH) * weight[k] + SWITCH / (FILTERS + 1)
            if least > UNFORESEEN:
                change, variance = 0.0, 1.0
            values[row, i], errors[row, i] = reading + change, sigma * math.sqrt(variance)
        states[row, 0], states[row, 1], states[row, 2] = seen, mean, miss
        states[row, 3], states[row, 4] = previous, was_far
