"""The Demmler-Reinsch form of a regularised network: A(λ) = U·diag(1 / (1 + λ/e))·Uᵀ.

A is the hat matrix, which turns the samples y into the fit. The columns of U are the modes, and e holds their
strengths: a penalty λ keeps the modes with e ≫ λ and removes those with e ≪ λ.
Once U and e are known, a fit at any λ is two matrix products and needs no solve.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.data.arraytypes import Doubles, Floats

# Directions this much weaker than the strongest are rounding error in double precision.
RANK_TOLERANCE = 1e-14


@dataclass(frozen=True)
class Modes:
    """Orthonormal `vectors` U (samples × modes) and their `strengths` e, falling. Unpenalised modes have e = ∞."""

    vectors: Doubles
    strengths: Doubles

    @property
    def complete(self) -> bool:
        """Whether the modes span every signal, so that λ = 0 interpolates."""
        return bool(self.vectors.shape[0] == self.vectors.shape[1])

    def removed(self, lams: Floats) -> Doubles:
        """Return the share λ / (λ + e) of each mode that each λ removes (λs × modes)."""
        return np.asarray(lams[:, None] / (lams[:, None] + self.strengths), np.float64)


def full_modes(design: Floats, trend: Floats) -> Modes:
    """Return the modes of a network with a centre on each sample.

    Its weights solve (G + λI)w + Pb = y with Pᵀw = 0, where G is the `design` and P the unpenalised `trend`.
    """
    frame = np.linalg.qr(trend, mode="complete").Q
    free, rest = np.split(frame, [min(trend.shape)], axis=1)
    strengths, vectors = np.linalg.eigh(rest.T @ design @ rest)
    least = RANK_TOLERANCE * strengths.max(initial=1)
    return _with_trend(free, rest @ vectors[:, ::-1], np.maximum(strengths[::-1], least))


def reduced_modes(design: Floats, gram: Floats, trend: Floats) -> Modes:
    """Return the modes of a network with fewer centres than samples.

    Its weights minimise |y − Gw − Pb|² + λ·wᵀG₀w, where G₀ is the centres' `gram` matrix.
    """
    return whitened_modes(design @ whitening(gram), trend)[0]


def whitening(gram: Floats) -> Floats:
    """Return T with TᵀG₀T = I, so that w = Tv turns the penalty wᵀG₀w into |v|²."""
    scales, axes = np.linalg.eigh(gram)
    kept = scales > RANK_TOLERANCE * scales[-1]
    return np.asarray(axes[:, kept] / np.sqrt(scales[kept]))


def whitened_modes(whitened: Floats, trend: Floats, tolerance: float = RANK_TOLERANCE) -> tuple[Modes, Floats]:
    """Return the modes of the fit that minimises |y − Φv − Pb|² + λ|v|², where Φ is the `whitened` design.

    The second result has a column for each penalised mode: the unit vector v for which Φv is √e times that mode, apart
    from a trend.
    """
    free = np.linalg.qr(trend).Q
    vectors, singular, right = np.linalg.svd(whitened - free @ (free.T @ whitened), full_matrices=False)
    rank = min(int(np.sum(singular**2 > tolerance * singular[0] ** 2)), len(trend) - free.shape[1])
    # Weak modes carry rounding error that points along the trend.
    frame, triangle = np.linalg.qr(np.hstack([free, vectors[:, :rank]]))
    signs = np.sign(triangle.diagonal()[free.shape[1] :])
    return _with_trend(free, frame[:, free.shape[1] :], singular[:rank] ** 2), right[:rank].T * signs


def _with_trend(free: Floats, vectors: Floats, strengths: Floats) -> Modes:
    return Modes(np.hstack([free, vectors]), np.concatenate([np.full(free.shape[1], np.inf), strengths]))
