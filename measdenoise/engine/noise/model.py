"""The noise as the fits see it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles, Floats, Indices, Real
from measdenoise.data.findings import BANDS
from measdenoise.engine.blocks.layout import SLOT
from measdenoise.engine.simd.compiled import compiled, inlined
from measdenoise.engine.simd.products import product

QUIETEST_BAND = 1e-2  # of the loudest: leakage from loud bands hides anything lower from a short window
BAND_CENTRES = np.pi * (np.arange(BANDS) + 0.5) / BANDS  # radians per sample


class Noise(NamedTuple):
    """The noise of a block.

    Attributes:
        variance: What the fits may remove (rows × slots).
        spectrum: Its share in each band, with a mean of 1 (rows × bands).
        plausible: What may be there, which is more where the estimate is in doubt (rows × slots).
    """

    variance: Doubles
    spectrum: Doubles
    plausible: Doubles

    def over(self, starts: Indices, n: int) -> Doubles:
        """The `mean_variance` of each window of `n` samples."""
        return _over(self.variance.ravel(), starts, n)

    def plausible_at(self, samples: Indices) -> Doubles:
        return self.plausible.ravel()[samples // SLOT]

    def seen_through(self, response: Floats) -> Floats:
        """For each row, the share of the variance that passes each filter in a `table` (bands × filters)."""
        return product(self.spectrum, response)

    def scaled(self, factor: float) -> Noise:
        return self if factor == 1 else Noise(self.variance * factor, self.spectrum, self.plausible * factor)


@inlined
def row_of(noise: Noise, sample: Real) -> Real:
    """The row of a flat position. Outside compiled loops it takes arrays."""
    return sample // (noise.variance.shape[1] * SLOT)


@inlined
def mean_variance(variance: Doubles, start: int, n: int) -> float:
    """The mean over the middle half of a window, where its blending weight lies, from a few evenly spread slots."""
    if n <= 2 * SLOT:
        return variance[np.uintp(start + n // 4 + n // 4) // np.uintp(SLOT)]
    mean = 0.0
    for place in range(4):
        mean += variance[np.uintp(start + n // 4 + (2 * place + 1) * n // 16) // np.uintp(SLOT)] / 4
    return mean


def tempered(shapes: Doubles) -> Doubles:
    """Spectra as `Noise` holds them: of limited depth, and with a mean of 1."""
    raised = np.maximum(shapes, QUIETEST_BAND * shapes.max(1, keepdims=True))
    return raised / raised.mean(1, keepdims=True)


def band_response(filters: Floats) -> Doubles:
    """How the energy of each column of `filters` divides among the bands (bands × filters)."""
    steps = BANDS * max(8, -(-len(filters) // BANDS))
    power = np.abs(np.fft.rfft(filters, 2 * steps, axis=0)) ** 2
    trapezoids = (power[1:] + power[:-1]) / (2 * steps)
    return np.asarray(trapezoids.reshape(BANDS, steps // BANDS, -1).sum(1))


_CURVATURE_RESPONSE = band_response(np.array([[1.0], [-2], [1]]))


def curvature_of(shapes: Doubles) -> Doubles:
    """The variance of each row's second differences, as a multiple of its own (rows × 1)."""
    return shapes @ _CURVATURE_RESPONSE


@compiled
def _over(variance: Doubles, starts: Indices, n: int) -> Doubles:
    means = np.empty(len(starts))
    for k in range(len(starts)):
        means[k] = mean_variance(variance, starts[k], n)
    return means
