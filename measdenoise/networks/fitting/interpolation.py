"""Exact interpolation, where the width must also leave G far enough from singular."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from measdenoise.data.arraytypes import Floats
from measdenoise.errors import DataError
from measdenoise.networks.fitting.factoring import inverse_root
from measdenoise.networks.fitting.spectrum import ROUNDING_ENERGY
from measdenoise.networks.hidden_layer import HiddenUnits
from measdenoise.networks.network import Network
from measdenoise.networks.samples import Samples
from measdenoise.rbf import criteria
from measdenoise.rbf.modes import RANK_TOLERANCE

# Misses at a sample, as shares of the output's standard deviation. The search aims for one; beyond the other it fails.
AIMED_MISS, LARGEST_MISS = 1e-7, 1e-6
NARROWING = 0.8  # each step multiplies the width by this
LEAST_GAIN = 1  # and must lower the deviance by more than this
EIGENVALUE_ROUNDING = 1e-15  # times √samples, about how far rounding moves G's smallest eigenvalues
MOST_STEPS = 100


def narrowed_to_interpolate(samples: Samples, units: HiddenUnits) -> HiddenUnits:
    """Narrow the units until the surface passes through the samples, and on while that raises the evidence."""
    units = units.at(samples.inputs)
    best, lowest = units, np.inf
    for _ in range(MOST_STEPS):
        deviance = _deviance(samples, units)
        if deviance < lowest - LEAST_GAIN:
            best, lowest = units, deviance
        elif np.isfinite(lowest):
            break
        units = units.widened(NARROWING if np.isfinite(lowest) else NARROWING**2)
    return best


def through_samples(samples: Samples, network: Network) -> Network:
    """Return the network with weights that interpolate. Raises a `DataError` if rounding error prevents that."""
    weights, bias, miss = _solve(network.units.gram(), samples.targets)
    if not miss <= LARGEST_MISS:
        raise DataError(
            f"lam=0 cannot interpolate these samples: rounding error leaves a miss of {miss:.1g} standard deviations; "
            "lower the width, merge inputs that almost coincide, or leave lam unset to smooth"
        )
    return replace(network, weights=weights, bias=bias)


def _solve(gram: Floats, targets: Floats) -> tuple[Floats, Floats, float]:
    """Solve Gw + b = y with Σw = 0, and return w, b and the largest miss.

    Elimination gets closer than the modes do when G is nearly singular.
    """
    bordered = np.pad(gram, (0, 1), constant_values=1)
    bordered[-1, -1] = 0
    system = bordered.copy()
    # Eigenvalues that rounding has moved close to 0 would blow up the weights.
    system.flat[: -1 : len(system) + 1] += EIGENVALUE_ROUNDING * np.sqrt(len(gram))
    try:
        solution = np.linalg.solve(system, np.pad(targets, ((0, 1), (0, 0))))
    except np.linalg.LinAlgError:
        return targets, targets[0], np.inf
    return solution[:-1], solution[-1], float(np.abs(bordered[:-1] @ solution - targets).max())


def _deviance(samples: Samples, units: HiddenUnits) -> float:
    """Return the interpolant's deviance, or infinity if rounding error keeps the surface from the samples."""
    gram = units.gram()
    if not _solve(gram, samples.targets)[2] <= AIMED_MISS:
        return np.inf
    root, log_determinant = inverse_root(gram, RANK_TOLERANCE * len(gram))
    energy = ((root @ (samples.targets - samples.mean)) ** 2).sum(0) + ROUNDING_ENERGY
    return float(criteria.deviance(energy, np.asarray(log_determinant), len(samples)).sum())
