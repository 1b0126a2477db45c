"""Exact interpolation, where the width must also leave G far enough from singular."""

from __future__ import annotations

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from measdenoise.errors import DataError
from measdenoise.rbf import criteria
from measdenoise.rbf.modes import RANK_TOLERANCE
from measdenoise.rbf.network import Network
from measdenoise.rbf.samples import Samples
from measdenoise.rbf.spectrum import ROUNDING_ENERGY
from measdenoise.rbf.units import Units

# The largest miss at a sample, over the output's standard deviation: what the search aims for and what is refused.
AIMED_MISS, LARGEST_MISS = 1e-9, 1e-6
NARROWING = 0.8
MOST_STEPS = 100


def narrowed_to_interpolate(samples: Samples, units: Units) -> Units:
    """Narrow the units until the surface passes through the samples, and on while that raises the evidence."""
    units = units.at(samples.inputs)
    best, lowest = units, np.inf
    for _ in range(MOST_STEPS):
        deviance = _deviance(samples, units)
        if deviance < lowest - 1:
            best, lowest = units, deviance
        elif np.isfinite(lowest):
            break
        units = units.widened(NARROWING if np.isfinite(lowest) else NARROWING**2)
    return best


def _deviance(samples: Samples, units: Units) -> float:
    """Infinite if rounding error keeps the surface from the samples."""
    gram, targets = units.gram(), samples.targets - samples.mean
    nugget = RANK_TOLERANCE * gram.sum(0).max()
    gram.flat[:: len(gram) + 1] += nugget
    try:
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    except np.linalg.LinAlgError:
        return np.inf
    weights = cho_solve(factor, targets, check_finite=False)
    if nugget * np.abs(weights).max() > AIMED_MISS:
        return np.inf
    energy = (weights * targets).sum(0) + ROUNDING_ENERGY
    return float(criteria.deviance(energy, 2 * np.log(factor[0].diagonal()).sum(), len(samples)).sum())


def check_interpolates(samples: Samples, network: Network) -> None:
    miss = np.abs(network.values(samples.inputs) - samples.targets).max()
    if miss > LARGEST_MISS:
        raise DataError(
            f"lam=0 cannot interpolate these samples: rounding error leaves a miss of {miss:.1g} standard deviations; "
            "lower the width, merge inputs that almost coincide, or leave lam unset to smooth"
        )
