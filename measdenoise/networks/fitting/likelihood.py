"""The deviance of a network and its gradient, for learning the norm and moving the centres.

The deviance is log|C| + yᵀC⁻¹y summed over outputs, with C = σ²(I + G·G₀⁻¹·Gᵀ/λ), the bias projected out and each σ²
at its likeliest value. For a full network G·G₀⁻¹·Gᵀ is G.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrmm

from measdenoise.data.arraytypes import Floats
from measdenoise.networks.fitting.factoring import inverse_root
from measdenoise.networks.fitting.spectrum import ROUNDING_ENERGY
from measdenoise.networks.hidden_layer import HiddenUnits
from measdenoise.networks.samples import Samples
from measdenoise.rbf import criteria
from measdenoise.rbf.kernels import radial_slope
from measdenoise.rbf.modes import RANK_TOLERANCE


class Deviance(NamedTuple):
    """The value and its derivatives by log λ, by the mapped centres, and by E where the metric M becomes (I + E)M."""

    value: float
    by_log_lam: float
    by_metric: Floats
    by_centres: Floats


def full_deviance(samples: Samples, units: HiddenUnits, lam: float) -> Deviance:
    """Return the deviance of a network with a centre on each sample."""
    units = units.at(samples.inputs)
    roots, outputs = samples.roots, samples.targets.shape[1]
    design, scaling = units.gram(), roots * roots.T
    root, log_determinant = inverse_root(design * scaling, lam)
    bias, targets = root @ roots, root @ (roots * samples.targets)
    bias_energy = float((bias**2).sum())
    targets -= bias @ (bias.T @ targets) / bias_energy
    energy = lam * (targets**2).sum(0)
    log_volume = log_determinant + np.log(bias_energy / samples.weights.sum()) - (len(samples) - 1) * np.log(lam)
    value, precision = _profile(samples, energy, log_volume)

    weights, bias = root.T @ targets, root.T @ bias
    by_design = outputs * (root.T @ root - bias @ bias.T / bias_energy) - lam * (weights * precision) @ weights.T
    by_log_lam = lam * np.trace(by_design) + precision @ energy - outputs * (len(samples) - 1)
    return Deviance(value, by_log_lam, *_chain(units, samples.inputs, design, by_design * scaling))


def reduced_deviance(samples: Samples, units: HiddenUnits, lam: float) -> Deviance:
    """Return the deviance for the given centres. By Woodbury's identity, no matrix exceeds samples × units."""
    roots, outputs = samples.roots, samples.targets.shape[1]
    design, gram = units.activations(samples.inputs), units.gram()
    whiten, _ = inverse_root(gram, RANK_TOLERANCE * len(units))
    centred = design - samples.weights @ design / samples.weights.sum()
    centred *= roots
    whitened = dtrmm(1.0, whiten, centred.T, lower=True, overwrite_b=True).T
    targets = roots * (samples.targets - samples.mean)
    root, log_determinant = inverse_root(whitened.T @ whitened, lam)
    covariance = root.T @ root
    coefficients = root.T @ (root @ (whitened.T @ targets))
    residual = targets - whitened @ coefficients
    penalty = lam * (coefficients**2).sum(0)
    value, precision = _profile(samples, (residual**2).sum(0) + penalty, log_determinant - len(units) * np.log(lam))

    weights = whiten.T @ coefficients
    by_design = whitened @ (2 * outputs * covariance @ whiten)
    by_design -= (2 * precision * residual) @ weights.T
    by_design *= roots
    shrinkage = outputs * (lam * covariance - np.eye(len(units)))
    by_gram = lam * (weights * precision) @ weights.T + whiten.T @ shrinkage @ whiten
    by_metric, by_centres = _chain(units, samples.inputs, design, by_design)
    gram_by_metric, gram_by_centres = _chain(units, units.centres, gram, by_gram)
    by_log_lam = precision @ penalty + np.trace(shrinkage)
    return Deviance(value, by_log_lam, by_metric + gram_by_metric, by_centres + 2 * gram_by_centres)


def _profile(samples: Samples, energy: Floats, log_volume: Floats) -> tuple[float, Floats]:
    """Return the deviance at the likeliest σ², and 1/σ² for each output."""
    penalised = energy + samples.scatter.sum(0) + ROUNDING_ENERGY * samples.count
    free = samples.count - 1
    return float(criteria.deviance(penalised, log_volume, free).sum()), free / penalised


def _chain(units: HiddenUnits, inputs: Floats, activations: Floats, by_activations: Floats) -> tuple[Floats, Floats]:
    """Turn a derivative by the activations into those by the metric and by the mapped centres."""
    points, centres = inputs @ units.metric.T, units.centres @ units.metric.T
    pulls = radial_slope(units.kernel, activations)
    pulls *= by_activations
    by_points = 2 * (pulls.sum(1)[:, None] * points - pulls @ centres)
    by_centres = 2 * (pulls.sum(0)[:, None] * centres - pulls.T @ points)
    return by_points.T @ points + by_centres.T @ centres, by_centres
