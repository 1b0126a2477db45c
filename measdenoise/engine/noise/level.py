"""How the noise's level changes with time."""

import numpy as np

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.noise.context import per_slot, running_median
from measdenoise.engine.noise.model import BANDS
from measdenoise.engine.noise.spectrum import HOP
from measdenoise.engine.soft import ramp

REACH = 512  # a burst shorter than this is signal, whatever its spectrum
GROUPS = 4
MEDIAN_OVER_MEAN = 0.952  # of a group's power, for Gaussian noise


def relative_level(frames: Floats, floor: Doubles, touching: Floats) -> Doubles:
    """The power in each frame's neighbourhood, as a multiple of its cell's floor (rows × frames).

    Noise rises in all bands together, so the level is that of the quietest groups of bands. A rise that differs from
    group to group is a burst of signal, and is not followed.
    """
    rows, count, _ = frames.shape
    grouped = touching.reshape(rows, -1, GROUPS, BANDS // GROUPS)
    bands = grouped.sum(-1)
    weights = grouped / floor.reshape(grouped.shape) / np.maximum(bands, 1e-3)[..., None]
    ratios = np.vecdot(frames.reshape(rows, count, GROUPS, -1), per_slot(weights, HOP, count))
    # The median is taken of absolute powers, since a neighbourhood may span cells with different floors.
    scale = per_slot(np.exp(np.log(floor).mean(-1, keepdims=True)), HOP, count)
    bands = per_slot(bands, HOP, count)
    absolute = np.where(bands > 0, ratios * scale, np.nan)
    ratios = running_median(absolute.transpose(0, 2, 1), REACH // HOP).transpose(0, 2, 1) / scale / MEDIAN_OVER_MEAN
    level = np.log(np.clip(np.nan_to_num(ratios, nan=1.0), 1e-30, 1e30))
    say = ramp(bands, 0.5, 4) + 1e-9
    quietest = (level + 20 * ramp(bands, 2, 0.5)).min(-1, keepdims=True)
    agreeing = say * ramp(level - quietest, 0.9, 0.5)
    pooled = (agreeing * level).sum(-1) / agreeing.sum(-1)
    unanimous = ramp(agreeing.sum(-1) / say.sum(-1), 0.4, 0.6)
    return np.asarray(np.exp(np.where(pooled > 0, pooled * unanimous, pooled)))
