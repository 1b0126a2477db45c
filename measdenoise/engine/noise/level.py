"""How the noise's level changes with time."""

import math

import numpy as np

from measdenoise.arraytypes import Array, Doubles, Floats, Record
from measdenoise.engine.compiled import compiled_in_place, inner
from measdenoise.engine.lanes import LANES, evens, like, load, local, local_rows, logarithm, odds, store, where
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise import keying
from measdenoise.engine.noise.dependence import variance_factor
from measdenoise.engine.noise.floor import UNSUPPORTED_SHARE
from measdenoise.engine.noise.frames import HOP, Frames
from measdenoise.engine.noise.model import BANDS, CELL, GROUPS, SLOT
from measdenoise.engine.noise.roughness import USUAL_REACH, USUAL_STEP, Slots
from measdenoise.engine.ranks import medians
from measdenoise.engine.soft import ramp

STEP, REACH = 128, 448  # samples that share one level, and more on either side; a shorter burst than that is signal
ALIGNMENT = USUAL_STEP * SLOT
FEW_FRAMES, ENOUGH_FRAMES = 2.0, 7.0  # between holes or clipped runs, so few say less than the cell does
MEDIAN_OVER_MEAN = 0.952  # of a group's power, for Gaussian noise
ROUGHNESS_MARGIN = 1.35  # allows for the median's own scatter, and for noise with heavy tails
MOST_BRIDGED = 0.6

_FRAMES = (LANES * STEP + 2 * REACH) // HOP
_GROUPS = LANES * STEP // keying.GROUP + 2 * keying.POOLED


def follow_level(y: Doubles, layout: Layout, frames: Frames, slots: Slots, bridged: Doubles, cells: Array) -> Doubles:
    """The variance that is believed, and that which is plausible, in the wanted slots (2 × rows × slots).

    `bridged` counts each slot's samples that are estimates.
    """
    variances = np.zeros((2, *bridged.shape))
    _follow(
        y.reshape(layout.rows, -1),
        frames.roots,
        slots.roughness,
        slots.value,
        bridged,
        cells,
        layout.first,
        layout.last,
        variances,
    )
    return variances


