"""One estimate of the signal, as the fits produce it and the contest consumes it."""

from __future__ import annotations

from dataclasses import dataclass

from measdenoise.arraytypes import Floats


@dataclass(frozen=True)
class Estimate:
    """Flat single-precision arrays, one value for each sample. In a challenger, each is still a sum times `weight`.

    Attributes:
        change: The fit less the samples.
        dof: The share of the noise variance that the fit keeps. For white noise, degrees of freedom per sample.
        variance: The error variance as a share of the noise variance, if asked for.
        weight: 0 where no window reached.
    """

    change: Floats
    dof: Floats
    variance: Floats | None
    weight: Floats
