"""Scores for choosing λ; lower is better. Each is on the scale of a sum of squared errors.

Rows are data sets and columns are λs. `removed` is `Modes.removed`, and z = Uᵀy.
"""

import numpy as np

from measdenoise.data.arraytypes import Floats


def residual_energy(squared_z: Floats, outside: Floats, removed: Floats) -> Floats:
    """|(I − A)y|², where `outside` is the energy that no mode spans."""
    return squared_z @ (removed**2).T + outside[:, None]


def gcv(residual: Floats, unspent: Floats) -> Floats:
    """Generalised cross-validation, N·V(λ) = |(I − A)y|² / unspent².

    `unspent` is tr(I − A)/N; under correlated noise Σ it is tr((I − A)Σ) / tr Σ.
    """
    return residual / (unspent * unspent)


def unbiased_risk(residual: Floats, unspent: Floats, noise_energy: float) -> Floats:
    """|(I − A)y|² + 2·tr(AΣ) − tr Σ, where `noise_energy` is tr Σ."""
    return residual + noise_energy * (1 - 2 * unspent)


def leave_one_out(z: Floats, outside: Floats, vectors: Floats, removed: Floats, partial: bool = False) -> Floats:
    """Σᵢ((y − Ay)ᵢ / (1 − Aᵢᵢ))², where `outside` is the part of each sample that no mode spans.

    `partial` says that `outside` and `vectors` hold only some of the samples.
    """
    squared = vectors**2
    unspanned = 0 if len(vectors) == vectors.shape[1] and not partial else np.maximum(1 - squared.sum(1), 0)
    scores = [(((outside + (z * share) @ vectors.T) / (unspanned + squared @ share)) ** 2).sum(1) for share in removed]
    return np.stack(scores, axis=1)


def deviance(penalised: Floats, log_volume: Floats, free: int, noise_variance: Floats | None = None) -> Floats:
    """log|C| + yᵀC⁻¹y: minus twice the log evidence, up to a constant. Unlike the others it is on a log scale.

    `penalised` is σ²·yᵀC⁻¹y, `log_volume` is log|C/σ²|, and `free` counts the samples less the unpenalised terms.
    Without a `noise_variance`, σ² takes its likeliest value.
    """
    variance = penalised / free if noise_variance is None else noise_variance
    return np.asarray(free * np.log(variance) + log_volume + penalised / variance)
