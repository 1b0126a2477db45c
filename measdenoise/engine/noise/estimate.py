"""Put the noise model together from a block of samples."""

from dataclasses import replace

import numpy as np

from measdenoise.arraytypes import Doubles, Indices
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise import context, dependence, level
from measdenoise.engine.noise.context import cell_contexts, neighbourhoods, per_slot
from measdenoise.engine.noise.dependence import Dependence
from measdenoise.engine.noise.floor import noise_floor
from measdenoise.engine.noise.model import BANDS, CELL, QUIETEST_BAND, SLOT, Noise, band_response
from measdenoise.engine.noise.roughness import MIDDLE, Roughness, roughness
from measdenoise.engine.noise.spectrum import FRAME, HOP, steady_spectrum
from measdenoise.engine.soft import TINY, ramp

ROUGHNESS_MARGIN = 1.35  # allows for the median's own scatter, and for noise with heavy tails
SINGLE_PRECISION_RANGE = 300  # of the signal over the noise
VALUE_OVER_NOISE = (0.8, 1.5)  # how far the signal moves, over how far that moves the noise's level
MOST_BRIDGED = 0.6

_CURVATURE_RESPONSE = band_response(np.array([[1.0], [-2], [1]]))[:, 0]
_LEVEL_SLOTS = level.REACH // SLOT


def context_for(reach: int) -> tuple[int, int]:
    """The samples needed behind and ahead of a run of whole cells, for the model to be final `reach` beyond it."""
    cells = (reach + level.REACH + FRAME) // CELL
    return (cells + 1) * CELL + context.BEHIND + FRAME, cells * CELL + context.AHEAD + FRAME


def estimate_noise(
    y: Doubles, layout: Layout, rough: Roughness, bridged: Indices, least: Doubles, thorough: bool
) -> Noise:
    """`bridged` are the samples of `y` that are estimates, and `least` is a lower limit on the variance."""
    layout = replace(layout, first=0, last=layout.length)
    rows, slots = rough.variance.shape
    means = (y.reshape(-1, SLOT) @ np.full(SLOT, 1 / SLOT)).reshape(rows, slots)
    values = np.where(rough.variance > 0, means, np.nan)
    hint = Dependence.fitted(values, rough.variance)
    vast = (hint.width**2 > SINGLE_PRECISION_RANGE**2 * np.fmin.reduce(rough.usual, -1, keepdims=True)).any()
    steady = steady_spectrum(y, layout, np.float64 if vast else np.float32, thorough)
    unknown = np.isnan(steady.power).max(-1)
    # The whole signal's variance: between slots, plus what is faster than a slot.
    fast = cell_contexts(steady.frames @ ((np.arange(BANDS) > 0) / BANDS), HOP)
    total = hint.width**2 + np.nansum(fast, -1) / np.maximum((~np.isnan(fast)).sum(-1), 1)
    floor = noise_floor(np.where(unknown[..., None], 1, steady.power), steady.error, total)
    mean = floor.power.mean(-1)
    variance = per_slot(np.where(unknown, 0, mean), SLOT, slots) * level.relative_level(steady, floor)

    # Dense steps and pulses raise every frame's spectrum, but not the typical difference.
    spectrum = floor.power / mean[..., None]
    ceiling = rough.usual / per_slot(spectrum @ _CURVATURE_RESPONSE, SLOT, slots)
    variance = np.fmin(variance, ROUGHNESS_MARGIN * ceiling)

    # A burst of vibration moves the slots' means too, but by less than its own size.
    hinted = hint.belief * ramp(hint.width * np.sqrt(6) / (hint.swing + TINY), *VALUE_OVER_NOISE)
    if hinted.any():  # curvature also follows sharp peaks, so finer differences must agree
        found = Dependence.fitted(values, roughness(y, layout, dependence.ORDER, MIDDLE).variance)
        variance *= found.factor(values, np.minimum(hinted, found.belief))
    if len(bridged):
        # Estimates carry no noise of their own but share their neighbours', so a fit meets more than the frames show.
        missing = np.bincount(bridged // SLOT, minlength=rows * slots).reshape(rows, slots) / SLOT
        missing = np.nanmean(neighbourhoods(missing, _LEVEL_SLOTS - 2, _LEVEL_SLOTS + 2, 4), -1)
        variance /= np.repeat((1 - np.minimum(missing, MOST_BRIDGED)) ** 2, 4, axis=1)
    believed = variance * per_slot(floor.believed, SLOT, slots)
    return Noise(np.maximum(believed, least), tempered(spectrum), np.maximum(variance, least))


def tempered(spectrum: Doubles) -> Doubles:
    """A spectrum as `Noise` holds it: of limited depth, and with a mean of 1."""
    spectrum = np.maximum(spectrum, QUIETEST_BAND * spectrum.max(-1, keepdims=True) + TINY)
    return spectrum / spectrum.mean(-1, keepdims=True)
