"""From a method's fit to the result: its series at the samples' own times, with holes and spikes put back."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from measdenoise.arraytypes import Array, Doubles, Indices
from measdenoise.engine import bandwidth, cycles, derivative, holes, regrid
from measdenoise.engine.blend import Smoothed
from measdenoise.engine.marks import CUT, MISSING, PUBLIC
from measdenoise.engine.noise.model import CELL, SLOT
from measdenoise.engine.preparation import Prepared
from measdenoise.result import DIAGNOSTIC_STEP, Flag
from measdenoise.settings import Settings


def reach(settings: Settings, seconds_per_sample: float | None, timed: bool) -> int:
    """How far from a wanted sample the fit is read."""
    limit = cycles.reach(settings.max_bandwidth, seconds_per_sample) if settings.max_bandwidth else 0
    slope = derivative.REACH + derivative.REFIT_REACH * (settings.method == "adaptive") if settings.derivative else 0
    return limit + slope + regrid.INTERPOLATION_REACH * timed + (settings.fill and settings.fill + 1)


def deliver(smoothed: Smoothed, ready: Prepared, settings: Settings, timed: bool, into: dict[str, Array]) -> None:
    layout = ready.layout
    series = _series(smoothed, ready, settings, timed)
    filled = _fill(series, ready, settings.fill) if settings.fill else ready.spikes[:0]
    if "std" in series:
        unfitted = np.concatenate([ready.spikes, filled])
        series["std"][unfitted] = np.fmax(series["std"][unfitted], np.sqrt(ready.noise.plausible_at(unfitted)))
    if not settings.remove_spikes:
        series["values"][ready.spikes] = ready.spike_values
    ready.marks[ready.spikes] |= int(Flag.SPIKE)
    ready.marks[filled] |= int(Flag.FILLED)
    flags = np.bitwise_and(layout.wanted(ready.marks), PUBLIC, out=into["flags"])
    if np.bitwise_or.reduce(flags, None) & MISSING:
        rows, places = np.divmod(np.flatnonzero(flags & int(Flag.MISSING | Flag.FILLED) == MISSING), flags.shape[1])
        for flat in series.values():
            layout.wanted(flat)[rows, places] = np.nan
    for name, flat in series.items():
        np.multiply(layout.wanted(flat), ready.scale, out=into[name])
    _describe(smoothed, ready, settings, into)


def _series(smoothed: Smoothed, ready: Prepared, settings: Settings, timed: bool) -> dict[str, Doubles]:
    """Values, and the standard error and derivative if asked for, as far out as holes are filled from."""
    values, variance, grid = smoothed.values, smoothed.variance, ready.grid
    layout = ready.layout.widened(settings.fill and settings.fill + 1)
    if settings.max_bandwidth:
        around = ready.layout.widened(reach(replace(settings, max_bandwidth=None), None, timed))
        values = bandwidth.limit_bandwidth(values, around, settings.max_bandwidth * np.abs(ready.step))
    series = {"values": values if grid is None else grid.restored(values, layout, ready.noise)}
    if variance is not None:
        # A sharper result does not make the noise smaller, and what the limit took away may have been signal.
        own, series["std"] = layout.wanted(variance), variance
        if settings.smoothing < 1:
            own /= settings.smoothing
        if settings.max_bandwidth:
            own += (layout.wanted(values) - layout.wanted(smoothed.values)) ** 2
        if ready.rounding_bias.any():
            own += ready.rounding_bias[:, np.arange(layout.first, layout.last) // CELL]
        np.sqrt(own, out=own)
    if settings.derivative:
        on_grid = layout.widened(regrid.INTERPOLATION_REACH * timed)
        if settings.method == "adaptive":
            values = derivative.as_networks(values, on_grid, ready.noise)
        slope = derivative.per_time(values, on_grid, ready.step, settings.derivative)
        series["derivative"] = slope if grid is None else grid.carried_back(slope, layout)
    return series


def _fill(series: dict[str, Doubles], ready: Prepared, longest: int) -> Indices:
    """Draw straight lines across holes that the fit did not pass over. Returns the wanted samples that are filled."""
    layout, cuts = ready.layout, ready.marks & CUT > 0
    cuts[:: layout.length] = True
    filled, before, after = holes.fillable(ready.marks & MISSING == 0, cuts, longest)
    wanted = (filled % layout.length >= layout.first) & (filled % layout.length < layout.last)
    long = wanted & (after - before - 1 > holes.LONGEST_BRIDGE)
    lined, before, after = filled[long], before[long], after[long]
    for flat in series.values():
        flat[lined] = flat[before] + (flat[after] - flat[before]) * (lined - before) / (after - before)
    return filled[wanted]


def _describe(smoothed: Smoothed, ready: Prepared, settings: Settings, into: dict[str, Array]) -> None:
    layout = ready.layout
    choices = layout.wanted(smoothed.choices, DIAGNOSTIC_STEP)
    entries = slice(-(-layout.first // DIAGNOSTIC_STEP), -(-layout.last // DIAGNOSTIC_STEP))
    dof, step = choices[..., 0], np.abs(ready.step[::DIAGNOSTIC_STEP][entries])
    if settings.max_bandwidth:
        dof = np.minimum(dof, np.nan_to_num((1 + bandwidth.PASSED) * settings.max_bandwidth * step, nan=1))
    level = np.sqrt(ready.noise.plausible[:, :: DIAGNOSTIC_STEP // SLOT][:, entries]) * ready.scale
    into["noise"][:], into["dof"][:] = np.where(np.isnan(dof), np.nan, level), dof
    np.divide(dof, 2 * step, out=into["bandwidth"])
    np.exp(choices[..., 1], out=into["lam"])
    np.exp(choices[..., 2], out=into["width"])
