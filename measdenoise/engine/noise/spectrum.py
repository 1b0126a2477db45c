"""The steady spectrum: the power that is there all the time, without transients and spectral lines."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from measdenoise.arraytypes import Doubles, Floats, Mask
from measdenoise.engine.compiled import compiled
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.context import AHEAD, BEHIND, cell_contexts, neighbourhoods
from measdenoise.engine.noise.floor import hidden_by_lines
from measdenoise.engine.noise.model import BANDS, CELL
from measdenoise.engine.soft import TINY, ramp
from measdenoise.engine.windows import INNER, Taper, Windows, sine_taper, tile, tile_all

# Short frames find the quiet time between transients; long ones find the quiet frequencies between lines.
FRAME = 4 * BANDS  # two Fourier modes make one reading of a band's power
HOP = FRAME // 2
LONG_FRAME = 1024
SHORTEST_FRAME = 8
TAPER_POWER = 3  # the leakage of a cubed sine falls by 24 dB an octave
GAIN = 2.0**100  # samples are near 1; this lets single precision hold noise that is 1e60 times smaller

# Readings count in full up to this multiple of the mean so far, and not at all from the second.
TRIM_FROM, TRIM_TO = 2.5, 4.5
ROUNDS = 3
# For Gaussian noise: the trimmed mean over the true one, and its relative standard error for one reading.
TRIMMED_MEAN, READING_ERROR = 0.92, 1.05


@dataclass(frozen=True)
class SteadySpectrum:
    """Attributes:
    frames: The power in each short frame (rows × frames × bands); NaN where there is none.
    power: The steady power in each cell's context (rows × cells × bands); NaN where there is no frame.
    error: The relative standard error of `power` (rows × cells × 1).
    """

    frames: Doubles
    power: Doubles
    error: Doubles


def steady_spectrum(y: Doubles, layout: Layout) -> SteadySpectrum:
    frames = np.full((layout.size // HOP, BANDS), np.nan)
    share = np.zeros(len(frames))
    for windows in tile_all(layout, FRAME, 2, SHORTEST_FRAME):
        entry = (windows.starts + windows.n // 2 - 1) // HOP
        frames[entry] = frame_power(y, windows, FRAME)
        share[entry] = min(windows.n / HOP, 1)
    share[np.isnan(frames[:, 0])] = 0
    cells = -(-layout.length // CELL)
    power, _ = _steady(frames.reshape(layout.rows, -1, BANDS), HOP, cells)
    error = READING_ERROR / np.sqrt(
        np.maximum(np.nansum(cell_contexts(share.reshape(layout.rows, -1), HOP), -1, keepdims=True), 1)
    )
    hidden = hidden_by_lines(np.where(np.isnan(power), 1, power), error)
    lines = hidden * _lines(y, layout, power, error, hidden[..., 0] > 0) if hidden.any() else np.zeros_like(power)
    return SteadySpectrum(frames.reshape(layout.rows, -1, BANDS), power * np.exp(-lines), error)


def _lines(y: Doubles, layout: Layout, power: Doubles, error: Doubles, cells: Mask) -> Doubles:
    """The log of how much lower the long frames' power is, in the bands of these `cells` where it clearly is."""
    readings = np.full((layout.rows, -(-layout.length // LONG_FRAME), LONG_FRAME // FRAME, BANDS), np.nan)
    in_context = (neighbourhoods(cells * 1.0, -(-AHEAD // CELL) - 1, BEHIND // CELL + 1) > 0).any(-1)
    for windows in tile(layout, LONG_FRAME, 1):
        row, position = np.divmod(windows.starts, layout.length)
        inner = windows.only((windows.kinds == INNER) & in_context[row, position // CELL])
        row, position = np.divmod(inner.starts, layout.length)
        readings[row, position // LONG_FRAME] = (
            frame_power(y, inner, LONG_FRAME).reshape(-1, BANDS, LONG_FRAME // FRAME).mT
        )
    fine, count = _steady(readings.reshape(layout.rows, -1, BANDS), FRAME, power.shape[1])
    drop = np.fmax(np.log((power + TINY) / (fine + TINY)), 0)
    return drop * ramp(drop / np.hypot(error, READING_ERROR / np.sqrt(np.maximum(count, 1))), 1.5, 3)


def frame_power(y: Doubles, windows: Windows, size: int) -> Doubles:
    """Each window's readings; NaN for a constant one, which says nothing of the spectrum."""
    taper = sine_taper(windows.n, TAPER_POWER, np.dtype(np.float32))
    loud = Taper(taper.shape * np.float32(GAIN), taper.slope, taper.weights)
    z = fft.rfft(windows.cut_tapered(y, loud), size, overwrite_x=True)
    response = _white_response(windows.n, size)
    power = _readings(z.view(np.float32), 1 / (response * GAIN**2))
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


@compiled
def _steady(readings: Doubles, samples: int, cells: int) -> tuple[Doubles, Doubles]:
    """The mean of the readings that look like noise, and their number. There is one reading every `samples` samples."""
    rows, count, _ = readings.shape
    power, found = np.empty((rows, cells, BANDS)), np.empty((rows, cells, BANDS))
    # Single precision is enough for ratios, once each reading is known by its fourth root.
    roots, inverse = np.empty((count, BANDS), np.float32), np.empty(BANDS, np.float32)
    weights, sums = np.empty(BANDS, np.float32), np.empty(BANDS, np.float32)
    single = np.float32
    for row in range(rows):
        for k in range(count):
            for band in range(BANDS):
                roots[k, band] = np.sqrt(single(min(np.sqrt(readings[row, k, band] * GAIN), 1e30)) + single(1e-30))
        for cell in range(cells):
            first, last = max((cell * CELL - BEHIND) // samples, 0), min((cell * CELL + AHEAD) // samples, count)
            for attempt in range(ROUNDS + 1):
                for band in range(BANDS):
                    weights[band] = sums[band] = 0
                for k in range(first, last):
                    if np.isnan(readings[row, k, 0]):
                        continue
                    if attempt == 0:  # start from a mean that the low readings lead
                        for band in range(BANDS):
                            weights[band] += single(1)
                            sums[band] += single(1) / roots[k, band]
                        continue
                    for band in range(BANDS):
                        root = min(roots[k, band] * inverse[band], single(2))
                        ratio = (root * root) * (root * root)
                        weight = min(max(single(TRIM_TO) - ratio, single(0)), single(TRIM_TO - TRIM_FROM))
                        weights[band] += weight
                        sums[band] += weight * ratio
                for band in range(BANDS):
                    if attempt == 0:
                        inverse[band] = sums[band] / weights[band]
                    else:
                        inverse[band] *= np.sqrt(np.sqrt(single(TRIMMED_MEAN) * weights[band] / sums[band]))
            for band in range(BANDS):
                power[row, cell, band] = np.float64(inverse[band]) ** -4 / GAIN
                found[row, cell, band] = weights[band] / (TRIM_TO - TRIM_FROM)
    return power, found
