"""Move unevenly timed samples onto the clock's grid, and results back to the samples' own times.

A local fit carries the signal to the grid; each sample's residual goes along unchanged, so the noise keeps its
statistics and the shared bases apply.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from measdenoise.arraytypes import Doubles, Indices, Mask
from measdenoise.engine import clock, local_fit
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.context import running_median
from measdenoise.engine.noise.model import SLOT, Noise
from measdenoise.engine.soft import TINY, ramp

GROUP = 8  # samples that share one local fit
TRUST_REACH = 128
# How much rougher the signal may be at its timestamps than evenly spaced, before the timestamps are blamed.
CHANCE_ROUGHNESS, CLEAR_ROUGHNESS = 1.1, 1.2
LARGEST_RESIDUAL = 7  # mean absolute residuals; more is an edge that the local fit missed, and stays with its sample
LARGEST_DETOUR = 5  # noise levels
REACH = TRUST_REACH + local_fit.REACH + clock.LARGEST_SHIFT + 3 * SLOT


@dataclass(frozen=True)
class Regridded:
    """`y` on the grid. The rest describes the samples that were moved."""

    y: Doubles
    samples: Doubles
    moved: Indices
    neighbours: Indices  # moved × 4 grid points around each
    shares: Doubles  # their cubic interpolation weights
    at_samples: Doubles
    on_grid: Doubles

    def carried_back(self, series: Doubles) -> Doubles:
        """Any smooth series on the grid, at the samples' times."""
        result = series.copy()
        result[self.moved] = np.vecdot(series[self.neighbours], self.shares)
        return result

    def restored(self, values: Doubles, noise: Noise) -> Doubles:
        """Denoised values at the samples' times. Only the change is interpolated, so fine detail survives."""
        restored = self.at_samples + self.carried_back(values - self.on_grid)
        # Where the local fit was poor, the way there and back must not move a sample by more than noise explains.
        limit = self.carried_back(np.abs(values - self.y)) + LARGEST_DETOUR * np.sqrt(np.repeat(noise.plausible, SLOT))
        return self.samples + np.clip(restored - self.samples, -np.abs(limit), np.abs(limit))


def trusted_shifts(y: Doubles, shifts: Doubles, present: Mask, layout: Layout) -> Doubles:
    """Drop the shifts where the samples are plainly even and only the timestamps jitter, as software stamps do."""
    count, ratios = len(y), []
    # The nearest neighbours show jitter on a fast signal, and further ones show packets on a slow one.
    for before, after in ((1, 1), (4, clock.LARGEST_SHIFT)):
        early, here, late = slice(count - before - after), slice(before, count - after), slice(before + after, count)
        starts = np.arange(count - before - after)
        usable = present[early] & present[here] & present[late] & layout.holds(starts, starts + before + after + 1)
        span, even = before + after + shifts[late] - shifts[early], before / (before + after)
        timed = np.divide(before + shifts[here] - shifts[early], span, out=np.full(len(span), even), where=span > 1e-3)
        sums = []
        for share in (np.clip(timed, 0, 1), even):
            miss = np.abs(y[here] - y[early] - share * (y[late] - y[early])) / np.sqrt(1 + share**2 + (1 - share) ** 2)
            slots = np.pad(miss * usable, (before, after)).reshape(layout.rows, -1, SLOT).sum(-1)
            sums.append(ndimage.correlate1d(slots, np.ones(2 * TRUST_REACH // SLOT - 1), mode="constant"))
        ratios.append(sums[0] / (sums[1] + TINY))
    trust = ramp(np.max(ratios, axis=0), CLEAR_ROUGHNESS, CHANCE_ROUGHNESS)
    return shifts * ndimage.uniform_filter1d(np.repeat(trust, SLOT, axis=1), SLOT - 1).round(12).ravel()


def regrid(y: Doubles, shifts: Doubles, present: Mask, layout: Layout) -> Regridded:
    """Holes in `y` must be bridged already."""
    moved = np.flatnonzero(layout.covered() & (shifts != 0))
    segment = layout.segment_of(moved)
    begin, end = layout.begin[segment], layout.end[segment]
    positions: Doubles = moved + shifts[moved]
    # A grid point is taken from the fit around the sample that is nearest in time, so no fit is extrapolated.
    order = np.maximum.accumulate(np.clip(positions, begin, end - 1))
    nearest = np.clip(moved[np.minimum(np.searchsorted(order, moved - 0.5), len(moved) - 1)], begin, end - 1)
    nearest = np.clip(nearest, moved - clock.LARGEST_SHIFT, moved + clock.LARGEST_SHIFT)
    wanted = np.concatenate([moved, nearest])
    anchors = np.clip(wanted - wanted % GROUP + GROUP // 2, np.tile(begin, 2), np.tile(end - 1, 2))
    together, fitted = np.argsort(anchors, kind="stable"), np.empty(len(anchors))
    fitted[together] = local_fit.estimate_at(
        np.concatenate([positions, moved], dtype=float)[together], anchors[together], y, shifts, present, layout
    )

    residual = np.zeros(len(y))
    residual[moved] = y[moved] - fitted[: len(moved)]
    typical = np.abs(residual).reshape(layout.rows, -1, SLOT).mean(-1)
    limit = LARGEST_RESIDUAL * np.repeat(running_median(np.where(typical > 0, typical, np.nan), 2, 1), SLOT)
    residual = np.fmax(np.fmin(residual, limit), -limit)
    on_grid = y.copy()
    on_grid[moved] = fitted[len(moved) :]

    first = np.maximum(np.minimum(np.floor(positions).astype(np.intp) - 1, end - 4), begin)
    x = np.where(end - begin >= 4, np.clip(positions, begin, end - 1), moved)[:, None] - first[:, None] - np.arange(4)
    shares = np.column_stack([np.delete(x, k, 1).prod(1) / size for k, size in enumerate((-6, 2, -2, 6))])
    neighbours = np.minimum(first[:, None] + np.arange(4), end[:, None] - 1)
    return Regridded(on_grid + residual, y, moved, neighbours, shares, y - residual, on_grid)
