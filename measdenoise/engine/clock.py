"""Timestamps: where they break, and how far each lies from a smooth, nearly even grid with one point per sample."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from measdenoise.arraytypes import Doubles, Mask
from measdenoise.engine.inputs import NOT_A_TIME, Times
from measdenoise.engine.layout import runs
from measdenoise.engine.noise.context import neighbourhoods, quantile

STRETCH = 32  # intervals are judged against their own stretch and its two neighbours
OUTAGE = 8  # times the upper quartile of the intervals; random arrivals exceed it once in 65,000
LARGEST_PACKET = 32
JITTER = 3  # a step back by more than this many interquartile ranges is a jump, not jitter
GRID_REACH = 128  # the grid follows changes of rate that are slower than this
LARGEST_SHIFT = 16
NEGLIGIBLE_SHIFT = 1e-6
REACH = 2 * STRETCH + GRID_REACH + LARGEST_SHIFT


@dataclass(frozen=True)
class Clock:
    """Attributes:
    cuts: Where a sample does not continue from the one before.
    shifts: How many grid steps after its own grid point each sample lies.
    step: The grid's step at each sample, in the timestamps' unit; negative where they run downwards.
    """

    cuts: Mask
    shifts: Doubles
    step: Doubles


def read_clock(t: Times) -> Clock:
    intervals = _intervals(t)
    stretches = neighbourhoods(intervals, STRETCH, 2 * STRETCH, STRETCH)
    moving = np.sort(np.where(stretches == 0, np.nan, stretches))
    direction = np.where(quantile(moving, 0.5) < 0, -1.0, 1.0)
    quartiles = np.array([quantile(moving, 0.25), quantile(moving, 0.75)])
    usual, scatter = np.abs(quartiles).max(0), np.ptp(quartiles, axis=0)

    # Samples that arrive in packets leave a gap after each, and gaps that come so often are not outages.
    usual = np.fmax(usual, quantile(np.sort(np.abs(stretches)), 1 - 1 / LARGEST_PACKET) / 4)

    def spread(per_stretch: Doubles) -> Doubles:
        return np.repeat(per_stretch, STRETCH)[: len(t)]

    forward = intervals * spread(direction)
    # Where the rate changes, the slower side must not be taken for a string of outages.
    before, after = np.roll(forward, 1), np.roll(forward, -1)
    longest = OUTAGE * np.fmax(spread(usual), np.minimum(before, after) / 4)
    cuts = ~((forward <= longest) & (forward >= -JITTER * np.minimum(spread(scatter), spread(usual))))
    cuts &= forward != 0
    cuts[1:] |= np.diff(spread(direction)) != 0

    shifts, step = np.zeros(len(t)), np.full(len(t), np.nan)
    for begin, end in zip(*runs(np.ones(len(t), bool), cuts), strict=True):
        elapsed = np.concatenate([[0], np.cumsum(forward[begin + 1 : end])])
        if elapsed[-1] > 0:
            rounding = float(np.spacing(np.abs(t[[begin, end - 1]]).max())) if t.dtype.kind == "f" else 0
            shifts[begin:end], step[begin:end] = _against_grid(elapsed, rounding)
    return Clock(cuts, shifts, step * spread(direction))


def _intervals(t: Times) -> Doubles:
    """The time since the previous sample. Integers are subtracted first: nanoseconds since 1970 exceed a double."""
    known = np.isfinite(t) if t.dtype.kind == "f" else t != NOT_A_TIME
    exact = np.where(known, t, 0).astype(np.result_type(t, np.int64))
    return np.concatenate([[np.nan], np.where(known[1:] & known[:-1], np.diff(exact), np.nan)]).astype(np.float64)


def _against_grid(elapsed: Doubles, rounding: float) -> tuple[Doubles, Doubles]:
    count = len(elapsed)
    index = np.arange(count)
    mean_step = elapsed[-1] / (count - 1)
    wander = elapsed - mean_step * index
    if np.abs(wander).max() <= NEGLIGIBLE_SHIFT * mean_step + rounding:
        return np.zeros(count), np.full(count, mean_step)
    extended = _continued(wander, GRID_REACH)
    for _ in range(2):
        extended = ndimage.uniform_filter1d(extended, GRID_REACH - 1)
    grid = extended[GRID_REACH:-GRID_REACH] + mean_step * index
    # At an abrupt change of rate a smooth grid would stray far from the samples.
    bounds = np.maximum.accumulate(
        _continued(wander, LARGEST_SHIFT) + mean_step * (np.arange(count + 2 * LARGEST_SHIFT) - LARGEST_SHIFT)
    )
    grid = np.maximum.accumulate(np.clip(grid, bounds[:count], bounds[2 * LARGEST_SHIFT :]))
    step = np.maximum(np.gradient(grid), 1e-9 * mean_step)
    ends = [grid[0] - LARGEST_SHIFT * step[0]], [grid[-1] + LARGEST_SHIFT * step[-1]]
    places = np.concatenate([[-LARGEST_SHIFT], index, [count - 1 + LARGEST_SHIFT]])
    shifts = np.clip(
        np.interp(elapsed, np.concatenate([ends[0], grid, ends[1]]), places) - index, -LARGEST_SHIFT, LARGEST_SHIFT
    )
    negligible = NEGLIGIBLE_SHIFT + rounding / step
    # Among many samples that share one timestamp, the time between them is unknown.
    unknown = ndimage.maximum_filter1d(step <= 1e-9 * mean_step, 4 * LARGEST_SHIFT + 1)
    return shifts - np.clip(shifts, -negligible, negligible), np.where(unknown, np.nan, step)


def _continued(series: Doubles, count: int) -> Doubles:
    """Extend each end along the straight line through its nearest samples."""
    span = min(len(series), GRID_REACH)
    outside = np.arange(-count, 0)
    head, tail = (np.polyval(np.polyfit(np.arange(span), end[:span], 1), outside) for end in (series, series[::-1]))
    return np.concatenate([head, series, tail[::-1]])
