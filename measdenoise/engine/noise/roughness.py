"""Roughness: the typical size of a signal's differences, slot by slot. Steps and spikes cannot raise it."""

import numpy as np

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import SLOT, band_response

# Ranks among a slot's sorted absolute differences, each with its median value for Gaussian noise of unit variance.
MIDDLE = (16, 0.70)
HIGH = (26, 1.35)  # still below two steps or one spike, yet above zero when a coarse converter flickers


def difference(y: Floats, order: int) -> Floats:
    """Centred differences of even order along a flat array, and 0 where they would run off it."""
    result = np.zeros_like(y)
    result[order // 2 : -order // 2] = np.diff(y, order)
    return result


def difference_response(order: int) -> Doubles:
    """`band_response` of that difference."""
    return band_response(np.diff(np.eye(order + 1), order).reshape(-1, 1))


def roughness(differences: Floats, order: int, layout: Layout, rank: tuple[int, float] = HIGH) -> Doubles:
    """The variance of `differences` in each slot (rows × slots); NaN where they reach beyond a segment."""
    ordered = np.abs(differences).reshape(-1, SLOT)
    ordered.sort()
    starts = np.arange(0, layout.size, SLOT)
    whole = layout.holds(starts - order // 2, starts + SLOT + order // 2)
    return np.where(whole, (ordered[:, rank[0]] / rank[1]) ** 2, np.nan).reshape(layout.rows, -1)
