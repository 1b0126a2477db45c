"""The whole chain for one block of samples. Every interface ends here.

Each output depends only on samples within `context` of it, so a block may start and stop anywhere.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.arraytypes import Doubles, Mask
from measdenoise.engine import clipping, clock, gcv, holes, regrid, spikes
from measdenoise.engine.inputs import Rows, Times
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise import estimate
from measdenoise.engine.noise.model import CELL, SLOT, Noise
from measdenoise.engine.noise.reference import known_noise
from measdenoise.engine.noise.roughness import difference, roughness
from measdenoise.result import DIAGNOSTIC_STEP, Flag
from measdenoise.settings import Settings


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


def context(settings: Settings, seconds: float | None) -> tuple[int, int]:
    """The samples needed behind and ahead of a stretch that begins and ends at multiples of `CELL`."""
    fit = gcv.reach(settings)
    behind, ahead = estimate.context_for(fit)
    before_noise = max(clipping.REACH, spikes.REACH + holes.REACH, clock.REACH + regrid.REACH)
    return -(-(behind + before_noise) // CELL) * CELL, ahead + before_noise


def process(block: Block, settings: Settings) -> dict[str, np.ndarray]:
    """The fields of `Result` and `Diagnostics` for the wanted samples, as channels × time."""
    y, present, scale = _working_copy(block)
    rows, length = y.shape
    origin = block.origin - block.origin % CELL
    cuts = np.zeros((rows, length), bool)
    cuts[:, 0] = True
    step = np.full(length, block.seconds or 1.0)
    shifts = None
    if block.t is not None:
        times = clock.read_clock(_padded_times(block.t, block.origin - origin, length))
        cuts |= times.cuts
        step *= times.step
        shifts = np.tile(times.shifts, rows) if times.shifts.any() else None
    y, present, cuts = y.ravel(), present.ravel(), cuts.ravel()
    layout = Layout(rows, length, origin, *holes.segments(present, cuts), block.first - origin, block.last - origin)
    covered = layout.covered()

    clipped = clipping.find_clipping(y, present, rows)
    if shifts is not None:
        shifts = regrid.trusted_shifts(y, shifts, present, layout)
    holes.bridge(y, covered & ~present, shifts, present, layout)
    noisy = layout.without(clipped) if clipped.any() else layout
    curvature = difference(y, 2)
    rough = roughness(curvature, 2, noisy)
    spiky = spikes.find_spikes(y, curvature, rough, layout) & present
    spike_values = y[spiky]
    holes.bridge(y, spiky, shifts, present & ~spiky, layout)
    grid = None
    if shifts is not None and shifts[covered].any():
        grid = regrid.regrid(y, shifts, present & ~spiky, layout)
        y = grid.y
    if grid is not None or len(spike_values):
        curvature = difference(y, 2)
        rough = roughness(curvature, 2, noisy)

    if block.spectra is None:
        noise = estimate.estimate_noise(y, noisy, curvature, rough)
    else:
        noise = known_noise(block.spectra / scale / scale, layout)
    smoothed = gcv.smooth_gcv(y, layout, noise.scaled(settings.smoothing**2), settings)

    values = smoothed.values if grid is None else grid.restored(smoothed.values)
    if not settings.remove_spikes:
        values[spiky] = spike_values
    flags = (~present).view(np.uint8) | spiky.view(np.uint8) * np.uint8(Flag.SPIKE) | clipped.view(np.uint8) * np.uint8(Flag.CLIPPED)
    values[~present] = np.nan

    def wanted(flat: np.ndarray) -> np.ndarray:
        return flat.reshape(rows, -1)[:, layout.first : layout.last]

    entries = slice(-(-layout.first // DIAGNOSTIC_STEP), -(-layout.last // DIAGNOSTIC_STEP))
    dof, log_lam, log_width = smoothed.choices.reshape(3, rows, -1)[..., entries]
    level = np.sqrt(noise.variance[:, :: DIAGNOSTIC_STEP // SLOT][:, entries]) * scale
    found = {
        "values": wanted(values) * scale,
        "flags": wanted(flags),
        "noise": np.where(np.isnan(dof), np.nan, level),
        "dof": dof,
        "bandwidth": dof / 2 / np.abs(step[::DIAGNOSTIC_STEP][entries]),
        "lam": np.exp(log_lam),
        "width": np.exp(log_width),
    }
    if smoothed.variance is not None:
        found["std"] = np.sqrt(wanted(smoothed.variance)) * scale
    return found


def _working_copy(block: Block) -> tuple[Doubles, Mask, Doubles]:
    """Doubles near 1 in size with 0 for missing samples, padded to whole cells; which are present; each row's scale."""
    rows, count = block.raw.shape
    lead = block.origin % CELL
    y = np.empty((rows, -(-(lead + count) // DIAGNOSTIC_STEP) * DIAGNOSTIC_STEP))
    y[:, :lead] = y[:, lead + count :] = np.nan
    y[:, lead : lead + count] = block.raw
    present = np.isfinite(y)
    y[~present] = 0
    # A power of two changes no digit, and keeps squares from overflowing or vanishing.
    exponent = np.frexp(np.maximum(y.max(1, keepdims=True), -y.min(1, keepdims=True)))[1]
    scale = np.ldexp(1.0, np.clip(exponent - 1, -1000, 1023))
    y *= 1 / scale
    return y, present, scale


def _padded_times(t: Times, lead: int, length: int) -> Times:
    unknown = np.nan if t.dtype.kind == "f" else clock.NOT_A_TIME
    return np.pad(t, (lead, length - lead - len(t)), constant_values=unknown)
