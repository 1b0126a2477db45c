"""A network and its training data in Demmler-Reinsch form, where every λ is cheap to score and to fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.data.arraytypes import Floats
from measdenoise.networks.hidden_layer import HiddenUnits, row_blocks
from measdenoise.networks.network import Network, Posterior
from measdenoise.networks.samples import Samples, weighted_design
from measdenoise.rbf import criteria
from measdenoise.rbf.modes import RANK_TOLERANCE, Modes, full_modes, whitened_modes, whitening

LAMS_PER_DECADE = 10
# The grid of λ reaches this far below the weakest mode's strength, and this far above the strongest's.
BELOW_WEAKEST, ABOVE_STRONGEST = 1e-6, 1e4
LEAVE_ONE_OUT_VALUES = 2**17  # the size of the blocks in which the modes are rebuilt for that score
# Under the penalty |w|² the strengths are the squares of G's singular values, so they reach much further down.
RIDGE_TOLERANCE = 1e-22
# Residual energy for each reading of a unit-variance output that is only rounding error. It keeps logarithms finite.
ROUNDING_ENERGY = 1e-26


@dataclass(frozen=True)
class Spectrum:
    """The modes U of a network on its samples, their strengths e, and the outputs' coordinates along them.

    The first mode is the bias. The weights at any λ are loadings·diag(1/(e + λ))·z over the others.

    Attributes:
        z: Uᵀy (outputs × modes).
        outside: The energy of each output that no mode spans, the scatter of repeated readings included.
        anchor: G₀⁻¹ḡ, if the units stand for a centre everywhere; see `Posterior`.
    """

    samples: Samples
    units: HiddenUnits
    modes: Modes
    z: Floats
    outside: Floats
    loadings: Floats
    mean_activations: Floats
    anchor: Floats | None
    tolerance: float = RANK_TOLERANCE

    @classmethod
    def full(cls, samples: Samples, units: HiddenUnits) -> Spectrum:
        """Decompose the network that has a centre on each sample, whose weights solve (G + λI)w = y."""
        units, roots = units.at(samples.inputs), samples.roots
        design, shares = units.gram(), samples.weights / samples.weights.sum()
        mean_activations = shares @ design
        design *= roots
        design *= roots.T
        modes = full_modes(design, roots)
        z = (roots * samples.targets).T @ modes.vectors
        loadings = roots * modes.vectors[:, 1:]
        return cls(
            samples,
            units,
            modes,
            z,
            outside=samples.scatter.sum(0),
            loadings=loadings,
            mean_activations=mean_activations,
            anchor=shares,
        )

    @classmethod
    def reduced(cls, samples: Samples, units: HiddenUnits, ridge: bool = False, spanning: bool = False) -> Spectrum:
        """Decompose the network whose weights solve (GᵀG + λG₀)w = Gᵀy or, with `ridge`, (GᵀG + λI)w = Gᵀy.

        `spanning` says that the units were picked to stand for the full network, which changes the posterior.
        """
        bias, design, targets = weighted_design(samples, units)
        mean_activations = bias[:, 0] @ design / samples.weights.sum()
        whiten = np.eye(len(units)) if ridge else whitening(units.gram())
        tolerance = RIDGE_TOLERANCE if ridge else RANK_TOLERANCE
        modes, right = whitened_modes(design @ whiten, bias, tolerance)
        z = targets.T @ modes.vectors
        outside = samples.scatter.sum(0) + (0 if modes.complete else ((targets - modes.vectors @ z.T) ** 2).sum(0))
        loadings = whiten @ (right * np.sqrt(modes.strengths[1:]))
        anchor = whiten @ (mean_activations @ whiten) if spanning and not ridge else None
        return cls(
            samples,
            units,
            modes,
            z,
            outside=outside,
            loadings=loadings,
            mean_activations=mean_activations,
            anchor=anchor,
            tolerance=tolerance,
        )

    @property
    def strengths(self) -> Floats:
        return self.modes.strengths[1:]

    def lams(self) -> Floats:
        """Return a rising grid of λ, from the rounding level to where only the bias is left."""
        weakest, strongest = float(self.strengths.min(initial=1)), float(self.strengths.max(initial=RANK_TOLERANCE))
        samples = self.samples
        finest = BELOW_WEAKEST
        if samples.repeats.any():  # repeated readings can show less noise than λ would otherwise ever stand for
            finest = min(finest, samples.pure_error.min() / samples.count)
        least = max(self.tolerance * max(10 * strongest, len(samples)), finest * weakest)
        low, high = np.log10(least), np.log10(max(ABOVE_STRONGEST * strongest, 10 * least))
        return np.asarray(10 ** np.arange(low, high, 1 / LAMS_PER_DECADE))

    def residual(self, lams: Floats) -> Floats:
        """Return the residual energy |(I − A)y|² (outputs × λs)."""
        return criteria.residual_energy(self.z**2, self.outside, self.modes.removed(lams))

    def unspent(self, lams: Floats) -> Floats:
        """Return tr(I − A), the degrees of freedom that are left in the residual, for each λ."""
        return np.asarray(self.samples.count - len(self.modes.strengths) + self.modes.removed(lams).sum(1))

    def penalised_residual(self, lams: Floats) -> Floats:
        """yᵀ(I − A)y, the residual plus the penalty (outputs × λs)."""
        floor = ROUNDING_ENERGY * self.samples.count
        return np.asarray(self.z**2 @ self.modes.removed(lams).T + self.outside[:, None] + floor)

    def deviance(self, lams: Floats, noise_variance: Floats | None = None) -> Floats:
        """log|C| + yᵀC⁻¹y (outputs × λs), at the likeliest σ² unless one is given."""
        log_volume = np.log1p(self.strengths / lams[:, None]).sum(1)
        known = None if noise_variance is None else noise_variance[:, None]
        return criteria.deviance(self.penalised_residual(lams), log_volume, self.samples.count - 1, known)

    def leave_one_out(self, lams: Floats) -> Floats:
        """The weighted squared error of predicting each input's readings from all other inputs (outputs × λs)."""
        samples, removed = self.samples, self.modes.removed(lams)
        targets = (samples.roots * (samples.targets - samples.mean)).T
        scores = samples.scatter.sum(0)[:, None] + np.zeros(len(lams))
        whole = len(self.modes.vectors) == len(samples)
        for rows in [slice(None)] if whole else row_blocks(len(samples), len(self.units), LEAVE_ONE_OUT_VALUES):
            vectors = self.modes.vectors if whole else self._vectors_at(rows)
            outside = (targets[:, rows] - self.z[:, 1:] @ vectors[:, 1:].T) * (not self.modes.complete)
            with np.errstate(divide="ignore", invalid="ignore"):  # a sample with a unit to itself has no score at λ = 0
                scores += criteria.leave_one_out(self.z, outside, vectors, removed, partial=not whole)
        return np.where(np.isnan(scores), np.inf, scores)

    def _vectors_at(self, rows: slice) -> Floats:
        """Rebuild these rows of U, for when the modes were found from the design's triangle."""
        part = self.samples[rows]
        penalised = (self.units.activations(part.inputs) - self.mean_activations) @ self.loadings / self.strengths
        return np.asarray(part.roots * np.c_[np.full(len(part), self.samples.weights.sum() ** -0.5), penalised])

    def network(self, lam: Floats, noise_variance: Floats) -> Network:
        """The fit with one λ and one σ² for each output."""
        weights = self.loadings @ (self.z[:, 1:].T / (self.strengths[:, None] + lam))
        posterior = self.posterior(lam, np.diag(noise_variance))
        return Network(self.units, weights, self.samples.mean - self.mean_activations @ weights, posterior)

    def posterior(self, lams: Floats, noise_shares: Floats) -> Posterior:
        """The surface's variance, averaged over λs. `noise_shares` is σ² times each λ's probability (λs × outputs)."""
        gains = 1 / (self.strengths[:, None] + lams)
        if self.anchor is None:
            anchor, amplitudes = np.zeros_like(self.mean_activations), np.zeros_like(noise_shares)
            variances = gains @ noise_shares / self.strengths[:, None]
        else:
            # σ²/λ is the prior variance of the surface. An interpolant has neither, so it takes the likeliest.
            anchor = self.anchor
            amplitudes = noise_shares / lams[:, None] if lams.all() else np.diag((gains * self.z[:, 1:].T ** 2).mean(0))
            variances = -gains @ amplitudes
        floor = noise_shares.sum(0) / self.samples.weights.sum()
        return Posterior(self.mean_activations, self.loadings, variances, floor, anchor, amplitudes.sum(0))
