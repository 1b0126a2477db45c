"""The quick way onto the grid, for samples that lie near their grid points and a signal that is slow.

A fixed low-pass filter stands in for the local fits. It is accepted where it leaves only white noise.
"""

import numpy as np

from measdenoise.data.arraytypes import Doubles, Mask, Real
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.simd.compiled import compiled_in_place, inlined
from measdenoise.engine.simd.lanes import LANES, Lanes, highest, like, load, store, total
from measdenoise.engine.simd.workspace import working

HALF = 8  # taps on either side
CUTOFF = 0.8  # radians per sample
LARGEST_SHIFT, USUAL_SHIFT = 1.5, 0.4  # grid steps: of any sample, and as a root mean square
LARGEST_MOVE = 12  # times the residual; beyond that, the errors of the move would show
LAGS, LARGEST_CORRELATION = 3, 0.3  # over that of white noise; chance gives 0.08
POOLED = 2  # slots on either side
REACH = (POOLED + 2) * SLOT

# The columns of each slot's sums, after the residual's products at each lag.
_MOVES, _SHIFTS, _FURTHEST = range(LAGS + 1, LAGS + 4)
_TAPS = np.sinc(CUTOFF / np.pi * np.arange(-HALF, HALF + 1)) * np.kaiser(2 * HALF + 1, 4)
_TAPS /= _TAPS.sum()
_LEFT = np.eye(len(_TAPS))[HALF] - _TAPS
_WHITE = np.correlate(_LEFT, _LEFT, "full")[2 * HALF :][: LAGS + 1] / (_LEFT @ _LEFT)


def move_quickly(y: Doubles, shifts: Doubles, layout: Layout, gridded: Doubles, residual: Doubles) -> Mask:
    """Fill in the samples on the grid, and their distances from the fit. Returns the slots that are refused."""
    smooth, sums = working("low-passed", layout.size), np.empty((layout.size // SLOT, _FURTHEST + 1))
    for source in (y, gridded):  # the filter takes the samples as even, which the first pass makes them nearly
        _move(y, source, shifts, smooth, gridded, residual)
    refused = np.ones(layout.size // SLOT, bool)
    _check(y, shifts, gridded, residual, layout, sums, refused)
    return refused


@inlined
def quartic(a: Real, b: Real, c: Real, d: Real, e: Real, x: Real) -> Real:
    """The change from c to a point x further on, along the curve through five even values."""
    near, far, near_bend, far_bend = d - b, e - a, (b - c) + (d - c), (a - c) + (e - c)
    third, fourth = (far - 2 * near) * (1 / 12), (far_bend - 4 * near_bend) * (1 / 24)
    return x * ((0.5 * near - third) + x * ((0.5 * near_bend - fourth) + x * (third + x * fourth)))


@inlined
def change_at(series: Doubles, i: int, x: Lanes) -> Lanes:
    return quartic(
        load(series, i - 2), load(series, i - 1), load(series, i), load(series, i + 1), load(series, i + 2), x
    )


@compiled_in_place
def _move(y: Doubles, source: Doubles, shifts: Doubles, smooth: Doubles, gridded: Doubles, residual: Doubles) -> None:
    for i in range(0, len(y), LANES):
        own, change = load(source, i), like(y, 0)
        for lag in range(1, HALF + 1):
            change += (load(source, i - lag) + load(source, i + lag) - (own + own)) * _TAPS[HALF + lag]
        store(smooth, i, own + change)
    for i in range(0, len(y), LANES):
        own, move = load(smooth, i), change_at(smooth, i, load(shifts, i))
        store(gridded, i, load(y, i) - move)
        store(residual, i, load(gridded, i) - own)


@compiled_in_place
def _check(
    y: Doubles, shifts: Doubles, gridded: Doubles, residual: Doubles, layout: Layout, sums: Doubles, refused: Mask
) -> None:
    for slot in range(len(sums)):
        a, b = slot * SLOT, slot * SLOT + LANES
        for lag in range(LAGS + 1):
            sums[slot, lag] = total(
                load(residual, a) * load(residual, a + lag) + load(residual, b) * load(residual, b + lag)
            )
        first, second = load(y, a) - load(gridded, a), load(y, b) - load(gridded, b)
        sums[slot, _MOVES] = total(first * first + second * second)
        first, second = load(shifts, a), load(shifts, b)
        sums[slot, _SHIFTS] = total(first * first + second * second)
        sums[slot, _FURTHEST] = highest(max(abs(first), abs(second)))
    for k in range(len(layout.begin)):
        for slot in range(-(-layout.begin[k] // SLOT) + POOLED + 1, layout.end[k] // SLOT - POOLED - 1):
            refused[slot] = _is_refused(sums[slot - POOLED : slot + POOLED + 1])


@inlined
def _is_refused(near: Doubles) -> bool:
    """From the sums of the slots around one: whether its samples moved too far, or its residual is not white."""
    energy = _summed(near, 0)
    refuse = _summed(near, _MOVES) > LARGEST_MOVE**2 * energy or near[POOLED, _FURTHEST] > LARGEST_SHIFT
    refuse |= _summed(near, _SHIFTS) > USUAL_SHIFT**2 * SLOT * len(near)
    for lag in range(1, LAGS + 1):
        refuse |= abs(_summed(near, lag) - _WHITE[lag] * energy) > LARGEST_CORRELATION * energy
    return refuse


@inlined
def _summed(rows: Doubles, column: int) -> float:
    summed = 0.0
    for k in range(2 * POOLED + 1):
        summed += rows[k, column]
    return summed
