"""The evidence with one α for each unit, and what each change to one unit would do to it, in closed form.

The code holds the penalties λᵢ = αᵢσ², which are infinite for units that are out. With σ² taken out of C in this way,
s and q are σ² times those of the usual formulas, and the likeliest σ² is yᵀC⁻¹y/N. That is the fixed point of
σ² ← |y − Gμ|²/(N − γ).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dtrmm

from measdenoise.data.arraytypes import Floats, Indices
from measdenoise.networks.fitting.factoring import inverse_root
from measdenoise.networks.options import AlphaUpdate
from measdenoise.rbf import criteria

# Inner products lose this share of their size to cancellation, so no less of a unit or an output counts as left over.
LEAST_SHARE = 1e-13
LEAST_NOVELTY = 1e-11  # a candidate is passed over if the active units explain all but this share of it


@dataclass(frozen=True)
class SparseProblem:
    """One output and the candidate units, as inner products with the bias projected out.

    Attributes:
        norms: gᵢᵀgᵢ.
        projections: gᵢᵀy.
        energy: yᵀy.
        free: The number of readings, less one for the bias.
    """

    norms: Floats
    projections: Floats
    energy: float
    free: int
    known_variance: Floats | None = None


class SparsePosterior:
    """The posterior when the units `active` have the `penalties` λᵢ. `cross` is G[:, active]ᵀG."""

    def __init__(
        self,
        problem: SparseProblem,
        active: Indices,
        penalties: Floats,
        cross: Floats,
        factored: tuple[Floats, float] | None = None,
    ) -> None:
        self.problem = problem
        self.active = active
        self.penalties = penalties
        self.cross = cross
        self.root, self.log_determinant = factored or inverse_root(cross[:, active], penalties)
        self.explained = self.root @ problem.projections[active]
        self.mean = self.explained @ self.root  # the weights μ
        self.spread = np.einsum("ij,ij->j", self.root, self.root)  # Sᵢᵢ/σ²
        self.gamma = 1 - penalties * self.spread  # how well the data determine each weight, from 0 to 1
        penalised = np.maximum(problem.energy - self.explained @ self.explained, LEAST_SHARE * problem.energy)
        known = problem.known_variance
        self.noise_variance = float(penalised / problem.free if known is None else known)
        log_volume = self.log_determinant - np.log(penalties).sum()
        self.deviance = float(criteria.deviance(penalised, log_volume, problem.free, known))

    @cached_property
    def overlap(self) -> Floats:
        """How much of each candidate the active units explain: root·cross."""
        if not len(self.active):
            return self.cross
        return np.asarray(dtrmm(1.0, self.root, self.cross.T, side=1, lower=True, trans_a=True).T)

    def added(self, unit: int, penalty: float, products: Floats) -> SparsePosterior:
        """Return the posterior with one more unit, whose inner `products` with the candidates are given.

        This only adds a row to the root, so nothing is factored again.
        """
        shared, count = self.overlap[:, unit], len(self.active)
        pivot = np.sqrt(self.problem.norms[unit] - shared @ shared + penalty)
        root = np.zeros((count + 1, count + 1), order="F")
        root[:count, :count] = self.root
        root[count] = np.append(-shared @ self.root, 1) / pivot
        active, penalties = np.append(self.active, unit), np.append(self.penalties, penalty)
        factored = root, self.log_determinant + 2 * np.log(pivot)
        state = SparsePosterior(self.problem, active, penalties, np.vstack([self.cross, products]), factored)
        state.overlap = np.vstack([self.overlap, (products - shared @ self.overlap) / pivot])
        return state

    def additions(self) -> tuple[Floats, Floats]:
        """Return each candidate's best λ, and the fall in deviance from adding it at this σ², which may be 0."""
        s = self.problem.norms - np.einsum("ij,ij->j", self.overlap, self.overlap)
        q = self.problem.projections - self.explained @ self.overlap
        s[self.active] = 0
        s[s <= LEAST_NOVELTY * self.problem.norms] = np.inf
        return self._optimum(s, q)

    def revisions(self) -> tuple[Floats, Floats, Floats]:
        """Return each active unit's best λ, and the falls in deviance from moving to that λ and from deleting it."""
        s, q = np.maximum(self.gamma, LEAST_SHARE) / self.spread, self.mean / self.spread
        worth = q * self.mean / self.noise_variance - np.log1p(s / self.penalties)
        best, most = self._optimum(s, q)
        return best, most - worth, -worth

    def updated(self, rule: AlphaUpdate) -> Floats:
        """Return all penalties after αᵢ ← γᵢ/μᵢ² ("fixed_point") or αᵢ ← 1/(μᵢ² + Sᵢᵢ) ("em")."""
        squared = np.maximum(self.mean**2 / self.noise_variance, LEAST_SHARE**2 * self.spread)
        if rule == "em":
            return np.asarray(1 / (squared + self.spread))
        return np.asarray(np.maximum(self.gamma, LEAST_SHARE) / squared)

    def _optimum(self, s: Floats, q: Floats) -> tuple[Floats, Floats]:
        """Return α = s²/(q² − s), or infinity unless q² > s, and how far the unit lowers the deviance at that α."""
        excess = np.maximum(q * q / (s * self.noise_variance) - 1, 0)
        return np.divide(s, excess, out=np.full(len(s), np.inf), where=excess > 0), excess - np.log1p(excess)
