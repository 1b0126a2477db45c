"""Scores for choosing λ; lower is better. Each is on the scale of a sum of squared errors.

Rows are data sets and columns are λs. `removed` is `Modes.removed`, and z = Uᵀy.
"""

import numpy as np

from measdenoise.arraytypes import Floats


def residual_energy(squared_z: Floats, outside: Floats, removed: Floats) -> Floats:
    """|(I − A)y|², where `outside` is the energy that no mode spans."""
    return squared_z @ (removed**2).T + outside[:, None]


def gcv(residual: Floats, unspent: Floats) -> Floats:
    """Generalised cross-validation, N·V(λ) = |(I − A)y|² / unspent².

    `unspent` is tr(I − A)/N; under correlated noise Σ it is tr((I − A)Σ) / tr Σ.
    """
    return residual / unspent**2


def unbiased_risk(residual: Floats, unspent: Floats, noise_energy: float) -> Floats:
    """|(I − A)y|² + 2·tr(AΣ) − tr Σ, where `noise_energy` is tr Σ."""
    return residual + noise_energy * (1 - 2 * unspent)


def leave_one_out(z: Floats, outside: Floats, vectors: Floats, removed: Floats) -> Floats:
    """Σᵢ((y − Ay)ᵢ / (1 − Aᵢᵢ))², where `outside` is the part of each sample that no mode spans."""
    squared = vectors**2
    unspanned = 0 if len(vectors) == vectors.shape[1] else np.maximum(1 - squared.sum(1), 0)
    scores = [(((outside + (z * share) @ vectors.T) / (unspanned + squared @ share)) ** 2).sum(1) for share in removed]
    return np.stack(scores, axis=1)
