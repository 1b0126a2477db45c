"""Choosing one λ for each output: by GCV, leave-one-out, unbiased risk or the evidence."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from measdenoise.data.arraytypes import Floats
from measdenoise.networks.fitting.spectrum import ROUNDING_ENERGY, Spectrum
from measdenoise.networks.network import Fit
from measdenoise.networks.options import Selection
from measdenoise.rbf import criteria

MOST_ITERATIONS = 200
SETTLED = 1e-9  # the iteration of the evidence ends when λ changes by less than this share
TRUSTED_LEVERAGE = 0.25  # below this mean leverage, GCV is not checked against leave-one-out
CONTRADICTION = 2.0  # that check rules out any λ with more than this many times the best leave-one-out error
ENOUGH_UNSPENT = 30  # a residual with this many degrees of freedom measures the noise by itself
FEW_INPUTS = 30  # with no more inputs than this, the evidence limits the choice of λ
DECISIVE = 10.0  # a difference in deviance that settles a choice


def select(spectrum: Spectrum, selection: Selection, lam: float | None, known_variance: Floats | None) -> Fit:
    """Fit at the best λ, or at `lam`. `known_variance` is each output's σ²."""
    grid, count = spectrum.lams(), spectrum.samples.count
    outputs = np.arange(len(spectrum.z))
    assumed = known_variance
    if selection == "risk" and assumed is None:
        assumed = spectrum.penalised_residual(grid)[outputs, spectrum.deviance(grid).argmin(1)] / (count - 1)
    curve = scores(spectrum, selection, grid, assumed)
    eligible = trusted_gcv(spectrum, grid) if selection == "gcv" and lam is None else curve
    if selection in ("gcv", "loo") and len(spectrum.samples) <= FEW_INPUTS:
        # Leaving out one of a few inputs says little about λ, and takes no notice of the scatter of repeated readings.
        deviance = spectrum.deviance(grid)
        plausible = np.where(deviance < deviance.min(1, keepdims=True) + DECISIVE, eligible, np.inf)
        eligible = np.where(np.isinf(plausible).all(1, keepdims=True), deviance, plausible)
    # Ties, as for a constant output, go to the smoothest fit.
    chosen = grid[::-1][eligible[:, ::-1].argmin(1)] if lam is None else np.full(len(outputs), lam)
    if selection == "evidence" and lam is None:
        chosen = iterate_evidence(spectrum, chosen, known_variance)
    unspent = spectrum.unspent(chosen)
    estimate = spectrum.residual(chosen).diagonal() / np.where(unspent > 0, unspent, 1)
    variance = estimate if assumed is None else assumed
    network = spectrum.network(chosen, variance)
    doubtful = unspent < ENOUGH_UNSPENT
    if lam is None and known_variance is None and doubtful.any():
        shares = np.vstack([np.diag(variance * ~doubtful), noise_shares(spectrum, grid) * doubtful])
        network = replace(network, posterior=spectrum.posterior(np.r_[chosen, grid], shares))
        variance = shares.sum(0)
    return Fit(network, chosen, variance, count - unspent, grid, curve.T)


def noise_shares(spectrum: Spectrum, lams: Floats) -> Floats:
    """The posterior mean of σ² at each λ, times the probability of that λ (λs × outputs).

    A few samples can often be read as a noise-free curve, and the residual at the best λ would then claim no noise at
    all. The prior is flat in log σ² and in the degrees of freedom; `lams` must be evenly spaced in log λ.
    """
    removed, deviance = spectrum.modes.removed(lams), spectrum.deviance(lams)
    dof_steps = (removed * (1 - removed)).sum(1) + np.finfo(float).eps
    odds = dof_steps * np.exp((deviance.min(1, keepdims=True) - deviance) / 2)
    variances = spectrum.penalised_residual(lams) / max(spectrum.samples.count - 3, 1)
    return np.asarray((variances * odds / odds.sum(1, keepdims=True)).T)


def scores(spectrum: Spectrum, selection: Selection, lams: Floats, noise_variance: Floats | None) -> Floats:
    """Score each λ (outputs × λs): by the deviance for "evidence", and otherwise by a squared error per reading."""
    count = spectrum.samples.count
    if selection == "evidence":
        return spectrum.deviance(lams, noise_variance)
    if selection == "loo":
        return spectrum.leave_one_out(lams) / count
    residual, unspent = spectrum.residual(lams), spectrum.unspent(lams) / count
    if selection == "gcv":
        return criteria.gcv(residual, unspent) / count
    assert noise_variance is not None
    pairs = zip(residual, noise_variance, strict=True)
    return np.stack([criteria.unbiased_risk(row, unspent, count * variance) for row, variance in pairs]) / count


def trusted_gcv(spectrum: Spectrum, lams: Floats) -> Floats:
    """GCV's scores, made infinite where leave-one-out contradicts them.

    GCV gives every sample the mean leverage. Near interpolation that is far from true, and it can then favour a surface
    that swings wildly between the samples.
    """
    curve = scores(spectrum, "gcv", lams, None)
    if spectrum.unspent(lams[curve.argmin(1)]).min() > (1 - TRUSTED_LEVERAGE) * spectrum.samples.count:
        return curve
    exact = spectrum.leave_one_out(lams)
    return np.where(exact <= CONTRADICTION * exact.min(1, keepdims=True), curve, np.inf)


def iterate_evidence(spectrum: Spectrum, lam: Floats, known_variance: Floats | None) -> Floats:
    """Repeat σ² ← |y − Gμ|²/(N − γ) and λ ← γσ²/|μ|² until λ settles. The bias takes one more from N."""
    strengths = spectrum.strengths
    least, most = spectrum.lams()[[0, -1]]
    for _ in range(MOST_ITERATIONS):
        gains = 1 / (strengths + lam[:, None])
        gamma = gains @ strengths
        weight_energy = (gains * spectrum.z[:, 1:]) ** 2 @ strengths
        variance = (
            spectrum.residual(lam).diagonal() / spectrum.unspent(lam) if known_variance is None else known_variance
        )
        previous = lam
        lam = np.clip(gamma * variance / np.maximum(weight_energy, ROUNDING_ENERGY), least, most)
        if np.allclose(lam, previous, rtol=SETTLED, atol=0):
            break
    return lam
