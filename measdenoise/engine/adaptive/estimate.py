"""One estimate of the signal, as the fits produce it and the contest consumes it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.arraytypes import Floats, Mask

# Residuals are held within this many noise levels, so that their squares stay finite in single precision.
LARGEST_RESIDUAL = 1e6


@dataclass
class Estimate:
    """Flat single-precision arrays, one value for each sample.

    Attributes:
        removed: The samples less the fit.
        dof: The share of the noise variance that the fit keeps. For white noise, degrees of freedom per sample.
        covered: Whether any window reached the sample. Where none did, the other fields mean nothing.
        variance: The error variance as a share of the noise variance, if asked for.
    """

    removed: Floats
    dof: Floats
    covered: Mask
    variance: Floats | None

    def cropped(self, size: int) -> Estimate:
        variance = None if self.variance is None else self.variance[:size]
        return Estimate(self.removed[:size], self.dof[:size], self.covered[:size], variance)

    @classmethod
    def from_sums(cls, removed: Floats, weight: Floats, dof: Floats, variance: Floats | None) -> Estimate:
        """Divide weighted sums, which are used up, by their weight."""
        covered = weight > 0
        weight += 1e-30
        removed /= weight
        if removed.dtype != np.float32:
            removed, weight = np.clip(removed, -LARGEST_RESIDUAL, LARGEST_RESIDUAL).astype(np.float32), weight.astype(np.float32)
        dof /= weight
        return cls(removed, dof, covered, None if variance is None else variance / weight)
