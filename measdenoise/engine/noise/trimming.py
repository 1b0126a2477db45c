"""The mean of the power readings that look like noise. Transients only add power, so only high ones are trimmed."""

import math

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.compiled import inlined, inner
from measdenoise.engine.lanes import LANES, Lanes, like, load, local, store, where
from measdenoise.engine.noise.model import BANDS, CELL, GROUPS, context_of

# Readings count in full up to this multiple of the mean so far, and not at all from the second.
TRIM_FROM, TRIM_TO = 2.5, 4.5
ROUNDS = 3
PLENTY = 64  # readings; of more than this, every other one is enough for the first means
# For Gaussian noise: the trimmed mean over the true one, and its relative standard error for one reading.
TRIMMED_MEAN, READING_ERROR = 0.92, 1.05


@inner
def trimmed_mean(roots: Floats, step: int, cell: int, power: Doubles, count: Doubles) -> None:
    """Each band's `power` in a cell's context, NaN if it has no readings, and the `count` of those that are used.

    `roots` are the readings' fourth roots (time × bands), with one every `step` samples.
    """
    context, own = roots[context_of(cell, step)], roots[cell * CELL // step : (cell + 1) * CELL // step]
    inverses, ratios = local(BANDS, roots), local(BANDS, roots)
    for at in range(0, BANDS, LANES):
        store(inverses, at, first_inverse(context, at))
        store(ratios, at, first_inverse(own, at) / load(inverses, at))
    # If the context holds two noise levels, every band must settle on the same one: that of the cell itself.
    common, size = 0.0, BANDS // GROUPS
    for group in range(0, BANDS, size):
        mean = 0.0
        for band in range(group, group + size):
            mean += ratios[band] / size
        common = mean if mean > common else common
    for at in range(0, BANDS, LANES):
        inverse, weights = load(inverses, at) * (common or 1.0), like(roots, 0)
        for turn in range(ROUNDS):
            weights, sums = like(roots, 1e-6), like(roots, TRIM_TO * 1e-6)
            for k in range(0, len(context), 2 if len(context) > PLENTY and not turn else 1):
                root = load(context, k * BANDS + at) * inverse
                ratio = min((root * root) * (root * root), TRIM_TO)  # NaN too gets no weight
                weight = min(TRIM_TO - ratio, TRIM_TO - TRIM_FROM)
                weights, sums = weights + weight, sums + weight * ratio
            inverse *= math.sqrt(math.sqrt(TRIMMED_MEAN * weights / sums))
        root = 1 / like(power, inverse)
        store(power, at, (root * root) * (root * root))
        store(count, at, weights * (1 / (TRIM_TO - TRIM_FROM)))


@inlined
def first_inverse(roots: Floats, at: int) -> Lanes:
    """One over the root of a first mean, which the low readings lead."""
    count = sums = like(roots, 0)
    for k in range(0, len(roots), 2 if len(roots) > PLENTY else 1):
        root = load(roots, k * BANDS + at)
        count, sums = count + where(root > 0, 1, 0), sums + where(root > 0, 1 / root, 0)
    return sums / count
