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


@dataclass(frozen=True)
class Shapes:
    """Every shape at every position, for windows of one length. The last axis counts them.

    Attributes:
        smooth: A table of the modes of the background, and of the rival explanation.
        edges, profiles: As a table, and as shapes × samples. With each edge comes its integral, a corner.
        along: The two's projections on the background's modes (modes × 2 × shapes).
        edge_size, overlap, corner_size: The two without each background, made orthogonal (backgrounds × shapes).
        spacings: Between positions of the same shape.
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
    """The `coarse` set has few rise times and positions: enough to tell whether the full one is worth trying."""
    x = np.arange(n) - (n - 1) / 2
    rises = RISE_TIMES[(n * SLOWEST_RISE >= RISE_TIMES) & (n * FASTEST_RISE <= RISE_TIMES)][:: -3 if coarse else 1]
    kinds = [("step", 0.0, 1.0), ("corner", 0.0, max(1, n // (24 if coarse else 64)))]
    kinds += [
        (form, rise, max(1, rise) if coarse else max(0.5, rise / 3))
        for rise in rises
        for form in ("settling", "blurred")
    ]
    listed = [
        (form, rise, spacing, spacing * k)
        for form, rise, spacing in kinds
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
        x, table(smooth), table(edges), edges.T.copy(), along, edge_size, overlap, corner_size, positions, rise_times,
        spacings, forms == "corner",
    )  # fmt: skip


@lru_cache(4)
def response(n: int) -> Doubles:
    """The `band_response` of a sharp step and of the trend."""
    trend, sides = widest_modes(n, 2), np.sign(np.arange(n) - (n - 1) / 2)
    step = sides - trend[:, 1] * (trend[:, 1] @ sides)
    return table(band_response(np.column_stack([step / np.linalg.norm(step), trend])))


def _shape(form: str, x: Doubles, rise: float) -> Doubles:
    if form == "settling":  # as after an RC filter
        return -np.expm1(-np.maximum(x, 0) / rise)
    if form == "blurred":  # as after a Gaussian or Bessel filter
        return special.ndtr(x / rise)
    return np.maximum(x, 0) if form == "corner" else (x > 0).astype(np.float64)
