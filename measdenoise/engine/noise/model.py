"""The noise as the fits see it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.compiled import compiled

BANDS = 32  # even steps from zero frequency to half the sample rate
GROUPS = 4  # of bands, which must agree that the level has changed
CELL = 2048  # samples that share one spectrum
SLOT = 32  # samples that share one level
QUIETEST_BAND = 1e-2  # of the loudest: leakage from loud bands hides anything lower from a short window
BAND_CENTRES = np.pi * (np.arange(BANDS) + 0.5) / BANDS  # radians per sample


@dataclass(frozen=True)
class Noise:
    """Attributes:
    variance: What the fits may remove (rows × slots).
    spectrum: Its share in each band, with a mean of 1 (rows × cells × bands).
    plausible: What may be there, which is more where the estimate is in doubt (rows × slots).
    """

    variance: Doubles
    spectrum: Doubles
    plausible: Doubles

    def over(self, starts: Indices, n: int) -> Doubles:
        """The mean variance in the middle half of each window, where its blending weight lies."""
        return mean_variance(self.variance.ravel(), starts, n)

    def plausible_at(self, samples: Indices) -> Doubles:
        return self.plausible.ravel()[samples // SLOT]

    def cell_of(self, samples: Indices) -> Indices:
        """The flat cell number of flat positions."""
        return self.cell_of_slot[samples // SLOT]

    def seen_through(self, response: Floats) -> Floats:
        """For each flat cell, the share of the variance that passes each filter (`response`: bands × filters)."""
        return self.spectrum.reshape(-1, BANDS).astype(response.dtype) @ response

    def scaled(self, factor: float | Floats) -> Noise:
        return Noise(self.variance * factor, self.spectrum, self.plausible * factor)

    def cropped(self, a: int, b: int) -> Noise:
        """The model for samples `a` to `b` of every row; `a` starts a cell."""
        slots, cells = slice(a // SLOT, b // SLOT), slice(a // CELL, -(-b // CELL))
        return Noise(self.variance[:, slots].copy(), self.spectrum[:, cells].copy(), self.plausible[:, slots].copy())

    @cached_property
    def cell_of_slot(self) -> Indices:
        rows, cells, _ = self.spectrum.shape
        return (cells * np.arange(rows)[:, None] + np.arange(self.variance.shape[1]) // (CELL // SLOT)).ravel()


@compiled
def mean_variance(variance: Doubles, starts: Indices, n: int) -> Doubles:
    """`Noise.over`, from a few evenly spread slots."""
    means, places = np.zeros(len(starts)), 1 if n <= 2 * SLOT else 4
    for place in range(places):
        offset = n // 4 + (2 * place + 1) * n // (4 * places)
        for k in range(len(starts)):
            means[k] += variance[np.uintp(starts[k] + offset) // np.uintp(SLOT)] / places
    return means


def band_response(filters: Floats) -> Doubles:
    """How the energy of each column of `filters` divides among the bands (bands × filters)."""
    steps = BANDS * max(8, -(-len(filters) // BANDS))
    power = np.abs(np.fft.rfft(filters, 2 * steps, axis=0)) ** 2
    trapezoids = (power[1:] + power[:-1]) / (2 * steps)
    return np.asarray(trapezoids.reshape(BANDS, steps // BANDS, -1).sum(1))
