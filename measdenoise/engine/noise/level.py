"""How the noise's level changes with time."""

import numpy as np

from measdenoise.arraytypes import Doubles
from measdenoise.engine.compiled import compiled
from measdenoise.engine.noise.context import neighbourhoods, per_slot, running_median
from measdenoise.engine.noise.floor import Floor
from measdenoise.engine.noise.model import BANDS, CELL, GROUPS, QUIETEST_BAND, SLOT
from measdenoise.engine.noise.spectrum import HOP, SteadySpectrum
from measdenoise.engine.soft import ramp

REACH = 512  # a burst shorter than this is signal, whatever its spectrum
FEW_FRAMES = (2, 7)  # between holes or clipped runs, so few say less than the cell does
LINES = (0.7, 0.3)  # in log power
STEP = 2  # frames that share one level
MEDIAN_OVER_MEAN = 0.952  # of a group's power, for Gaussian noise


def relative_level(steady: SteadySpectrum, found: Floor) -> Doubles:
    """The power in each slot's neighbourhood, as a multiple of its cell's floor (rows × slots).

    Noise rises in all bands together, so the level is that of the quietest groups of bands. A rise that differs from
    group to group is a burst of signal, and is not followed.
    """
    frames, floor = steady.frames, found.power
    rows, count, _ = frames.shape
    # Short frames cannot see between lines, so bands that hold lines say nothing of the level.
    touching = found.touching * ramp(steady.lines, *LINES)
    reach = REACH // HOP - 1
    # Deep in a filter's stop band there is leakage from the signal, and no noise to follow.
    touching = touching * ramp(floor / floor.max(-1, keepdims=True), QUIETEST_BAND / 3, QUIETEST_BAND)
    grouped = touching.reshape(rows, -1, GROUPS, BANDS // GROUPS)
    bands = grouped @ np.ones(BANDS // GROUPS)
    # The median is taken of absolute powers, since a neighbourhood may span cells with different floors.
    scale = np.exp(np.log(floor) @ np.full(BANDS, 1 / BANDS))
    weights = (
        grouped / floor.reshape(grouped.shape) * (scale[..., None] / np.where(bands > 0, bands, np.nan))[..., None]
    )
    powers = running_median(_group_powers(frames, weights), reach, STEP)[..., ::STEP]
    ratios = powers / per_slot(scale * MEDIAN_OVER_MEAN, STEP * HOP, count // STEP)[:, None]
    level = np.log(np.clip(np.where(np.isnan(ratios), 1, ratios), 1e-30, 1e30))
    say, aside = (
        per_slot(each, STEP * HOP, count // STEP).mT for each in (ramp(bands, 0.5, 4) + 1e-9, ramp(bands, 2, 0.5))
    )
    agreeing = say * ramp(level - (level + 20 * aside).min(1, keepdims=True), 0.9, 0.5)
    pooled = (agreeing * level).sum(1) / agreeing.sum(1)
    unanimous = ramp(agreeing.sum(1) / say.sum(1), 0.4, 0.6)
    known = (~np.isnan(neighbourhoods(frames[..., 0], reach, reach + STEP, STEP))).sum(-1)
    return np.repeat(
        np.exp(np.where(pooled > 0, pooled * unanimous, pooled) * ramp(known, *FEW_FRAMES)), STEP * HOP // SLOT, axis=1
    )


@compiled
def _group_powers(frames: Doubles, weights: Doubles) -> Doubles:
    """rows × groups × frames."""
    powers = np.empty((len(frames), GROUPS, frames.shape[1]))
    for row in range(len(frames)):
        for k in range(frames.shape[1]):
            for group in range(GROUPS):
                total = 0.0
                for band in range(BANDS // GROUPS):
                    total += (
                        frames[row, k, group * (BANDS // GROUPS) + band] * weights[row, k * HOP // CELL, group, band]
                    )
                powers[row, group, k] = total
    return powers
