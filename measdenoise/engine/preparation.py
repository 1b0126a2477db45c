"""From a block as users give it to what the fits need: even samples without holes or spikes, and their noise model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.arraytypes import Doubles, Indices, Mask
from measdenoise.engine import clipping, clock, cycles, holes, hum, regrid, spikes
from measdenoise.engine.adaptive.method import row_length
from measdenoise.engine.inputs import NOT_A_TIME, Rows, Times
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.estimate import estimate_noise
from measdenoise.engine.noise.model import CELL, Noise
from measdenoise.engine.noise.quantisation import find_rounding
from measdenoise.engine.noise.reference import known_noise
from measdenoise.engine.noise.roughness import roughness
from measdenoise.errors import DataError
from measdenoise.settings import Settings

REACH = max(clipping.REACH, spikes.REACH + holes.REACH, clock.REACH + regrid.REACH)


@dataclass(frozen=True)
class Block:
    """Attributes:
    raw, t: Samples (channels × time) and their timestamps, with context.
    origin: The sample number of the first.
    first, last: The sample numbers between which output is wanted.
    seconds: Seconds per unit of `t`, or per sample if there is no `t`; None if unknown.
    spectra: Each channel's noise spectrum, if the user gave it.
    """

    raw: Rows
    t: Times | None
    origin: int
    first: int
    last: int
    seconds: float | None
    spectra: Doubles | None


@dataclass(frozen=True)
class Prepared:
    """A block's samples in units of `scale` (rows × 1), and what was done to them. Arrays are flat but for `step`.

    Attributes:
        rounding_bias: A coarse converter's squared bias (rows × slots).
        cuts: Where a sample does not continue from the one before.
        step: The time from one grid point to the next along a row, in seconds if known.
        spikes, spike_values: Where the spikes were, and their values.
        grid: How to get back to the samples' own times, if they were moved.
    """

    y: Doubles
    layout: Layout
    noise: Noise
    rounding_bias: Doubles
    scale: Doubles
    present: Mask
    cuts: Mask
    clipped: Mask
    step: Doubles
    spikes: Indices
    spike_values: Doubles
    grid: regrid.Regridded | None


def prepare(block: Block, settings: Settings) -> Prepared:
    y, present, scale = _working_copy(block)
    rows, length = y.shape
    origin = block.origin - block.origin % CELL
    cuts: Mask = np.zeros((rows, length), bool)
    cuts[:, 0] = True
    step = np.broadcast_to(block.seconds or 1.0, length)
    shifts = None
    if block.t is not None:
        lead, unknown = block.origin - origin, np.nan if block.t.dtype.kind == "f" else NOT_A_TIME
        times = clock.read_clock(np.pad(block.t, (lead, length - lead - len(block.t)), constant_values=unknown))
        cuts |= times.cuts
        step = step * times.step
        shifts = np.tile(times.shifts, rows) if times.shifts.any() else None
    y, present, cuts = y.ravel(), present.ravel(), cuts.ravel()
    layout = Layout(rows, length, origin, *holes.segments(present, cuts), block.first - origin, block.last - origin)
    _check_frequencies(settings, step[layout.first : layout.last], cuts[layout.first : layout.last])

    clipped = clipping.find_clipping(y, present, rows)
    unclipped = layout.without(clipped) if clipped.any() else layout
    if shifts is not None:
        shifts = regrid.trusted_shifts(y, shifts, present, layout) * layout.covered()
    bridged = np.flatnonzero(layout.covered() & ~present)
    holes.bridge(y, bridged, shifts, present, layout)
    rough = roughness(y, unclipped)
    rounding = find_rounding(y, rough.flat)
    found = spikes.find_spikes(y, rough, layout)
    found = found[present[found]]
    spike_values = y[found]
    ordinary = present.copy()
    ordinary[found] = False
    holes.bridge(y, found, shifts, ordinary, layout)

    grid = None
    if shifts is not None and shifts.any():
        grid = regrid.regrid(y, shifts, ordinary, layout)
        y = grid.y
    if settings.hum:
        quiet = hum.without_hum(y, layout.widened(length), settings.hum * np.abs(step))
        y, spike_values = quiet, spike_values + (quiet[found] - y[found])
    if block.spectra is not None:
        noise = known_noise(block.spectra / scale / scale, layout)
    else:
        if grid is not None or settings.hum or len(found):
            rough = roughness(y, unclipped)
        noise = estimate_noise(y, unclipped, rough, bridged, rounding.variance, settings.method == "adaptive")
    # Filtered noise has so little curvature that a sample can stand out by that measure alone.
    clear = (spike_values - y[found]) ** 2 > spikes.SMALLEST**2 * noise.plausible_at(found)
    found, spike_values = found[clear], spike_values[clear]
    return Prepared(y, layout, noise, rounding.bias, scale, present, cuts, clipped, step, found, spike_values, grid)


def _working_copy(block: Block) -> tuple[Doubles, Mask, Doubles]:
    """Doubles near 1 in size, 0 if missing and padded to start a cell; which are present; and each row's scale."""
    rows, count = block.raw.shape
    lead = block.origin % CELL
    y = np.empty((rows, row_length(lead + count)))
    y[:, :lead] = y[:, lead + count :] = np.nan
    y[:, lead : lead + count] = block.raw
    present = np.isfinite(y)
    np.copyto(y, 0, where=~present)
    # A power of two changes no digit, and keeps squares from overflowing or vanishing.
    exponent = np.frexp(np.maximum(y.max(1, keepdims=True), -y.min(1, keepdims=True)))[1]
    scale = np.ldexp(1.0, np.clip(exponent - 1, -1000, 1023))
    y *= 1 / scale
    return y, present, scale


def _check_frequencies(settings: Settings, step: Doubles, cuts: Mask) -> None:
    for name in ("hum", "max_bandwidth"):
        if not (frequency := getattr(settings, name)):
            continue
        if (known := np.isfinite(step)).any():
            per_sample = frequency * float(np.median(np.abs(step[known])))
            cycles.check(name, frequency, per_sample)
            if name == "hum":
                hum.check(frequency, per_sample)
        elif np.count_nonzero(~cuts) > clock.GRID_REACH:
            raise DataError(
                f"{name} is in Hz, but so many samples share each timestamp that the rate is unknown; give a rate"
            )
