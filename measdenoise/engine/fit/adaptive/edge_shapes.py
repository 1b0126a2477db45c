"""The basis functions that may be added at an edge: steps, fast edges and corners, at every nearby position."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from measdenoise.data.arraytypes import Doubles, Mask
from measdenoise.engine.blocks.bases import widest_modes
from measdenoise.engine.noise.model import band_response
from measdenoise.engine.simd.products import table

SMOOTH_MODES = 14  # for the rival explanation, that there is no edge
BACKGROUNDS = 3  # an edge stands on a constant, a line or a parabola
RISE_TIMES = 0.5 * 2 ** (np.arange(14) / 2)  # samples
FASTEST_RISE, SLOWEST_RISE = 1 / 400, 1 / 16  # of the window; anything slower is smooth
LEEWAY = 1 / 12  # of the window: how far from its middle the edge may lie
# How closely the shapes are spaced, in the full set and in the coarse one.
CORNERS_PER_WINDOW, COARSE_CORNERS_PER_WINDOW = 64, 24
EDGES_PER_RISE_TIME, CLOSEST_SPACING = 3, 0.5  # the coarse set has one for each rise time, and at most one a sample
COARSE_RISE_STEP = 3  # the coarse set takes every third rise time


@dataclass(frozen=True)
class Shapes:
    """Every shape at every position, for windows of one length. The last axis counts them.

    Attributes:
        x: Each sample's distance from the window's middle.
        smooth: A table of the modes of the background, and of the rival explanation.
        edges: The shapes as a table. Each is tried alone and with its integral, a corner that changes the slope.
        profiles: The same shapes as a plain array (shapes × samples).
        along: The projections of each edge and its corner on the background's modes (modes × 2 × shapes).
        edge_size: The length of each edge once each background is taken out of it (backgrounds × shapes).
        overlap, corner_size: Likewise, the length of its corner's part along the edge, and that of the rest.
        spacings: The distance between neighbouring positions of the same shape.
    """

    x: Doubles
    smooth: Doubles
    edges: Doubles
    profiles: Doubles
    along: Doubles
    edge_size: Doubles
    overlap: Doubles
    corner_size: Doubles
    positions: Doubles
    rise_times: Doubles
    spacings: Doubles
    is_corner: Mask


@lru_cache(8)
def shapes(n: int, coarse: bool) -> Shapes:
    """Return the shapes for `n` samples. The `coarse` set only tells whether the full one is worth trying."""
    x = np.arange(n) - (n - 1) / 2
    listed = [
        (form, rise, spacing, spacing * k)
        for form, rise, spacing in _kinds(n, coarse)
        for k in range(-int(n * LEEWAY / spacing), int(n * LEEWAY / spacing) + 1)
    ]
    edges = np.column_stack([_shape(form, x - position, rise) for form, rise, _, position in listed])
    units = np.stack([edges, np.cumsum(edges, axis=0) - edges / 2], axis=1)
    forms, rise_times, spacings, positions = (np.array(column) for column in zip(*listed, strict=True))

    smooth = widest_modes(n, min(SMOOTH_MODES, n // 2))
    along = np.tensordot(smooth[:, :BACKGROUNDS].T, units, 1)

    def product(a: int, b: int) -> Doubles:
        return (units[:, a] * units[:, b]).sum(0) - np.cumsum(along[:, a] * along[:, b], axis=0)

    edge_size = np.sqrt(product(0, 0))
    overlap = product(0, 1) / edge_size
    corner_size = np.sqrt(product(1, 1) - overlap**2)
    return Shapes(
        x=x,
        smooth=table(smooth),
        edges=table(edges),
        profiles=edges.T.copy(),
        along=along,
        edge_size=edge_size,
        overlap=overlap,
        corner_size=corner_size,
        positions=positions,
        rise_times=rise_times,
        spacings=spacings,
        is_corner=forms == "corner",
    )


def _kinds(n: int, coarse: bool) -> list[tuple[str, float, float]]:
    """Return the form and rise time of each shape, and the spacing of its positions."""
    rises = RISE_TIMES[(n * SLOWEST_RISE >= RISE_TIMES) & (n * FASTEST_RISE <= RISE_TIMES)]
    corners = COARSE_CORNERS_PER_WINDOW if coarse else CORNERS_PER_WINDOW
    kinds: list[tuple[str, float, float]] = [("step", 0.0, 1.0), ("corner", 0.0, max(1, n // corners))]
    for rise in rises[::-COARSE_RISE_STEP] if coarse else rises:
        spacing = max(1, rise) if coarse else max(CLOSEST_SPACING, rise / EDGES_PER_RISE_TIME)
        kinds += [("settling", rise, spacing), ("blurred", rise, spacing)]
    return kinds


@lru_cache(4)
def response(n: int) -> Doubles:
    """Return the `band_response` of a sharp step and of the trend, as a table for `Noise.seen_through`."""
    trend = widest_modes(n, 2)
    sides = np.sign(np.arange(n) - (n - 1) / 2)
    step = sides - trend[:, 1] * (trend[:, 1] @ sides)
    return table(band_response(np.column_stack([step / np.linalg.norm(step), trend])))


def _shape(form: str, x: Doubles, rise: float) -> Doubles:
    if form == "settling":  # as after an RC filter
        return -np.expm1(-np.maximum(x, 0) / rise)
    if form == "blurred":  # as after a Gaussian or Bessel filter
        return special.ndtr(x / rise)
    return np.maximum(x, 0) if form == "corner" else (x > 0).astype(np.float64)
