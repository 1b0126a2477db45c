"""Noise that follows the signal's value, as shot noise and gain noise do."""

import numpy as np

from measdenoise.arraytypes import Doubles
from measdenoise.engine.noise.context import cell_contexts, per_slot, running_median
from measdenoise.engine.noise.level import REACH
from measdenoise.engine.noise.model import SLOT
from measdenoise.engine.soft import TINY, ramp

ORDER = 6  # differences this high see almost nothing of a smooth peak
# The F statistic of the regression. Chance reaches 10 once in 20,000 tries; sharp peaks on white noise reach it too.
DOUBTFUL, CERTAIN = 15, 30
LARGEST_CHANGE = 30  # in standard deviation, either way


def dependence_on_signal(values: Doubles, roughness: Doubles) -> Doubles | float:
    """A factor on each slot's variance, from a parabola through roughness against value in each cell's context."""
    rough = cell_contexts(np.sqrt(roughness), SLOT)
    known = ~np.isnan(rough)
    count = np.maximum(known.sum(-1, keepdims=True), 1)

    def centred(series: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        mean = np.where(known, series, 0).sum(-1, keepdims=True) / count
        deviation = np.where(known, series - mean, 0)
        size = np.sqrt(np.vecdot(deviation, deviation)[..., None] / count) + TINY
        return deviation / size, mean, size

    x, centre, width = centred(cell_contexts(values, SLOT))
    response, typical, scatter = centred(rough)
    skew = np.vecdot(x * x, x)[..., None] / count
    bend, _, bend_size = centred(x * (x - skew))
    linear, quadratic = (np.vecdot(term, response)[..., None] / count for term in (x, bend))
    quadratic *= ramp(bend_size, 0.01, 0.1)  # a signal with two levels has no curvature to give
    explained = linear**2 + quadratic**2
    belief = ramp(explained / np.maximum(1 - explained, 1e-9) * (count - 3) / 2, DOUBTFUL, CERTAIN)
    if not belief.any():
        return 1.0

    def spread(cells: Doubles) -> Doubles:
        return np.asarray(per_slot(cells[..., 0], SLOT, values.shape[1]))

    def predicted(value: Doubles) -> Doubles:
        u = np.clip(value - spread(centre), -spread(1e3 * width), spread(1e3 * width)) / spread(width)
        shape = spread(linear) * u + spread(quadratic / np.maximum(bend_size, 0.01)) * (u * (u - spread(skew)) - 1)
        return np.asarray(np.maximum(1 + spread(scatter / (typical + TINY)) * shape, 1 / LARGEST_CHANGE))

    # The level in time is a running median, so it already holds the noise at the running median of the value.
    usual = running_median(np.where(np.isnan(roughness), np.nan, values), REACH // SLOT)
    change = np.clip(np.nan_to_num(predicted(values) / predicted(usual), nan=1.0), 1 / LARGEST_CHANGE, LARGEST_CHANGE)
    return np.asarray(change ** (2 * spread(belief)))
