"""Samples that no fit stands for. Missing ones stay missing, and those that are no measurements come back unchanged."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from measdenoise.data.arraytypes import Array, Doubles, Indices, Marks
from measdenoise.data.findings import Doubt
from measdenoise.data.result import Flag
from measdenoise.engine.blocks.layout import SLOT
from measdenoise.engine.blocks.marks import CLIPPED, HELD, INVALID, MISSING
from measdenoise.engine.blocks.soft import TINY
from measdenoise.engine.clean.unmeasured import STRETCH
from measdenoise.engine.noise.preparation import Prepared

RUN_REACH = STRETCH // 2  # samples on either side that make the middle of a run; `screening` has marked its ends
NEAR_THE_EDGE = 0.05  # of the range of the measured values; a long run there is on a rail


def flag_by_profile(flags: Marks, raw: Array, wanted: slice, ready: Prepared) -> None:
    """Flag the `wanted` part of the `raw` samples that only the whole record shows to be no measurements.

    Those are the samples on a rail with a little noise, and the middles of long runs in a record that has noise.
    """
    profiles = ready.profiles
    has_runs = (ready.layout.widened(STRETCH).wanted(ready.clean.slots.largest.ravel(), SLOT) == 0).any(1)
    for row in np.flatnonzero(np.isfinite(profiles["rails"]).any(1)):
        (low, high), own = profiles["rails"][row] * ready.clean.scale[row], raw[row, wanted]
        flags[row, ((own <= low) | (own >= high)) & (flags[row] & MISSING == 0)] |= CLIPPED
    noisy = (profiles["believed"] > 0.5) & (profiles["highest_rise"] > 0) & (profiles["step"] == 0)
    noisy &= (profiles["doubt"] != Doubt.NO_NOISE) & (profiles["doubt"] != Doubt.TOO_FEW_SAMPLES)
    first = max(wanted.start - RUN_REACH, 0)
    for row in np.flatnonzero(noisy & has_runs):
        near = raw[row, first : wanted.stop + RUN_REACH]
        changes = np.append(False, near[1:] != near[:-1])
        still = ~ndimage.maximum_filter1d(changes, 2 * RUN_REACH)[wanted.start - first : wanted.stop - first]
        stuck = np.flatnonzero(still & (flags[row] == 0))
        (low, high), values = profiles["span"][row], raw[row, wanted][stuck] / ready.clean.scale[row]
        beyond = np.maximum(values - high, low - values) / (high - low + TINY)
        flags[row, stuck] = np.where(np.abs(beyond) < NEAR_THE_EDGE, CLIPPED, INVALID)


def settle(series: dict[str, Doubles], flags: Marks, ready: Prepared, remove_spikes: bool) -> tuple[Indices, Indices]:
    """Bring the flat series and the wanted flags in line. Returns the rows and places that come back unchanged."""
    layout = ready.layout
    rows, places = np.divmod(np.flatnonzero(flags & (MISSING | HELD)), flags.shape[1])
    own, at = flags[rows, places], rows * layout.length + layout.first + places
    is_held, fitted = own & HELD > 0, layout.holds(at, at + 1)
    for flat in series.values():
        flat[at[~is_held & (own & int(Flag.FILLED) == 0)]] = np.nan
        flat[at[is_held & ~fitted]] = 0
    # A code among good samples is a spike too, and goes with them on request.
    is_spike = (own & INVALID > 0) & (own & MISSING > 0) & fitted & remove_spikes
    flags[rows[is_held], places[is_held]] &= ~np.uint8(MISSING)
    flags[rows[is_spike], places[is_spike]] |= np.uint8(Flag.SPIKE)
    if "std" in series:
        series["std"][at[is_held]] = np.sqrt(ready.noise.plausible_at(at[is_held]))
    return rows[is_held & ~is_spike], places[is_held & ~is_spike]