@compiled_in_place
def _follow(
    y: Doubles, roots: Floats, roughness: Doubles, values: Doubles, bridged: Doubles, cells: Array, first: int,
    last: int, variances: Doubles,
) -> None:  # fmt: skip
    powers, levels = local_rows(GROUPS, _FRAMES, np.float64), local_rows(GROUPS, LANES, np.float64)
    usual, usual_value = local(LANES, np.float64), local(LANES, np.float64)
    moments, typical_powers = local_rows(2, _GROUPS, np.float64), local(LANES, np.float64)
    for row in range(len(cells)):
        for start in range(first, last, LANES * STEP):
            stop = min(start + LANES * STEP, last)
            _group_powers(roots[row], cells[row], (start - REACH) // HOP, (stop + REACH) // HOP, powers)
            for k in range(LANES):
                typical_powers[k] = cells[row, min(start + k * STEP, stop - 1) // CELL]["typical"] * MEDIAN_OVER_MEAN
            for group in range(GROUPS):
                own = powers[group * _FRAMES : (group + 1) * _FRAMES]
                medians(own, REACH // HOP, REACH // HOP, STEP // HOP, levels[group * LANES :])
                ratios = load(levels, group * LANES) / load(typical_powers, 0)
                store(levels, group * LANES, where(ratios > -1, logarithm(min(max(ratios, 1e-30), 1e30)), 0))
            medians(roughness[row], start // SLOT, USUAL_REACH, USUAL_STEP, usual)
            if cells[row, start // CELL]["law"]["belief"] or cells[row, (stop - 1) // CELL]["law"]["belief"]:
                medians(values[row], start // SLOT, REACH // SLOT, STEP // SLOT, usual_value)
            count = -(-(stop - start) // keying.GROUP) + 2 * keying.POOLED
            keying.measure_groups(
                y[row], roughness[row], values[row], start // keying.GROUP - keying.POOLED, moments[: 2 * count]
            )
            for k in range((stop - start) // STEP):
                at = start + k * STEP
                cell, low, high = cells[row, at // CELL], max(at - REACH, 0), at + STEP + REACH
                variance = cell["variance"] * _relative(cell, levels[k:], roots[row, low // HOP : high // HOP])
                # Dense steps and pulses raise every frame's spectrum, but not the typical difference.
                typical = usual[k * STEP // ALIGNMENT]
                if ROUGHNESS_MARGIN * typical * typical < variance * cell["curvature"]:
                    variance = ROUGHNESS_MARGIN * typical * typical / cell["curvature"]
                believed = cell["believed"]
                keyed, most = keying.overestimate(moments[2 * (k * STEP // keying.GROUP) :], variance)
                if keyed and not cell["least"]:  # a coarse converter flickers between two levels too
                    variance *= math.pow(most / variance, keyed)
                    believed *= math.pow(UNSUPPORTED_SHARE, keyed)
                # Estimates carry no noise of their own but share their neighbours', so fits meet more than frames show.
                near, missing = bridged[row, low // SLOT : high // SLOT], 0.0
                for i in range(len(near)):
                    missing += near[i]
                present = 1 - min(missing / (SLOT * len(near)), MOST_BRIDGED)
                for slot in range(at // SLOT, (at + STEP) // SLOT):
                    own = variance / (present * present)
                    if cell["law"]["belief"]:
                        own *= variance_factor(cell["law"], values[row, slot], usual_value[k])
                    variances[0, row, slot] = max(own * believed, cell["least"])
                    variances[1, row, slot] = max(own, cell["least"])


@inner
def _group_powers(roots: Floats, cells: Array, first: int, last: int, powers: Doubles) -> None:
    """For frames from `first` on (groups × frames). They are absolute, since cells differ in their floors."""
    sums = local(LANES, powers)
    for k in range(_FRAMES):
        frame = first + k
        if 0 <= frame < min(last, len(roots)):
            weights = cells[frame * HOP // CELL]["weights"]
            low, high = like(powers, load(roots, frame * BANDS)), like(powers, load(roots, frame * BANDS + LANES))
            low, high = (
                (low * low) * (low * low) * load(weights, 0),
                (high * high) * (high * high) * load(weights, LANES),
            )
            for _ in range(3):  # halve 32 bands to 4 groups
                low = high = evens(low, high) + odds(low, high)
            store(sums, 0, low)
        else:
            store(sums, 0, like(powers, np.nan))
        for group in range(GROUPS):
            powers[group * _FRAMES + k] = sums[group]


@inner
def _relative(cell: Record, levels: Doubles, roots: Floats) -> float:
    """The power in a neighbourhood as a multiple of its cell's floor, from the log of each group's.

    Noise rises in all bands together, so the level is that of the quietest groups of bands. A rise that differs from
    group to group is a burst of signal, and is not followed.
    """
    quietest, known = np.inf, 0.0
    for group in range(GROUPS):
        quietest = min(quietest, levels[group * LANES] + 20 * ramp(cell["bands"][group], 2.0, 0.5))
    said = agreeing = pooled = 0.0
    for group in range(GROUPS):
        say = ramp(cell["bands"][group], 0.5, 4.0) + 1e-9
        agrees = say * ramp(levels[group * LANES] - quietest, 0.9, 0.5)
        said, agreeing, pooled = said + say, agreeing + agrees, pooled + agrees * levels[group * LANES]
    for k in range(len(roots)):
        known += roots[k, 0] > 0
    unanimous = ramp(agreeing / said, 0.4, 0.6) if pooled > 0 else 1.0
    return math.exp(pooled / agreeing * unanimous * ramp(known, FEW_FRAMES, ENOUGH_FRAMES))
