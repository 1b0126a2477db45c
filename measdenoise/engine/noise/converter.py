"""What a converter or an amplifier does to a record: rounding to a lattice, and rails with a little noise on them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles, Indices, Marks, Mask
from measdenoise.engine.blocks.layout import SLOT
from measdenoise.engine.blocks.marks import MISSING
from measdenoise.engine.blocks.soft import TINY
from measdenoise.engine.clean.cleaning import Clean
from measdenoise.engine.clean.roughness import Slots
from measdenoise.engine.noise.profiles import Profiles
from measdenoise.engine.simd.compiled import compiled_in_place, inlined, inner
from measdenoise.engine.simd.ranks import row_quantile

OFF_LATTICE = 0.05  # of a step; a calibration curve makes the steps slightly unequal
DRIFT = 0.35  # the same, where the lattice drifts
FLICKERS_ON_DRIFT = 0.03  # the share of the samples that must flicker to prove such a lattice
EARLY_CHECK, HOPELESS = 256, 10  # after every so many samples, so many times too many strays end the count
FURTHEST_CHECKED, MOST_STRAYS = 8, 0.02  # steps; and the share of the changes that may lie further off
# Readings of one code may drift but have no noise: for this share of them, the curvature is this share of the slope.
LEAST_STILL, STILL = 0.3, 0.25
FEWEST_FLICKERS, FLICKER_SHARE = 8, 0.05  # changes by one step that are taken back at once, among all such changes
FEWEST_CODES, MANY_CODES = 3, 8  # fewer than the first are a digital signal, and so may be fewer than the second

FEWEST_RAIL_SLOTS, FEWEST_BESIDE, NEAR_SLOTS = 4, 2, 2
RAIL_FLATNESS, RAIL_DEPTH = 1.5, 4.0  # its own noise levels: how far its slots' means, and its samples, may lie off it
RAIL_QUIET = 0.3  # its noise over that beside it
BESIDE_RAIL = 6.0  # noise levels
ABRUPT = 0.7  # the noise beside a rail, over that of the rest; shot noise fades gradually instead
MINOR_NOISE = 0.1  # of the range of values


class Lattice(NamedTuple):
    """The evenly spaced values that each row's samples keep to.

    Attributes:
        step: The spacing of the lattice on which all samples lie; 0 if there is none, or the signal may be digital.
        flickers: Whether the readings flicker between neighbouring codes, which proves a converter or a counter.
        changes: The share of samples at which the code changes.
        variance: What the flicker alone amounts to, also where it may be a signal.
    """

    step: Doubles
    flickers: Mask
    changes: Doubles
    variance: Doubles


def describe(clean: Clean, values: Doubles, profiles: Profiles) -> Lattice:
    """Fill in `span`, `step`, `ripple` and `rails`. `values` are the rows of samples, with NaN for those left out."""
    slots = clean.slots
    if (slots.roughness == 0).any():  # stuck readings do not belong to the span
        values = np.where(np.repeat(slots.largest == 0, SLOT, 1), np.nan, values)
    profiles["span"][:, 0], profiles["span"][:, 1] = np.fmin.reduce(values, 1), np.fmax.reduce(values, 1)
    lattice = _find_lattice(clean)
    profiles["step"] = lattice.step * lattice.flickers
    # Dither of s steps changes the code in a share 2s/√π of the samples, and leaves a ripple exp(−2π²s²)/π high.
    profiles["ripple"] = profiles["step"] * np.exp(-(np.pi**3) / 2 * lattice.changes**2) / np.pi
    slots = slots._replace(value=np.where(clean.bridged, np.nan, slots.value))  # estimates are smooth too
    profiles["rails"] = np.where(lattice.flickers[:, None], profiles["rails"], _noisy_rails(slots, profiles["span"]))
    return lattice


def _find_lattice(clean: Clean) -> Lattice:
    y, slots = clean.measured.reshape(clean.layout.rows, -1), clean.slots
    found, marks = np.zeros((6, len(y))), clean.marks.reshape(y.shape)
    # A lattice that matters repeats its codes, or nearly so.
    repeats = ((y[:, 1:] == y[:, :-1]) & (marks[:, 1:] == 0)).any(1)
    nearly = (slots.lower < OFF_LATTICE * slots.largest).any(1, where=slots.roughness >= 0)
    if len(rows := np.flatnonzero(repeats | nearly)):
        y = y.copy()
        y.ravel()[clean.outliers] = clean.outlier_values  # a lone flicker looks like a spike
        _count_steps(y, marks, rows, found)
    step, codes, pairs, changes, singles, flickers = found
    proven = flickers >= np.maximum(FEWEST_FLICKERS, FLICKER_SHARE * singles)
    step_if_coded = step * (codes >= np.where(proven, FEWEST_CODES, MANY_CODES))
    pairs = np.maximum(pairs, 1)
    return Lattice(step_if_coded, proven & (step_if_coded > 0), changes / pairs, step**2 * flickers / pairs)


def _noisy_rails(slots: Slots, span: Doubles) -> Doubles:
    """The low and the high threshold of clipping in each row; infinite where there is no such rail.

    A rail is a flat end of the `span` of values, at which the noise drops abruptly.
    """
    rails, rough = np.full((len(slots.value), 2), (-np.inf, np.inf)), slots.roughness
    for side, sign in enumerate((-1, 1)):
        values = sign * slots.value
        top = np.fmax.reduce(values, 1, keepdims=True, initial=-np.inf)
        own = np.fmax.reduce(np.where(values == top, rough, np.nan), 1, keepdims=True, initial=0) / np.sqrt(6)
        on = top - values <= RAIL_FLATNESS * own
        beside = ~on & (top - values <= BESIDE_RAIL / np.sqrt(6) * rough) & (RAIL_QUIET * rough > np.sqrt(6) * own)
        at_the_end = sign * span[:, side] - top[:, 0] < BESIDE_RAIL * own[:, 0]
        for row in np.flatnonzero(at_the_end & (on.sum(1) >= FEWEST_RAIL_SLOTS) & (beside.sum(1) >= FEWEST_BESIDE)):
            near = ~on[row] & (np.convolve(on[row], np.ones(2 * NEAR_SLOTS + 1), "same") > 0)
            groups = np.where([on[row], near, ~on[row]], rough[row] / np.sqrt(6), np.nan)
            quiet, close, usual = row_quantile(groups, 0.5)[:, 0]
            minor = usual < MINOR_NOISE * (top[row, 0] - np.nanmin(values[row]))
            if minor and quiet < RAIL_QUIET * close and ABRUPT * usual < close < usual / ABRUPT:
                rails[row, side] = sign * (values[row, on[row]].mean() - RAIL_DEPTH * quiet)
    return rails


@compiled_in_place
def _count_steps(y: Doubles, marks: Marks, rows: Indices, found: Doubles) -> None:
    for row in rows:
        own, smallest, sizes, squares = y[row], np.inf, TINY, 0.0
        for i in range(1, len(own) - 1):
            change = 0.0 if _is_broken(marks[row], i) else abs(own[i] - own[i - 1])
            flicker = change * (abs(own[i + 1] - own[i - 1]) < OFF_LATTICE * change)
            smallest, sizes, squares = min(smallest, change or np.inf), sizes + flicker, squares + flicker * flicker
        if smallest < np.inf and not _try_lattice(own, marks[row], smallest, False, found[:, row]) and squares:
            # A drift correction leaves equal codes only nearly equal, so the step is that of the typical flicker.
            _try_lattice(own, marks[row], squares / sizes, True, found[:, row])


@inner
def _try_lattice(y: Doubles, marks: Marks, step: float, drifts: bool, found: Doubles) -> bool:
    """Whether the changes are multiples of `step`. If so, `found` gets the counts that `_find_lattice` unpacks."""
    pairs = changes = singles = flickers = strays = level = still = 0
    low, high = np.inf, -np.inf
    for i in range(1, len(y) - 1):
        if _is_broken(marks, i):
            continue
        steps, back = abs(y[i] - y[i - 1]) / step, abs(y[i + 1] - y[i - 1]) / step
        low, high = min(low, y[i]), max(high, y[i])
        pairs += 1
        changes += steps > 0.5
        singles += 0.5 < steps < 1.5
        flickers += 0.5 < steps < 1.5 and back < 0.5
        if drifts:
            strays += DRIFT < steps < 1 - DRIFT
        else:
            strays += steps < FURTHEST_CHECKED and abs(steps - np.rint(steps)) > OFF_LATTICE * max(steps, 1)
        if max(steps, back) < 0.5:
            level += 1
            still += abs(y[i - 1] - 2 * y[i] + y[i + 1]) <= (STILL * back + 1e-9) * step
        if pairs % EARLY_CHECK == 0 and (strays > HOPELESS * MOST_STRAYS * pairs or (changes == pairs and not singles)):
            return False
    if singles < max(2, MOST_STRAYS * changes) or strays > MOST_STRAYS * pairs or still < LEAST_STILL * level:
        return False
    if drifts and flickers < FLICKERS_ON_DRIFT * pairs:
        return False
    found[0], found[1], found[2] = step, np.rint((high - low) / step) + 1, pairs
    found[3], found[4], found[5] = changes, singles, flickers
    return True


@inlined
def _is_broken(marks: Marks, i: int) -> bool:
    return bool((marks[i - 1] | marks[i] | marks[i + 1]) & MISSING)
