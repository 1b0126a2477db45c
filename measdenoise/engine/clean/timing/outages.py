"""Where timestamps break: outages, steps back, unknown times and changes of direction."""

import numpy as np

from measdenoise.data.arraytypes import Doubles, Mask
from measdenoise.engine.simd.compiled import compiled, compiled_in_place
from measdenoise.engine.simd.lanes import LANES, highest, like, load, lowest, total, where

STRETCH = 32  # intervals are judged against their own stretch and its two neighbours
OUTAGE = 8  # times the upper quartile of the intervals; random arrivals exceed it once in 65,000
LARGEST_PACKET = 32  # samples
GAP_SHARE = 1 / 4  # of a gap that recurs, which counts as a usual interval
JITTER = 3  # a step back by more than this many interquartile ranges is a jump, not jitter


def find_cuts(padded: Doubles) -> tuple[Mask, Doubles]:
    """Returns where the time breaks, and its direction in each stretch.

    `padded` holds the interval before each sample, and a stretch of NaN at each end.
    """
    direction = np.empty(len(padded) // STRETCH - 2)
    _plain_directions(padded, direction)
    cuts, doubtful = np.zeros((len(direction), STRETCH), bool), np.flatnonzero(direction == 0)
    around = padded[STRETCH * doubtful[:, None] + np.arange(3 * STRETCH)]
    moving = np.sort(np.where(around == 0, np.nan, around))
    direction[doubtful] = np.where(_quantile(moving, 0.5) < 0, -1.0, 1.0)
    quartiles = np.array([_quantile(moving, 0.25), _quantile(moving, 0.75)])[..., None]
    usual, scatter = np.abs(quartiles).max(0), np.ptp(quartiles, axis=0)
    # Samples that arrive in packets leave a gap after each, and gaps that come so often are not outages.
    usual = np.fmax(usual, _quantile(np.sort(np.abs(around)), 1 - 1 / LARGEST_PACKET)[:, None] * GAP_SHARE)
    before, forward, after = (around[:, STRETCH + k : 2 * STRETCH + k] * direction[doubtful, None] for k in (-1, 0, 1))
    # Where the rate changes, the slower side must not be taken for a string of outages.
    longest = OUTAGE * np.fmax(usual, np.minimum(before, after) * GAP_SHARE)
    cuts[doubtful] = ~((forward <= longest) & (forward >= -JITTER * np.minimum(scatter, usual))) & (forward != 0)
    cuts[1:, 0] |= direction[1:] != direction[:-1]
    return cuts.ravel(), direction


@compiled_in_place
def _plain_directions(padded: Doubles, direction: Doubles) -> None:
    """Counting is enough to clear most stretches, and give their sign. The rest get 0, and need their quartiles."""
    for k in range(len(direction)):
        a, b = load(padded, (k + 1) * STRETCH), load(padded, (k + 1) * STRETCH + LANES)
        mean = total(a + b) / STRETCH
        sign = -1.0 if mean < 0 else 1.0
        back = max(-lowest(min(a * sign, b * sign)), 0.0) / JITTER
        upper = max(max(highest(max(a * sign, b * sign)) / OUTAGE, back), abs(mean) + back / 2 if back else 0.0)
        moving = forward = above = below = like(padded, 0)
        for at in range(k * STRETCH, (k + 3) * STRETCH, LANES):
            interval = load(padded, at) * sign
            counts = where(abs(interval) > 0, like(padded, 1), 0)
            moving, forward = moving + counts, forward + where(interval > 0, counts, 0)
            above, below = above + where(interval > upper, counts, 0), below + where(interval < upper - back, counts, 0)
        quarter = total(moving) / 4 + 1
        plain = total(forward) > 2 * quarter and total(above) > quarter and (not back or total(below) > quarter)
        direction[k] = sign if plain and mean == mean else 0


@compiled
def _quantile(rows: Doubles, share: float) -> Doubles:
    """The quantile of rows that are sorted with NaN last. It is NaN where a row holds nothing else."""
    found = np.empty(len(rows))
    for k in range(len(rows)):
        last = rows.shape[1] - 1
        while last and np.isnan(rows[k, last]):
            last -= 1
        below = int(last * share)
        found[k] = rows[k, below] + (rows[k, min(below + 1, last)] - rows[k, below]) * (last * share - below)
    return found
