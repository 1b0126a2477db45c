"""The noise as the fits see it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices

BANDS = 32  # even steps from zero frequency to half the sample rate
CELL = 2048  # samples that share one spectrum
SLOT = 32  # samples that share one level
BAND_CENTRES = np.pi * (np.arange(BANDS) + 0.5) / BANDS  # radians per sample


@dataclass(frozen=True)
class Noise:
    """`variance` (rows × slots), and `spectrum` (rows × cells × bands), whose mean over the bands is 1."""

    variance: Doubles
    spectrum: Doubles

    def at(self, samples: Indices) -> Doubles:
        """The variance at flat positions."""
        return self.variance.ravel()[samples // SLOT]

    def over(self, starts: Indices, n: int) -> Doubles:
        """The mean variance in each window."""
        if n <= SLOT:
            return self.at(starts + n // 2)
        return np.asarray(self.at(starts[:, None] + np.arange(SLOT // 2, n, SLOT)).mean(1))

    def cell_of(self, samples: Indices) -> Indices:
        """The flat cell number of flat positions."""
        row, position = np.divmod(samples, self.variance.shape[1] * SLOT)
        return row * self.spectrum.shape[1] + position // CELL

    def seen_through(self, response: Floats) -> Floats:
        """For each flat cell, the share of the variance that passes each filter (`response`: bands × filters)."""
        return self.spectrum.reshape(-1, BANDS).astype(response.dtype) @ response

    def scaled(self, factor: float | Floats) -> Noise:
        return Noise(self.variance * factor, self.spectrum)


def band_response(filters: Floats) -> Doubles:
    """How the energy of each column of `filters` divides among the bands (bands × filters)."""
    steps = BANDS * max(8, -(-len(filters) // BANDS))
    power = np.abs(np.fft.rfft(filters, 2 * steps, axis=0)) ** 2
    trapezoids = (power[1:] + power[:-1]) / (2 * steps)
    return np.asarray(trapezoids.reshape(BANDS, steps // BANDS, -1).sum(1))
