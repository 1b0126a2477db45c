"""Move unevenly timed samples onto the clock's grid, and results back to the samples' own times.

A local fit carries the signal to the grid; each sample's residual goes along unchanged, so the noise keeps its
statistics and the shared bases apply.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles, Indices, Marks
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.clean import local_fit
from measdenoise.engine.clean.timing import clock, jitter, trust
from measdenoise.engine.simd.compiled import compiled_in_place
from measdenoise.engine.simd.lanes import LANES, load, store, where
from measdenoise.engine.simd.ranks import running_median
from measdenoise.engine.simd.workspace import working

GROUP = 8  # samples that share one local fit
LARGEST_RESIDUAL = 7  # mean absolute residuals; more is an edge that the local fit missed, and stays with its sample
LARGEST_DETOUR = 5  # noise levels
REACH = trust.REACH + max(local_fit.REACH + clock.LARGEST_SHIFT, jitter.REACH) + 3 * SLOT
INTERPOLATION_REACH = clock.LARGEST_SHIFT + 3


class Regridded(NamedTuple):
    """`y` on the grid; the `samples` at their own times; their `shifts`; and their distances from the local fits."""

    y: Doubles
    samples: Doubles
    shifts: Doubles
    residual: Doubles

    def carried_back(self, series: Doubles, layout: Layout) -> Doubles:
        """Any smooth series on the grid, at the times of the wanted samples."""
        result = working("carried", layout.size)
        _carry_back(series, self.shifts, layout, result)
        return result

    def restored(self, values: Doubles, layout: Layout, noise_variance: Doubles) -> Doubles:
        """Denoised values at the samples' times. Only the change is interpolated, so fine detail survives."""
        change, result = working("change on grid", layout.size), working("restored", layout.size)
        _off_the_fit(self, values, change)
        _carry_back(change, self.shifts, layout, result)
        _restore(self, values, noise_variance.ravel(), layout, result)
        return result


def regrid(y: Doubles, shifts: Doubles, marks: Marks, layout: Layout) -> Regridded:
    """Move the samples onto the grid, the quick way where that serves. Holes in `y` must be bridged already."""
    gridded, residual = working("gridded", layout.size), working("residual", layout.size)
    slots = np.flatnonzero(jitter.move_quickly(y, shifts, layout, gridded, residual))
    gridded.reshape(-1, SLOT)[slots], residual.reshape(-1, SLOT)[slots] = y.reshape(-1, SLOT)[slots], 0
    samples = (SLOT * slots[:, None] + np.arange(SLOT)).ravel()
    if len(moved := samples[shifts[samples] != 0]):
        at_samples, on_grid = _local_fits(y, moved, shifts, marks, layout)
        residual[moved] = y[moved] - at_samples
        typical = np.full(layout.size // SLOT, np.nan)
        typical[slots] = np.abs(residual.reshape(-1, SLOT)[slots]).mean(-1)
        typical[typical == 0] = np.nan
        limit = LARGEST_RESIDUAL * running_median(typical.reshape(layout.rows, -1), 2, 1).ravel()[moved // SLOT]
        excess = np.sign(residual[moved]) * np.fmax(np.abs(residual[moved]) - limit, 0)
        residual[moved] -= excess * np.minimum(np.abs(shifts[moved]), 1)
        gridded[moved] = on_grid + residual[moved]
    return Regridded(gridded, y, shifts, residual)


def _local_fits(y: Doubles, moved: Indices, shifts: Doubles, marks: Marks, layout: Layout) -> Doubles:
    """The signal at these samples' own times, and at their grid points."""
    segment = layout.segment_of(moved)
    begin, last = layout.begin[segment], layout.end[segment] - 1
    # A grid point is taken from the fit around the sample that is nearest in time, so no fit is extrapolated.
    order = np.maximum.accumulate(np.clip(moved + shifts[moved], begin, last))
    after = np.searchsorted(order, moved - 0.5)
    after -= np.append(moved, 2 * layout.size)[after] > moved + 2 * clock.LARGEST_SHIFT  # past the end of a run
    nearest = np.clip(moved[after], begin, last)
    wanted = np.array([moved, np.clip(nearest, moved - clock.LARGEST_SHIFT, moved + clock.LARGEST_SHIFT)])
    anchors = np.clip(wanted // GROUP * GROUP + GROUP // 2, begin, last).ravel()
    together, fitted = np.argsort(anchors, kind="stable"), np.empty(len(anchors))
    samples, shifted = np.tile(moved, 2)[together], together < len(moved)
    fitted[together] = local_fit.estimate_at(samples, shifted, anchors[together], y, shifts, marks, layout)
    return fitted.reshape(2, -1)


@compiled_in_place
def _carry_back(series: Doubles, shifts: Doubles, layout: Layout, result: Doubles) -> None:
    """Interpolate through five grid points: those around a sample's own, unless it lies far off or at an end."""
    for row in range(0, len(series), layout.length):
        for i in range(row + layout.first // LANES * LANES, row + layout.last, LANES):
            change = where(load(shifts, i) == 0, 0, jitter.change_at(series, i, load(shifts, i)))
            store(result, i, change + load(series, i))
    for k in range(len(layout.begin)):
        begin, end, row = layout.begin[k], layout.end[k], layout.begin[k] - layout.begin[k] % layout.length
        for i in range(max(begin, row + layout.first), min(end, row + layout.last)):
            shift = shifts[np.uintp(i)]
            if abs(shift) <= jitter.LARGEST_SHIFT and begin + 2 <= i < end - 2:
                continue
            middle = min(max(i + round(shift), begin + 2), end - 3)
            five, x = series[middle - 2 :], min(max(i - middle + shift, -2.0), 2.0)
            moves = end - begin >= 5 and shift != 0
            result[i] = five[2] + jitter.quartic(five[0], five[1], five[2], five[3], five[4], x) if moves else series[i]


@compiled_in_place
def _off_the_fit(grid: Regridded, values: Doubles, change: Doubles) -> None:
    for i in range(len(values)):
        change[i] = values[i] - grid.y[i] + grid.residual[i]


@compiled_in_place
def _restore(grid: Regridded, values: Doubles, variance: Doubles, layout: Layout, result: Doubles) -> None:
    """Turn `result` from each value's distance from the local fit into the value itself."""
    for k in range(len(layout.begin)):
        begin, end, row = layout.begin[k], layout.end[k], layout.begin[k] - layout.begin[k] % layout.length
        for i in range(max(begin, row + layout.first), min(end, row + layout.last)):
            at = np.uintp(i)
            change, noise = result[at] - grid.residual[at], variance[at // np.uintp(SLOT)]
            # Where the local fit was poor, the way there and back must not move a sample further than the noise could.
            if change * change > LARGEST_DETOUR**2 * noise:
                position = min(max(i + grid.shifts[at], begin), end - 1)
                below, above = math.floor(position), math.ceil(position)
                limit = max(abs(values[below] - grid.y[below]), abs(values[above] - grid.y[above]))
                limit += LARGEST_DETOUR * math.sqrt(noise)
                change = min(max(change, -limit), limit)
            result[at] = grid.samples[at] + change
