"""Readings of the power in each band, frame by frame.

Short frames find the quiet time between transients; long ones find the quiet frequencies between lines. A reading is
kept as its fourth root, which fits single precision, and is NaN where there is no frame or the frame is constant.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices, Mask, Precision
from measdenoise.engine.compiled import compiled_in_place
from measdenoise.engine.fourier import Transform, forward, transform
from measdenoise.engine.lanes import LANES, like, load, local, local_rows, store, transpose, where
from measdenoise.engine.layout import Layout
from measdenoise.engine.memory import Memory
from measdenoise.engine.noise.model import BANDS
from measdenoise.engine.noise.roughness import GAIN
from measdenoise.engine.products import padded
from measdenoise.engine.windows import INNER, Windows, sine_taper, tile, tile_all
from measdenoise.engine.workspace import working

FRAME = 4 * BANDS  # two Fourier modes make one reading of a band's power
HOP = FRAME // 2
LONG_FRAME = 1024  # gives a reading of each band for every `FRAME` samples
PROBE_STEP = 4 * LONG_FRAME  # one long frame is read in so many samples, and the rest only where lines may matter
SHORTEST_FRAME = 8
TAPER_POWER = 3  # the leakage of a cubed sine falls by 24 dB an octave
FAINT = 1e-5  # of a frame's largest amplitude; a frame with a weaker reading is taken again in double precision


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


def read_frames(y: Doubles, layout: Layout, memory: Memory) -> Frames:
    """For the wanted samples, after those that are remembered."""

    def carried(name: str, step: int, entries: int, each: tuple[int, ...], dtype: Precision, blank: float) -> Floats:
        array = memory.carry(name, layout.origin, step, (layout.rows, entries, *each), dtype, blank)
        array[:, layout.first // step if memory.resumes else 0 :] = blank
        return array

    hops = layout.length // HOP
    fine = carried("fine", FRAME, padded(layout.length, LONG_FRAME) // FRAME, (BANDS,), np.float32, np.nan)
    share, fast = (carried(name, HOP, hops, (), np.float64, 0) for name in ("share", "fast"))
    frames = Frames(carried("roots", HOP, hops, (BANDS,), np.float32, np.nan), share, fast, fine)
    for windows in tile_all(layout, FRAME, 2, SHORTEST_FRAME):
        entries = (windows.starts + (windows.n // 2 - 1)) // HOP
        frames.fast.ravel()[entries] = fast = _read(y, windows, FRAME, entries, frames.roots)
        frames.share.ravel()[entries] = (fast > 0) * min(windows.n / HOP, 1)
    if layout.length >= LONG_FRAME:
        read_long_frames(y, layout, tile(layout, LONG_FRAME, LONG_FRAME / PROBE_STEP), fine)
    return frames


def read_long_frames(y: Doubles, layout: Layout, windows: Windows, fine: Floats) -> None:
    """Those of the inner `windows` that have not been read yet."""
    row, position = np.divmod(windows.starts, layout.length)
    entries = row * fine.shape[1] + position // FRAME
    new = (windows.kinds == INNER) & np.isnan(fine.reshape(-1, BANDS)[entries, 0])
    _read(y, windows.only(new), LONG_FRAME, entries[new], fine)


def _read(y: Doubles, windows: Windows, size: int, entries: Indices, roots: Floats) -> Doubles:
    """Write each frame's roots from its entry on. Returns its variance in all but the lowest band; 0 if constant."""
    fast, rows = np.empty(len(entries)), np.arange(len(entries))
    for dtype in (np.float32, np.float64):
        if len(rows):
            t, faint = transform(windows.n, size, TAPER_POWER, dtype), np.empty(len(rows), bool)
            block, spectrum = working("frames", (2, (size + LANES) * LANES), dtype)
            _frames(y, windows.starts, entries, rows, t, *_white(windows.n, size), block, spectrum, roots, fast, faint)
            rows = rows[faint]
    return fast


@lru_cache(32)
def _white(n: int, size: int) -> tuple[Indices, Floats]:
    """For each root that is written, the reading that gives it, and one over that reading for white noise."""
    shape, slope, weights = sine_taper(n, TAPER_POWER)
    lines, shared = np.fft.rfft([shape, shape * slope], size), np.fft.rfft(weights * shape, size)
    taken = 2 * (lines * shared.conj()).real - np.vecdot(weights, weights)[:, None] * abs(lines) ** 2
    response = (shape @ shape - taken.sum(0))[:-1].reshape(-1, 2).sum(1)
    # The line takes most of a shorter frame's lowest bands with it.
    lowest = np.argmax(response > response.max() / 2) if n < size else 0
    readings = np.maximum(np.arange(len(response)), lowest).reshape(BANDS, -1).T.ravel()
    return readings, (1 / response[readings]).astype(np.float32)


@compiled_in_place
def _frames(
    y: Doubles, starts: Indices, entries: Indices, rows: Indices, t: Transform, readings: Indices, scales: Floats,
    block: Floats, spectrum: Floats, roots: Floats, fast: Doubles, faint: Mask,
) -> None:  # fmt: skip
    square, own, found = local_rows(LANES, LANES, roots), local(LANES, starts), local_rows(2, LANES, fast)
    for first in range(0, len(rows), LANES):
        count = min(LANES, len(rows) - first)
        for lane in range(count):
            own[lane] = starts[rows[first + lane]]
        tilt, peak = forward(y, own[:count], GAIN, t, block, spectrum), like(block, 0)
        for at in range(0, t.size * LANES, LANES):
            peak = max(abs(load(spectrum, at)), peak)
        gain, unit = 1 / max(peak, 1e-30), like(fast, max(peak, 1e-30)) * (1 / GAIN)
        root_unit, weakest, summed = (
            like(roots, where(peak > 0, math.sqrt(unit), np.nan)),
            like(roots, 1),
            like(roots, 0),
        )
        for k in range(0, len(readings), LANES):
            for i in range(LANES):
                at, power = 4 * readings[k + i] * LANES, like(roots, 1e-34)
                for part in range(at, at + 4 * LANES, LANES):
                    amplitude = like(roots, load(spectrum, part) * gain)
                    power += amplitude * amplitude
                weakest, power = min(power, weakest), power * scales[k + i]
                summed += power * (1.0 if k + i else 0.0)
                store(square, i * LANES, math.sqrt(math.sqrt(power)) * root_unit)
            transpose(square, 0, LANES, square, 0, LANES)
            for lane in range(count):
                store(roots, entries[rows[first + lane]] * BANDS + k, load(square, lane * LANES))
        store(found, 0, where(peak > 0, unit * unit * summed * (1 / BANDS), 0))
        store(found, LANES, where(peak > 0, math.sqrt(weakest) - FAINT * max(abs(tilt) * gain, 1), 1))
        for lane in range(count):
            fast[rows[first + lane]], faint[first + lane] = found[lane], found[LANES + lane] < 0
