"""One estimate of the signal, as the fits produce it and the contest consumes it."""

from __future__ import annotations

from dataclasses import dataclass

from measdenoise.arraytypes import Floats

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
    covered: Floats
    variance: Floats | None
