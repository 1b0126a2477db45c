"""Samples that sit on a converter's or an amplifier's rail."""

import numpy as np

from measdenoise.arraytypes import Doubles, Mask
from measdenoise.engine.noise.context import neighbourhoods

STRETCH = 128
REACH = 2 * STRETCH
REMEMBERED = 6144  # samples; within the context that the noise model needs anyway
FEW_COUNTS = 3  # a counter in the dark also rests on zero, but keeps reading one
PILE_UP = 3  # the flat top of a quantised sine holds at most 2.4 times as many samples as the code below it
FEWEST_LEVELS = 16  # a signal with fewer is coarsely quantised, or digital


def find_clipping(y: Doubles, present: Mask, rows: int) -> Mask:
    """A rail is a local extreme that far more samples take than take the next value."""
    clipped = np.zeros(len(y), bool)
    repeats = np.zeros(len(y), bool)
    repeats[1:] = (y[1:] == y[:-1]) & present[1:] & present[:-1]
    for side in (sign * y for sign in _signs_with_a_flat_top(y, present, repeats)):
        stretches = np.where(present, side, np.nan).reshape(rows, -1, STRETCH)
        rail = np.fmax.reduce(neighbourhoods(np.fmax.reduce(stretches, -1), 1, 2), -1)
        on_rail = stretches == rail[..., None]
        row, stretch = np.nonzero((on_rail & repeats.reshape(on_rail.shape)).any(-1))
        around = neighbourhoods(stretches.reshape(rows, -1), STRETCH, 2 * STRETCH, STRETCH)[row, stretch]
        top = rail[row, stretch, None]
        below = np.fmax.reduce(np.where(around < top, around, np.nan), -1, keepdims=True)
        hits = (around == top).sum(-1)
        levels = (np.diff(np.sort(around)) > 0).sum(-1) + 1
        piled = (hits > PILE_UP * ((around == below).sum(-1) + 1)) & (levels >= FEWEST_LEVELS)
        piled &= (top[:, 0] != 0) | ((around == below).sum(-1) < FEW_COUNTS)
        rails = np.full(rail.shape, np.nan)
        rails[row[piled], stretch[piled]] = top[piled, 0]
        # The middle of a long run shows no other level, so it relies on a rail that was proven before.
        rails = np.where((neighbourhoods(rails, REMEMBERED // STRETCH, 2) == rail[..., None]).any(-1), rail, np.nan)
        clipped |= (stretches == rails[..., None]).ravel()
    return clipped


def _signs_with_a_flat_top(y: Doubles, present: Mask, repeats: Mask) -> list[int]:
    """Equal neighbours occur by chance in most long blocks, but seldom at the extreme of their stretch."""
    stretches = np.flatnonzero(repeats.reshape(-1, STRETCH).max(1))
    values, known, repeated = (each.reshape(-1, STRETCH)[stretches] for each in (y, present, repeats))
    sides = {sign: np.where(known, sign * values, -np.inf) for sign in (1, -1)}
    return [sign for sign, side in sides.items() if (repeated & (side == side.max(1, keepdims=True))).any()]
