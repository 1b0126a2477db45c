"""The steady spectrum: the power that is there all the time, without transients and spectral lines."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.context import cell_contexts, quantile
from measdenoise.engine.noise.model import BANDS
from measdenoise.engine.soft import TINY, ramp
from measdenoise.engine.windows import INNER, Windows, hann, tile, tile_all, trend_remover

# Short frames find the quiet time between transients; long ones find the quiet frequencies between lines.
FRAME = 128
HOP = FRAME // 2
LONG_FRAME = 1024
SHORTEST_FRAME = 8
TREND_COEFFICIENTS = 4
READING = FRAME // BANDS  # cosine coefficients in one reading of a band's power

# For Gaussian noise, a reading divided by its mean has these properties (checked in the tests).
LOW_QUANTILE, LOW_QUANTILE_VALUE = 0.25, 0.378
TRIM_FROM, TRIM_TO, TRIMMED_MEAN = 2.5, 4.5, 0.92
READING_ERROR = 1.05


@dataclass(frozen=True)
class SteadySpectrum:
    """Attributes:
    frames: The power in each short frame (rows × frames × bands); NaN where there is none.
    power: The steady power in each cell's context (rows × cells × bands); NaN where there is no frame.
    error: The relative standard error of `power` (rows × cells × 1).
    """

    frames: Floats
    power: Doubles
    error: Doubles


def steady_spectrum(y: Floats, layout: Layout) -> SteadySpectrum:
    count = layout.length // HOP
    frames = np.full((layout.rows * count, BANDS), np.nan)
    samples = np.full(layout.rows * count, np.nan)
    for windows in tile_all(layout, FRAME, 2, SHORTEST_FRAME):
        entry = (windows.starts + windows.n // 2 - 1) // HOP
        frames[entry] = frame_power(y, windows, FRAME)
        samples[entry] = min(windows.n, HOP)
    frames = frames.reshape(layout.rows, count, BANDS)
    power, _ = _steady(cell_contexts(frames.transpose(0, 2, 1), HOP))
    covered = np.where(np.isnan(frames[..., 0]), np.nan, samples.reshape(layout.rows, count))
    error = READING_ERROR / np.sqrt(np.maximum(np.nansum(cell_contexts(covered, HOP), -1, keepdims=True) / HOP, 1))
    return SteadySpectrum(frames, _without_lines(power, error, y, layout), error)


def _without_lines(power: Doubles, error: Doubles, y: Floats, layout: Layout) -> Doubles:
    """Take the long frames' power in the bands where it is clearly the lower."""
    count, per_frame = -(-layout.length // LONG_FRAME), LONG_FRAME // FRAME
    readings = np.full((layout.rows, BANDS, count, per_frame), np.nan)
    for windows in tile(layout, LONG_FRAME, 1):
        inner = windows.kinds == INNER
        row, position = np.divmod(windows.starts[inner], layout.length)
        readings[row, :, position // LONG_FRAME] = frame_power(y, windows, LONG_FRAME)[inner].reshape(
            -1, BANDS, per_frame
        )
    fine, found = _steady(cell_contexts(readings.reshape(layout.rows, BANDS, -1), FRAME))
    fine = fine[:, : power.shape[1]]
    doubt = np.hypot(error, READING_ERROR / np.sqrt(np.maximum(found[:, : power.shape[1]], 1)))
    drop = np.nan_to_num(np.log((power + TINY) / (fine + TINY)))
    return np.asarray(power * np.exp(-drop * ramp(drop / doubt, 1.5, 3)))


def frame_power(y: Floats, windows: Windows, size: int) -> Floats:
    """Power per `READING` coefficients, for each window; NaN for a constant one, which says nothing of the spectrum."""
    frames = windows.cut(y)
    frames -= frames[:, :1].copy()
    taper, trend, tapered_trend = _analysis(windows.n)
    line = frames @ trend
    frames *= taper
    frames -= line @ tapered_trend
    coefficients = fft.dct(frames, n=size, overwrite_x=True)
    coefficients *= coefficients
    power = (coefficients.reshape(-1, READING) @ np.full(READING, 0.5 / READING)).reshape(len(frames), -1)
    power[~line.any(1)] = np.nan
    if windows.n < size:  # the trend takes more of a short frame's lowest bands with it
        lowest = TREND_COEFFICIENTS * BANDS // windows.n
        power[:, :lowest] = power[:, lowest, None]
    return np.asarray(power)


@lru_cache(64)
def _analysis(n: int) -> tuple[Doubles, Doubles, Doubles]:
    """A sine-cubed taper, whose leakage falls by 24 dB an octave, and the matrices that take out a straight line."""
    taper = hann(n) ** 1.5
    taper /= np.linalg.norm(taper)
    return taper, *trend_remover(taper)


def _steady(contexts: Floats) -> tuple[Doubles, Doubles]:
    """The mean of the readings that look like noise, and their number: rows × cells × bands."""
    ordered = np.sort(contexts.copy())
    level = quantile(ordered, LOW_QUANTILE) / LOW_QUANTILE_VALUE + TINY
    readings = np.fmin(ordered / level[..., None], 1e6).astype(np.float32)
    mean = np.ones(level.shape, np.float32)
    for _ in range(2):
        weights = readings / mean[..., None]
        np.subtract(TRIM_TO, weights, out=weights)
        np.clip(weights, 0, TRIM_TO - TRIM_FROM, out=weights)
        total = np.einsum("...i->...", weights)
        mean = np.maximum(np.vecdot(weights, readings) / np.maximum(total, 1e-6) / TRIMMED_MEAN, 1e-6)
    return (level * mean).transpose(0, 2, 1), (total / (TRIM_TO - TRIM_FROM)).transpose(0, 2, 1)
