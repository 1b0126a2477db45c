"""Noise that the user knows: a level, or a spectrum learnt from a quiet recording."""

import numpy as np
from numpy.typing import ArrayLike

from measdenoise.arraytypes import Doubles
from measdenoise.engine.compiled import compiled_in_place
from measdenoise.engine.inputs import as_rows, check_last_axis, time_axis
from measdenoise.engine.layout import Layout, runs
from measdenoise.engine.memory import Memory
from measdenoise.engine.noise.frames import HOP, read_frames
from measdenoise.engine.noise.model import BANDS, CELL, SLOT, Noise, temper
from measdenoise.errors import DataError
from measdenoise.settings import NoiseProfile

FEWEST_SAMPLES = 32


def learn_noise(quiet: ArrayLike, axis: int | None = None) -> NoiseProfile:
    """Learn the noise from samples that hold nothing else, at the rate of the data to be denoised.

    An offset, slow drift and holes do no harm. Pass the result as `noise=`. Several channels give one profile each.
    `axis` is as for `denoise`.
    """
    along = time_axis(quiet, axis)
    rows, channels = as_rows(quiet, along)
    if axis is None and along == -1:
        check_last_axis(rows, channels)
    return NoiseProfile(tuple(tuple(_spectrum(row.astype(np.float64)).tolist()) for row in rows))


def known_noise(spectra: Doubles, layout: Layout) -> Noise:
    """`spectra` is as in `NoiseProfile`, with a row for each channel."""
    edges = np.linspace(0, 1, spectra.shape[1] + 1)
    cumulative = np.pad(np.cumsum(spectra, axis=1), ((0, 0), (1, 0))) * BANDS / spectra.shape[1]
    bands = np.diff([np.interp(np.linspace(0, 1, BANDS + 1), edges, row) for row in cumulative])
    variance = np.repeat(bands.mean(1, keepdims=True), layout.length // SLOT, axis=1)
    _temper_all(bands)
    return Noise(variance, np.repeat(bands[:, None], -(-layout.length // CELL), axis=1), variance)


@compiled_in_place
def _temper_all(spectra: Doubles) -> None:
    for spectrum in spectra:
        temper(spectrum)


def _spectrum(y: Doubles) -> Doubles:
    y = np.pad(y, (0, -len(y) % HOP + HOP), constant_values=np.nan)
    begin, end = runs(np.isfinite(y))
    layout = Layout(1, len(y), 0, begin, end, 0, len(y)).only(end - begin >= FEWEST_SAMPLES)
    if not len(layout.begin):
        raise DataError(f"a quiet stretch needs at least {FEWEST_SAMPLES} samples in a row; choose a longer one")
    scale = np.abs(y[np.isfinite(y)]).max() or 1.0
    read = read_frames(y / scale, layout, Memory())
    frames = read.roots[read.share > 0].astype(np.float64) ** 4
    power = frames.sum(0) / max(len(frames), 1) * scale * scale
    power[0] = power[1]  # drift is taken out of each frame, and the lowest band with it
    # Few frames give a ragged spectrum, so bands are pooled until each holds about a hundred readings.
    pooled = min(100 // max(len(frames), 1), BANDS)
    kernel = np.hanning(2 * pooled + 3)[1:-1]
    return np.convolve(np.pad(power, pooled, "symmetric"), kernel / kernel.sum(), "valid")
