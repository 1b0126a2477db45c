"""Mains hum: in each window, find the mains frequency, then fit each harmonic that stands above its surroundings."""

import numpy as np
from scipy import fft

from measdenoise.data.arraytypes import Doubles, Floats
from measdenoise.engine.blocks.blend import Blend
from measdenoise.engine.blocks.cycles import tile_cycles
from measdenoise.engine.blocks.layout import Layout
from measdenoise.engine.blocks.soft import TINY, ramp
from measdenoise.engine.blocks.windows import hann, sine_taper
from measdenoise.errors import SettingsError

OVERLAP = 2
HIGHEST = 0.45  # cycles per sample
HARMONICS = 40
DRIFT = 0.012  # grids hold their frequency within 1%
TRIALS = 61  # frequencies within that drift
PADDING = 4  # times the window, for a finer spectrum
FEWEST_CYCLES = 4
SURROUNDINGS = np.r_[-9:-2, 3:10]  # bins that are clear of a harmonic's own peak, and short of the next
DOUBTFUL, CLEAR = 6, 12  # a harmonic's power over the median of its surroundings; noise passes 6 one time in 30
ENVELOPE_TERMS = 3  # amplitude and phase may each follow a parabola within a window


def check(hum: float, per_sample: float) -> None:
    if per_sample >= HIGHEST:
        raise SettingsError(
            f"hum={hum:g} needs more than {hum / HIGHEST:.0f} samples a second, not {hum / per_sample:g}"
        )


def without_hum(y: Doubles, layout: Layout, nominal: Doubles) -> Doubles:
    """The samples less their hum. `nominal` is the mains frequency in cycles per sample along a row."""
    blend = Blend(layout.size)
    for windows, frequency in tile_cycles(layout, np.where(nominal < HIGHEST, nominal, np.nan), OVERLAP):
        enough = frequency * windows.n >= FEWEST_CYCLES
        if enough.any():
            windows = windows.only(enough)
            frames, (shape, slope, weights) = windows.cut(y), sine_taper(windows.n, 2)
            frames -= frames[:, :1].copy()
            tapered = (frames - frames @ weights.T @ [np.ones(windows.n), slope]) * shape
            blend.subtract(windows, _fit(tapered, frequency[enough]))
    return blend.added_to(y, "quiet")


def _fit(tapered: Floats, nominal: Doubles) -> Doubles:
    """The hum in each window: at the frequency that its harmonics support best, each shrunk by its noise."""
    count, n = tapered.shape
    taper = hann(n)
    power = np.abs(fft.rfft(tapered, PADDING * n)) ** 2 + TINY
    harmonics = np.arange(1, HARMONICS + 1)

    def power_at(frequencies: Doubles) -> Doubles:
        bins = np.minimum(np.abs(frequencies) * PADDING * n, power.shape[1] - 2).reshape(count, -1)
        below, above = (np.take_along_axis(power, bins.astype(np.intp) + k, 1) for k in (0, 1))
        return np.asarray((below + (above - below) * (bins % 1)).reshape(frequencies.shape))

    centres = nominal[:, None] * harmonics
    background = np.median(power_at(centres[..., None] + SURROUNDINGS / n), axis=-1)
    background[centres * (1 + DRIFT) > 0.5 - 2 / n] = np.inf
    trials = np.linspace(1 - DRIFT, 1 + DRIFT, TRIALS)
    support = np.sqrt(power_at(centres[..., None] * trials) / background[..., None]).sum(1)
    mains = nominal * trials[support.argmax(1)]
    belief = ramp(power_at(mains[:, None] * harmonics) / background, DOUBTFUL, CLEAR)

    x = np.linspace(-1, 1, n)
    root = np.sqrt(taper)[:, None]
    envelopes = np.linalg.qr(np.vander(x, ENVELOPE_TERMS, increasing=True) * root).Q / root
    noise = background / np.log(2) * ((taper[:, None] * envelopes) ** 2).sum(0).mean() / (taper**2).sum()
    turn = np.exp(2j * np.pi * mains[:, None] * np.arange(n))
    wave, hum = np.ones_like(turn), np.zeros_like(tapered)
    for k in range(np.flatnonzero(belief.any(0)).max(initial=-1) + 1):
        wave *= turn
        rows = np.flatnonzero(belief[:, k])
        z = (tapered[rows] * wave[rows].conj()) @ envelopes
        z *= belief[rows, k, None] * np.maximum(1 - noise[rows, k, None] / (np.abs(z) ** 2 + TINY), 0)
        hum[rows] += 2 * (z @ envelopes.T * wave[rows]).real
    return hum
