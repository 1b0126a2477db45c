"""The basis functions that may be added at an edge: steps, fast edges and corners, at every nearby position."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from measdenoise.arraytypes import Doubles, Mask
from measdenoise.engine.bases import widest_modes
from measdenoise.engine.noise.model import band_response

SMOOTH_MODES = 14  # for the rival explanation, that there is no edge
BACKGROUNDS = 3  # an edge stands on a constant, a line or a parabola
RISE_TIMES = 0.5 * 2 ** (np.arange(14) / 2)  # samples
SLOWEST_RISE = 1 / 16  # of the window; anything slower is smooth
LEEWAY = 1 / 12  # of the window: how far from its middle the edge may lie


@dataclass(frozen=True)
class Shapes:
    """Every shape at every position, for windows of one length. The last axis counts them.

    Each comes with its integral, a corner, so that the slope may change at an edge. `directions` are the two, made
    orthonormal to each background and to each other (samples × 2 × backgrounds × shapes), and `to_heights` turns
    projections on them back into multiples of `edges` and `corners`.
    """

    x: Doubles
    smooth: Doubles
    edges: Doubles
    corners: Doubles
    directions: Doubles
    to_heights: tuple[Doubles, Doubles, Doubles]
    positions: Doubles
    rise_times: Doubles
    spacings: Doubles  # between positions of the same shape
    is_corner: Mask
    response: Doubles  # `band_response` of a sharp step and of the trend


@lru_cache(8)
def shapes(n: int) -> Shapes:
    x = np.arange(n) - (n - 1) / 2
    kinds = [("step", 0.0, 1.0), ("corner", 0.0, max(1, n // 64))]
    kinds += [
        (form, rise, max(0.5, rise / 3))
        for rise in RISE_TIMES
        if rise <= n * SLOWEST_RISE
        for form in ("settling", "blurred")
    ]
    listed = [
        (form, rise, spacing, spacing * k)
        for form, rise, spacing in kinds
        for k in range(-int(n * LEEWAY / spacing), int(n * LEEWAY / spacing) + 1)
    ]
    edges = np.column_stack([_shape(form, x - position, rise) for form, rise, _, position in listed])
    corners = np.cumsum(edges, axis=0) - edges / 2
    forms, rise_times, spacings, positions = (np.array(column) for column in zip(*listed, strict=True))

    smooth = widest_modes(n, min(SMOOTH_MODES, n // 2))
    edge, corner = (
        np.stack([each - smooth[:, :k] @ (smooth[:, :k].T @ each) for k in range(1, BACKGROUNDS + 1)], axis=1)
        for each in (edges, corners)
    )
    edge_size = np.linalg.norm(edge, axis=0)
    edge /= edge_size
    overlap = np.vecdot(edge, corner, axis=0)
    corner -= edge * overlap
    corner_size = np.linalg.norm(corner, axis=0)
    directions = np.stack([edge, corner / corner_size], axis=1)
    to_heights = (1 / edge_size, -overlap / corner_size / edge_size, 1 / corner_size)
    response = band_response(np.column_stack([edge[:, 1, int(n * LEEWAY)], smooth[:, :2]]))
    return Shapes(
        x, smooth, edges, corners, directions, to_heights, positions, rise_times, spacings, forms == "corner", response
    )


def _shape(form: str, x: Doubles, rise: float) -> Doubles:
    if form == "settling":  # as after an RC filter
        return -np.expm1(-np.maximum(x, 0) / rise)
    if form == "blurred":  # as after a Gaussian or Bessel filter
        return (1 + np.vectorize(math.erf)(x / rise / math.sqrt(2))) / 2
    return np.maximum(x, 0) if form == "corner" else (x > 0).astype(np.float64)
