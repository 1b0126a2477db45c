"""Readings of the power in each band, frame by frame.

Short frames find the quiet time between transients; long ones find the quiet frequencies between lines. A reading is
kept as its fourth root, which fits single precision, and is NaN where there is no frame or the frame is constant.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from measdenoise.arraytypes import Doubles, Floats, Indices, Mask, Precision
from measdenoise.engine.compiled import compiled_in_place, inlined, inner
from measdenoise.engine.lanes import (
    LANES,
    Lanes,
    evens,
    highest,
    like,
    load,
    local,
    local_rows,
    lowest,
    odds,
    store,
    total,
)
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import BANDS
from measdenoise.engine.noise.roughness import GAIN
from measdenoise.engine.products import fold, folded_rows, multiply, table
from measdenoise.engine.windows import INNER, Windows, sine_taper, tile, tile_all
from measdenoise.engine.workspace import working

FRAME = 4 * BANDS  # two Fourier modes make one reading of a band's power
HOP = FRAME // 2
LONG_FRAME = 1024  # gives a reading of each band for every `FRAME` samples
SHORTEST_FRAME = 8
TAPER_POWER = 3  # the leakage of a cubed sine falls by 24 dB an octave
FAINT = 1e-5  # of a frame's largest amplitude; a frame with a weaker reading is taken again in double precision

_BATCH = 16
_ROWS = np.arange(_BATCH)
_LONG_READINGS = LONG_FRAME // 4


class Frames(NamedTuple):
    """Attributes:
    roots: Of the short frames' readings (rows × hops × bands).
    share: How much of a hop each has seen (rows × hops).
    fast: The variance in all but its lowest band.
    fine: The roots from long frames (rows × time × bands).
    """

    roots: Floats
    share: Doubles
    fast: Doubles
    fine: Floats


STEPS = (HOP, HOP, HOP, FRAME)


def read_frames(y: Doubles, layout: Layout) -> Frames:
    """For the wanted samples; other entries are unset."""
    hops, wanted = (layout.rows, layout.length // HOP), slice(layout.first // HOP, layout.last // HOP)
    fine = working("fine", (layout.rows, -(-layout.length // LONG_FRAME) * LONG_FRAME // FRAME, BANDS), np.float32)
    frames = Frames(working("roots", (*hops, BANDS), np.float32), np.zeros(hops), np.zeros(hops), fine)
    frames.roots[:, wanted] = fine[:, layout.first // FRAME :] = np.nan
    for windows in tile_all(layout, FRAME, 2, SHORTEST_FRAME):
        starts, outputs = windows.starts, (frames.roots.reshape(-1, BANDS), frames.share.ravel(), frames.fast.ravel())
        for dtype in (np.float32, np.float64):
            if len(starts):
                faint = np.empty(len(starts), bool)
                _short(y, starts, windows.n, _transform(windows.n, dtype), *outputs, faint)
                starts = starts[faint]
    if layout.length >= LONG_FRAME:
        windows = tile(layout, LONG_FRAME, 1)
        windows = windows.only(windows.kinds == INNER)
        for rows in windows.batches():
            _read_long(y, windows.only(rows), layout.length, fine)
    return frames


def _read_long(y: Doubles, windows: Windows, length: int, fine: Floats) -> None:
    for dtype in (np.float32, np.float64):
        if len(windows.starts):
            z = fft.rfft(windows.cut_tapered(y, sine_taper(LONG_FRAME, TAPER_POWER, y.dtype, dtype, GAIN)))
            faint = np.empty(len(z), bool)
            _long(z.view(dtype), windows.starts, length, _long_scales(), fine, faint)
            windows = windows.only(faint)


@lru_cache(32)
def _transform(n: int, dtype: Precision) -> Floats:
    """The paired table that takes out a frame's line, tapers it, and gives its modes, scaled for white noise."""
    taper = sine_taper(n, TAPER_POWER, np.float64, np.float64)
    waves = np.exp(2j * np.pi / FRAME * np.outer(np.arange(n) - (n - 1) / 2, np.arange(FRAME // 2))).view(float)
    waves *= taper.shape[:, None]
    bands = (waves - taper.weights.T @ ([np.ones(n), taper.slope] @ waves)).reshape(n, BANDS, 4)
    response = (bands**2).sum((0, 2))
    # The line takes most of a shorter frame's lowest bands with it.
    kept = np.maximum(np.arange(BANDS), np.argmax(response > response.max() / 2) if n < FRAME else 0)
    return table(folded_rows((bands[:, kept] / np.sqrt(response[kept, None])).reshape(n, FRAME)), dtype).ravel()


@lru_cache(1)
def _long_scales() -> Floats:
    """One over the fourth root of the readings that white noise of unit variance gives, once the line is out."""
    shape, slope, weights = sine_taper(LONG_FRAME, TAPER_POWER, np.float64, np.float64)
    lines, shared = fft.rfft([shape, shape * slope]), fft.rfft(weights * shape)
    power = shape @ shape + (
        np.vecdot(weights, weights)[:, None] * abs(lines) ** 2 - 2 * (lines * shared.conj()).real
    ).sum(0)
    return (power[:-1].reshape(-1, 2).sum(1) ** -0.25).astype(np.float32)


@compiled_in_place
def _short(
    y: Doubles, starts: Indices, n: int, transform: Floats, roots: Floats, share: Doubles, fast: Doubles, faint: Mask
) -> None:
    parts, z = local_rows(_BATCH, FRAME, transform), local_rows(_BATCH, FRAME, transform)
    for first in range(0, len(starts), _BATCH):
        some = starts[first : first + _BATCH]
        for k in range(len(some)):
            fold(y, some[k], n, y[some[k]], GAIN, parts, k * FRAME)  # less a sample, so that a constant gives zero
        multiply(parts, FRAME, transform, (n + 1) // 2, z, FRAME, _ROWS[: len(some)], True, False)
        for k in range(len(some)):
            entry, tilt = (some[k] + n // 2 - 1) // HOP, abs(y[some[k] + n - 1] - y[some[k]]) * GAIN
            faint[first + k] = _roots(z[k * FRAME : (k + 1) * FRAME], tilt, roots[entry])
            known = roots[entry, 0] > 0
            low, high = like(y, load(roots[entry], 0)), like(y, load(roots[entry], LANES))
            low = (low * low) * (low * low)
            power = total(low * load(_ABOVE_LOWEST, 0) + (high * high) * (high * high))
            share[entry], fast[entry] = min(n / HOP, 1.0) * known, power / BANDS if known else 0.0


_ABOVE_LOWEST = np.minimum(np.arange(LANES), 1.0)


@compiled_in_place
def _long(z: Floats, starts: Indices, length: int, scales: Floats, fine: Floats, faint: Mask) -> None:
    roots, each = local(_LONG_READINGS, np.float32), LONG_FRAME // FRAME
    for k in range(len(starts)):
        faint[k] = _roots(z[k, :LONG_FRAME], 0.0, roots)
        own = fine[starts[k] // length, starts[k] % length // FRAME :]
        for i in range(each):
            for band in range(BANDS):
                own[i, band] = roots[band * each + i] * scales[band * each + i]


@inner
def _roots(z: Floats, tilt: float, roots: Floats) -> bool:
    """Real and imaginary parts alternate in `z`. Returns whether a reading is faint beside the largest, or the tilt."""
    peaks = like(z, 0)
    for i in range(0, len(z), LANES):
        peaks = max(abs(load(z, i)), peaks)
    peak, weakest = highest(peaks), like(z, np.inf)
    gain, unit = 1 / max(peak, 1e-30), math.sqrt(max(peak, 1e-30) / GAIN) if peak else np.nan
    for i in range(0, len(roots), LANES):
        low, high = _pairs(z, 4 * i, gain), _pairs(z, 4 * i + 2 * LANES, gain)
        power = evens(low, high) + odds(low, high)
        weakest = min(power, weakest)
        store(roots, i, math.sqrt(math.sqrt(like(roots, power) + 1e-36)) * unit)
    return peak > 0 and math.sqrt(lowest(weakest)) < FAINT * max(1.0, tilt * gain)


@inlined
def _pairs(z: Floats, at: int, gain: float) -> Lanes:
    a, b = load(z, at) * gain, load(z, at + LANES) * gain
    return evens(a * a, b * b) + odds(a * a, b * b)
