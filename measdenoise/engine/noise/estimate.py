"""Put the noise model together from a block of samples."""

from dataclasses import replace

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Mask
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise import context, dependence, level
from measdenoise.engine.noise.context import cell_contexts, neighbourhoods, per_slot, running_median
from measdenoise.engine.noise.floor import noise_floor
from measdenoise.engine.noise.model import CELL, SLOT, Noise
from measdenoise.engine.noise.quantisation import quantisation_variance
from measdenoise.engine.noise.roughness import MIDDLE, difference, difference_response, roughness
from measdenoise.engine.noise.spectrum import FRAME, HOP, steady_spectrum
from measdenoise.engine.soft import TINY

ROUGHNESS_MARGIN = 1.35  # allows for the median's own scatter, and for noise with heavy tails
MOST_BRIDGED = 0.6
QUIETEST_BAND = 1e-2  # of the loudest: leakage from loud bands hides anything lower from a short window

_CURVATURE_RESPONSE = difference_response(2)


def context_for(reach: int) -> tuple[int, int]:
    """The samples needed behind and ahead of a run of whole cells, for the model to be final `reach` beyond it."""
    cells = (reach + level.REACH + FRAME) // CELL
    return (cells + 1) * CELL + context.BEHIND + FRAME, cells * CELL + context.AHEAD + FRAME


def estimate_noise(y: Floats, layout: Layout, curvature: Floats, rough: Doubles, bridged: Mask) -> Noise:
    """`curvature` holds the second differences of `y`, and `rough` their `roughness`. `bridged` marks estimates."""
    layout = replace(layout, first=0, last=layout.length)
    rows, slots = rough.shape
    values = np.where(np.isnan(rough), np.nan, (y.reshape(-1, SLOT) @ np.full(SLOT, 1 / SLOT)).reshape(rows, slots))
    steady = steady_spectrum(y, layout)
    unknown = np.isnan(steady.power[..., :1])
    floor = noise_floor(np.where(unknown, 1, steady.power), steady.error, _variance(values, steady.frames))
    mean = floor.power.mean(-1)
    variance = per_slot(np.where(unknown[..., 0], 0, mean), HOP, slots // 2)
    variance = np.repeat(
        variance * level.relative_level(steady.frames, floor.power, floor.touching), HOP // SLOT, axis=1
    )

    # Dense steps and pulses raise every frame's spectrum, but not the median difference.
    spectrum = floor.power / mean[..., None]
    ceiling = running_median(rough, level.REACH // SLOT) / per_slot(
        (spectrum @ _CURVATURE_RESPONSE)[..., 0], SLOT, slots
    )
    variance = np.fmin(variance, ROUGHNESS_MARGIN * ceiling)

    finest = roughness(difference(curvature, dependence.ORDER - 2), dependence.ORDER, layout, MIDDLE)
    variance = variance * dependence.dependence_on_signal(values, finest)
    if bridged.any():
        # Estimates carry no noise of their own but share their neighbours', so a fit meets more than the frames show.
        missing = neighbourhoods(
            bridged.reshape(rows, slots, SLOT).mean(-1), level.REACH // SLOT, level.REACH // SLOT + 1
        )
        variance /= (1 - np.minimum(np.nanmean(missing, -1), MOST_BRIDGED)) ** 2
    least = quantisation_variance(y, rows)
    believed = variance * per_slot(floor.believed, SLOT, slots)
    return Noise(np.maximum(believed, least), tempered(spectrum), np.maximum(variance, least))


def tempered(spectrum: Doubles) -> Doubles:
    """A spectrum as `Noise` holds it: of limited depth, and with a mean of 1."""
    spectrum = np.maximum(spectrum, QUIETEST_BAND * spectrum.max(-1, keepdims=True) + TINY)
    return np.asarray(spectrum / spectrum.mean(-1, keepdims=True))


def _variance(values: Doubles, frames: Floats) -> Doubles:
    """The variance of the whole signal in each cell's context: between slots, plus what is faster than a slot."""

    def mean(contexts: Floats) -> Doubles:
        return np.asarray(np.nansum(contexts, -1) / np.maximum((~np.isnan(contexts)).sum(-1), 1))

    slow = cell_contexts(values, SLOT)
    return mean((slow - mean(slow)[..., None]) ** 2) + mean(cell_contexts(frames[..., 1:].mean(-1), HOP))
