"""The steady spectrum: the power that is there all the time, without transients and spectral lines."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from measdenoise.arraytypes import Doubles, Floats, Mask, Precision
from measdenoise.engine.compiled import compiled
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.context import AHEAD, BEHIND, cell_contexts, neighbourhoods
from measdenoise.engine.noise.floor import hidden_by_lines
from measdenoise.engine.noise.model import BANDS, CELL
from measdenoise.engine.noise.trimming import GAIN, READING_ERROR, trimmed_means
from measdenoise.engine.soft import TINY, ramp
from measdenoise.engine.windows import INNER, Taper, Windows, sine_taper, tile, tile_all

# Short frames find the quiet time between transients; long ones find the quiet frequencies between lines.
FRAME = 4 * BANDS  # two Fourier modes make one reading of a band's power
HOP = FRAME // 2
LONG_FRAME = 1024
COMB_DEPTH = (1.5, 2.5)  # in log power, between the lines; chance and a changing level give less
SHORTEST_FRAME = 8
TAPER_POWER = 3  # the leakage of a cubed sine falls by 24 dB an octave


@dataclass(frozen=True)
class SteadySpectrum:
    """Attributes:
    frames: The power in each short frame (rows × frames × bands); NaN where there is none.
    power: The steady power in each cell's context (rows × cells × bands); NaN where there is no frame.
    lines: The log of how much lower `power` is for having left out spectral lines.
    error: The relative standard error of `power` (rows × cells × 1).
    """

    frames: Doubles
    power: Doubles
    lines: Doubles
    error: Doubles


def steady_spectrum(y: Doubles, layout: Layout, dtype: Precision, thorough: bool) -> SteadySpectrum:
    """Unless `thorough`, lines are sought only where the spectrum is uneven; a comb of them can look flat."""
    frames = np.full((layout.size // HOP, BANDS), np.nan)
    share = np.zeros(len(frames))
    for windows in tile_all(layout, FRAME, 2, SHORTEST_FRAME):
        entry = (windows.starts + windows.n // 2 - 1) // HOP
        frames[entry] = frame_power(y, windows, FRAME, dtype)
        share[entry] = min(windows.n / HOP, 1)
    share[np.isnan(frames[:, 0])] = 0
    cells = -(-layout.length // CELL)
    power, _ = trimmed_means(frames.reshape(layout.rows, -1, BANDS), HOP, cells)
    error = READING_ERROR / np.sqrt(
        np.maximum(np.nansum(cell_contexts(share.reshape(layout.rows, -1), HOP), -1, keepdims=True), 1)
    )
    hidden = hidden_by_lines(np.where(np.isnan(power), 1, power), error)
    lines = np.zeros_like(power)
    if thorough or hidden.any():
        lines = _lines(y, layout, power, error, (hidden[..., 0] > 0) | thorough, dtype)
        lines *= np.maximum(hidden, thorough * ramp(lines.mean(-1, keepdims=True), *COMB_DEPTH))
    return SteadySpectrum(frames.reshape(layout.rows, -1, BANDS), power * np.exp(-lines), lines, error)


def _lines(y: Doubles, layout: Layout, power: Doubles, error: Doubles, cells: Mask, dtype: Precision) -> Doubles:
    """The log of how much lower the long frames' power is, in the bands of these `cells` where it clearly is."""
    readings = np.full((layout.rows, -(-layout.length // LONG_FRAME), LONG_FRAME // FRAME, BANDS), np.nan)
    in_context = (neighbourhoods(cells * 1.0, -(-AHEAD // CELL) - 1, BEHIND // CELL + 1) > 0).max(-1)
    for windows in tile(layout, LONG_FRAME, 1):
        row, position = np.divmod(windows.starts, layout.length)
        inner = windows.only((windows.kinds == INNER) & in_context[row, position // CELL])
        row, position = np.divmod(inner.starts, layout.length)
        readings[row, position // LONG_FRAME] = (
            frame_power(y, inner, LONG_FRAME, dtype).reshape(-1, BANDS, LONG_FRAME // FRAME).mT
        )
    fine, count = trimmed_means(readings.reshape(layout.rows, -1, BANDS), FRAME, power.shape[1])
    drop = np.fmax(np.log((power + TINY) / (fine + TINY)), 0)
    return drop * ramp(drop / np.hypot(error, READING_ERROR / np.sqrt(np.maximum(count, 1))), 1.5, 3)


def frame_power(y: Doubles, windows: Windows, size: int, dtype: Precision) -> Doubles:
    """Each window's readings; NaN for a constant one, which says nothing of the spectrum."""
    taper = sine_taper(windows.n, TAPER_POWER, np.dtype(dtype))
    loud = Taper(taper.shape * GAIN, taper.slope, taper.weights)
    z = fft.rfft(windows.cut_tapered(y, loud), size, overwrite_x=True)
    response = _white_response(windows.n, size)
    power = _readings(z.view(dtype), 1 / (response * GAIN**2))
    if windows.n < size:  # the trend takes most of a short frame's lowest bands with it
        lowest = np.argmax(response > response.max() / 2)
        power[:, :lowest] = power[:, lowest, None]
    return power


@lru_cache(32)
def _white_response(n: int, size: int) -> Doubles:
    """The readings that white noise of unit variance gives, once each frame's line is out."""
    taper = sine_taper(n, TAPER_POWER, np.dtype(np.float64))
    impulses = (np.eye(n) - taper.weights.T @ [np.ones(n), taper.slope]) * taper.shape
    return (np.abs(fft.rfft(impulses, size)[:, :-1]) ** 2).sum(0).reshape(-1, 2).sum(1)


@compiled
def _readings(z: Floats, scale: Doubles) -> Doubles:
    """Real and imaginary parts alternate in `z`."""
    power = np.empty((len(z), z.shape[1] // 4))
    for k in range(len(z)):
        parts, row, total = z[k], power[k], 0.0
        for i in range(len(row)):
            a, b, c, d = (
                np.float64(parts[4 * i]),
                np.float64(parts[4 * i + 1]),
                np.float64(parts[4 * i + 2]),
                np.float64(parts[4 * i + 3]),
            )
            row[i] = (a * a + b * b + c * c + d * d) * scale[i]
            total += row[i]
        for i in range(len(row) if total == 0 else 0):
            row[i] = np.nan
    return power
