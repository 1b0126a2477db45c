"""A fitted network: its values, gradients and uncertainty at new inputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from measdenoise.data.arraytypes import Floats
from measdenoise.networks.hidden_layer import HiddenUnits, row_blocks
from measdenoise.rbf.kernels import radial_slope


@dataclass(frozen=True)
class Posterior:
    """The variance of the fitted surface, with g the activations and ḡ their mean over the training samples:

    floor + ((g − ḡ)·directions)²·variances + amplitude·(1 − (2g − ḡ)·anchor)

    Where the units stand for a centre everywhere, the last term is the prior variance about the samples' mean and
    `variances` are negative: what the samples explain. Otherwise `amplitude` is 0.
    """

    mean_activations: Floats  # units
    directions: Floats  # units × directions
    variances: Floats  # directions × outputs
    floor: Floats  # outputs
    anchor: Floats  # units
    amplitude: Floats  # outputs

    def variance(self, activations: Floats) -> Floats:
        centred = activations - self.mean_activations
        prior = 1 - (activations + centred) @ self.anchor
        excess = (centred @ self.directions) ** 2 @ self.variances + prior[:, None] * self.amplitude
        return np.asarray(self.floor + np.maximum(excess, 0))


@dataclass(frozen=True)
class Network:
    """f(x) = bias + Σⱼ weights[j]·φⱼ(x), with a column of `weights` for each output."""

    units: HiddenUnits
    weights: Floats
    bias: Floats
    posterior: Posterior

    def values(self, inputs: Floats) -> Floats:
        """Return f at each input (inputs × outputs)."""
        return self._in_blocks(inputs, lambda _, activations: activations @ self.weights + self.bias)

    def variance(self, inputs: Floats) -> Floats:
        """Return the variance of f, without the noise of a new reading (inputs × outputs)."""
        return self._in_blocks(inputs, lambda _, activations: self.posterior.variance(activations))

    def gradient(self, inputs: Floats) -> Floats:
        """Return Σⱼ 2wⱼ·φ′ⱼ·MᵀM(x − cⱼ), where M is the metric (inputs × outputs × input columns)."""
        metric = self.units.metric
        centres = self.units.centres @ metric.T

        def block_gradient(block: Floats, activations: Floats) -> Floats:
            slopes, points = 2 * radial_slope(self.units.kernel, activations), block @ metric.T
            pulls = [(slopes @ w)[:, None] * points - slopes @ (w[:, None] * centres) for w in self.weights.T]
            return np.asarray(np.stack(pulls, axis=1) @ metric)

        return self._in_blocks(inputs, block_gradient)

    def _in_blocks(self, inputs: Floats, evaluate: Callable[[Floats, Floats], Floats]) -> Floats:
        blocks = (inputs[rows] for rows in row_blocks(len(inputs), len(self.units)))
        return np.concatenate([evaluate(block, self.units.activations(block)) for block in blocks])


@dataclass(frozen=True)
class Fit:
    """A network and how it was chosen. The last axis of each array runs over the outputs.

    Attributes:
        curve_steps: The λs that were scored or, for a sparse network, the step numbers.
        curve_scores: The score at each of them.
        alpha: For a sparse network, each weight's prior precision; infinite where an output does not use the unit.
    """

    network: Network
    lam: Floats
    noise_variance: Floats
    dof: Floats
    curve_steps: Floats
    curve_scores: Floats
    alpha: Floats | None = None
