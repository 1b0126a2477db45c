"""The whole chain for one block of samples. Every interface ends here.

Each output depends only on samples within `context` of it, so a block may start and stop anywhere.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine import bandwidth, clock, cycles, derivative, holes, preparation
from measdenoise.engine.adaptive import method as adaptive
from measdenoise.engine.blend import Smoothed
from measdenoise.engine.gcv import method as gcv
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise import estimate
from measdenoise.engine.noise.model import CELL, SLOT, Noise
from measdenoise.engine.preparation import Block, Prepared, prepare
from measdenoise.result import DIAGNOSTIC_STEP, Flag
from measdenoise.settings import Settings


def context(settings: Settings, seconds_per_sample: float | None) -> tuple[int, int]:
    """The samples needed behind and ahead of a stretch that begins and ends at multiples of `CELL`."""
    fit = gcv.reach(settings) if settings.method == "gcv" else adaptive.REACH
    behind, ahead = estimate.context_for(fit + _reach_after_fit(settings, seconds_per_sample))
    before_fit = preparation.REACH + (cycles.reach(settings.hum, seconds_per_sample) if settings.hum else 0)
    return -(-(behind + before_fit) // CELL) * CELL, ahead + before_fit


def process(block: Block, settings: Settings, into: dict[str, NDArray[Any]]) -> None:
    """Write the fields of `Result` and `Diagnostics` for the wanted samples, as channels × time."""
    ready = prepare(block, settings)
    layout = ready.layout
    around = layout.widened(_reach_after_fit(settings, block.seconds if block.t is None else None))
    noise = ready.noise.scaled(settings.smoothing)
    if settings.method == "gcv":
        smoothed = gcv.smooth_gcv(ready.y, around, noise, settings)
    else:
        smoothed = _adaptive_near(ready.y, around, noise, settings.std)
    series = _series(smoothed, ready, settings)
    flags = _mark_and_fill(series, ready, settings)

    def wanted(flat: NDArray[Any]) -> NDArray[Any]:
        return flat.reshape(layout.rows, -1)[:, layout.first : layout.last]

    for name, flat in series.items():
        np.multiply(wanted(flat), ready.scale, out=into[name])
    for name, found in {"flags": wanted(flags), **_diagnostics(smoothed, ready, settings)}.items():
        into[name][...] = found


def _adaptive_near(y: Doubles, layout: Layout, noise: Noise, with_variance: bool) -> Smoothed:
    """The noise model needs far more context than the fits, and in a stream that would be most of their work."""
    a = max(layout.first - layout.first % CELL - adaptive.SAMPLES_BEHIND, 0) // CELL * CELL
    b = min(a + adaptive.row_length(layout.last + -layout.last % CELL + adaptive.SAMPLES_AHEAD - a), layout.length)
    if a + layout.length - b < layout.length // 8 or adaptive.row_length(b - a) != b - a:
        return adaptive.smooth_adaptive(y, layout, noise, with_variance)
    near = adaptive.smooth_adaptive(
        y.reshape(layout.rows, -1)[:, a:b].ravel(), layout.cropped(a, b), noise.cropped(a, b), with_variance
    )

    def padded(series: Doubles, step: int = 1) -> Doubles:
        rows = series.reshape(-1, (b - a) // step)
        return np.pad(rows, ((0, 0), (a // step, (layout.length - b) // step))).reshape(*series.shape[:-1], -1)

    return Smoothed(
        padded(near.values),
        None if near.variance is None else padded(near.variance),
        padded(near.choices, DIAGNOSTIC_STEP),
    )


def _reach_after_fit(settings: Settings, seconds_per_sample: float | None) -> int:
    limit = cycles.reach(settings.max_bandwidth, seconds_per_sample) if settings.max_bandwidth else 0
    return limit + settings.fill + derivative.REACH * bool(settings.derivative) + 2 * clock.LARGEST_SHIFT


def _series(smoothed: Smoothed, ready: Prepared, settings: Settings) -> dict[str, Doubles]:
    """Values, and the standard error and derivative if asked for, at the samples' own times."""
    values, variance, grid = smoothed.values, smoothed.variance, ready.grid
    if settings.max_bandwidth:
        around = ready.layout.widened(_reach_after_fit(replace(settings, max_bandwidth=None), None))
        values = bandwidth.limit_bandwidth(values, around, settings.max_bandwidth * np.abs(ready.step))
    series = {"values": values if grid is None else grid.restored(values, ready.noise)}
    if variance is not None:
        # A sharper result does not make the noise smaller, and what the limit took away may have been signal.
        series["std"] = np.sqrt(
            variance / min(settings.smoothing, 1)
            + (values - smoothed.values) ** 2
            + np.repeat(ready.rounding_bias, SLOT)
        )
    if settings.derivative:
        if settings.method == "adaptive":
            values = derivative.as_networks(
                values, ready.layout.widened(2 * clock.LARGEST_SHIFT + settings.fill), ready.noise
            )
        slope = derivative.per_time(values, ready.layout, ready.step, settings.derivative)
        series["derivative"] = slope if grid is None else grid.carried_back(slope)
    return series


def _mark_and_fill(series: dict[str, Doubles], ready: Prepared, settings: Settings) -> NDArray[np.uint8]:
    """Put spikes and holes back, in place, and return the flags."""
    missing = ~ready.present
    flags = missing.astype(np.uint8)
    flags[ready.clipped] |= np.uint8(Flag.CLIPPED)
    flags[ready.spikes] |= np.uint8(Flag.SPIKE)
    unfitted = ready.spikes
    if settings.fill:
        filled, before, after = holes.fillable(ready.present, ready.cuts, settings.fill)
        flags[filled] |= np.uint8(Flag.FILLED)
        missing[filled] = False
        unfitted = np.concatenate([unfitted, filled])
        long = after - before - 1 > holes.LONGEST_BRIDGE
        filled, before, after = filled[long], before[long], after[long]
        for flat in series.values():
            flat[filled] = flat[before] + (flat[after] - flat[before]) * (filled - before) / (after - before)
    if "std" in series:
        series["std"][unfitted] = np.fmax(series["std"][unfitted], np.sqrt(ready.noise.plausible_at(unfitted)))
    if not settings.remove_spikes:
        series["values"][ready.spikes] = ready.spike_values
    for flat in series.values():
        flat[missing] = np.nan
    return flags


def _diagnostics(smoothed: Smoothed, ready: Prepared, settings: Settings) -> dict[str, Floats]:
    layout = ready.layout
    entries = slice(-(-layout.first // DIAGNOSTIC_STEP), -(-layout.last // DIAGNOSTIC_STEP))
    dof, log_lam, log_width = smoothed.choices.reshape(3, layout.rows, -1)[..., entries]
    step = np.abs(ready.step[::DIAGNOSTIC_STEP][entries])
    if settings.max_bandwidth:
        dof = np.minimum(dof, np.nan_to_num((1 + bandwidth.PASSED) * settings.max_bandwidth * step, nan=1))
    level = np.sqrt(ready.noise.plausible[:, :: DIAGNOSTIC_STEP // SLOT][:, entries]) * ready.scale
    return {
        "noise": np.where(np.isnan(dof), np.nan, level),
        "dof": dof,
        "bandwidth": dof / 2 / step,
        "lam": np.exp(log_lam),
        "width": np.exp(log_width),
    }
