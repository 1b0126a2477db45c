"""The contest between estimates. A challenger takes over wherever it explains the samples at a lower price.

The price, summed over a neighbourhood, is the squared residual in noise variances plus a charge for each degree of
freedom. The handover is gradual, in the price and in time, so it leaves no seam.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from measdenoise.arraytypes import Floats
from measdenoise.engine.adaptive.estimate import Estimate
from measdenoise.engine.noise.model import CELL, SLOT, Noise

# A degree of freedom that was picked from among many costs about 2·log(their number), not the 2 of unbiased risk.
CHARGE = 8.0
TEMPERATURE = 2.0  # makes the handover a likelihood ratio
SOFTENING = 0.35  # prices of estimates that lie far apart are less certain, by this much per noise level of distance
# A brief, large misfit vetoes a challenger that is cheaper on the whole.
VETO_SHARPNESS, VETO_PRICE, VETO_TEMPERATURE = 8, 8.0, 7.5
# The Wiener fit chose almost nothing, so its freedom is cheaper than that of the estimate it meets.
WIENER_CHARGE, RIVAL_CHARGE, WIENER_PRIOR_SHARE = 2.5, 4.0, 0.2
REACH = 3  # neighbourhoods


@dataclass(frozen=True)
class Referee:
    """The noise, as flat arrays. Prices are in units of the noise's power at low frequencies, where fits differ."""

    rows: int
    inverse_variance: Floats
    charge: Floats

    @classmethod
    def of(cls, noise: Noise) -> Referee:
        rows, slots = noise.variance.shape
        low = np.repeat(noise.spectrum[..., :4].mean(-1), CELL // SLOT, axis=1)[:, :slots]
        return cls(rows, *(np.repeat((1 / each).astype(np.float32), SLOT) for each in (noise.variance * low, low / CHARGE)))

    def challenge(self, holder: Estimate, challenger: Estimate, neighbourhood: int, head_start: float) -> None:
        """Move `holder` towards `challenger`, which is used up. `head_start` comes off the challenger's price."""
        change, extra_dof, distance, price = self._compare(holder, challenger)
        price += np.multiply(self.charge, extra_dof, out=challenger.dof if holder.variance is None else None)
        temperature = TEMPERATURE * (1 + SOFTENING * np.sqrt(self._around(distance, neighbourhood)))
        share = _logistic((head_start - self._around(price, neighbourhood)) / temperature)
        self._hand_over(holder, challenger, change, extra_dof, self._vetoed(share, price, neighbourhood))

    def stack(self, holder: Estimate, wiener: Estimate, neighbourhood: int) -> None:
        """Mix in the Wiener fit. Risk is a parabola in the share, so its minimum lies where this puts it."""
        change, extra_dof, distance, price = self._compare(holder, wiener)
        price += self.charge / CHARGE * (WIENER_CHARGE * extra_dof + (WIENER_CHARGE - RIVAL_CHARGE) * holder.dof)
        slope = self._around(price, neighbourhood) / (2 * self._around(distance, neighbourhood) + 2 * TEMPERATURE)
        share = np.clip(WIENER_PRIOR_SHARE - slope, 0, 1)
        self._hand_over(holder, wiener, change, extra_dof, self._vetoed(share, price, neighbourhood))

    def _compare(self, holder: Estimate, challenger: Estimate) -> tuple[Floats, Floats, Floats, Floats]:
        """The challenger's change to the residual and to dof, its squared distance, and its extra squared residual."""
        covered = challenger.covered.astype(np.float32)
        change, extra_dof = challenger.removed - holder.removed, challenger.dof - holder.dof
        change *= covered
        extra_dof *= covered
        weighted = np.multiply(change, self.inverse_variance, out=covered)
        price = np.add(challenger.removed, holder.removed, out=challenger.removed)
        price *= weighted
        weighted *= change
        return change, extra_dof, weighted, price

    def _hand_over(
        self, holder: Estimate, challenger: Estimate, change: Floats, extra_dof: Floats, share: Floats
    ) -> None:
        if holder.variance is not None and challenger.variance is not None:
            # A mixture's variance includes the disagreement between its parts, which stands in for their bias.
            disagreement = (1 - share) * change**2 * self.inverse_variance * CHARGE / self.charge
            holder.variance += share * (challenger.covered * (challenger.variance - holder.variance) + disagreement)
        holder.removed += np.multiply(share, change, out=change)
        holder.dof += np.multiply(share, extra_dof, out=extra_dof)

    def _vetoed(self, share: Floats, price: Floats, neighbourhood: int) -> Floats:
        """The share at each sample."""
        brief = neighbourhood // VETO_SHARPNESS
        if not brief:
            return _interpolated(share, neighbourhood).ravel()
        allowed = _logistic((VETO_PRICE - self._around(price, brief)) / VETO_TEMPERATURE)
        return _interpolated(_interpolated(share, VETO_SHARPNESS) * allowed, brief).ravel()

    def _around(self, series: Floats, neighbourhood: int) -> Floats:
        """Sums over each neighbourhood and, with weights 3/4 and 1/4, the two on either side (rows × neighbourhoods)."""
        sums = series if neighbourhood == 1 else series.reshape(-1, neighbourhood) @ np.ones(neighbourhood, np.float32)
        padded = _padded(sums.reshape(self.rows, -1), 2)
        for _ in range(2):
            padded = padded[:, 1:] + padded[:, :-1]
        total = padded[:, 2:] + padded[:, 1:-1]
        total += padded[:, :-2]
        total *= 0.25
        return total


def _logistic(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _padded(rows: Floats, count: int) -> Floats:
    padded = np.zeros((len(rows), rows.shape[1] + 2 * count), rows.dtype)
    padded[:, count:-count] = rows
    return padded


def _interpolated(rows: Floats, factor: int) -> Floats:
    """Straight lines between the middles of neighbourhoods."""
    if factor == 1:
        return rows
    triples = np.empty((3, *rows.shape), rows.dtype)
    triples[0, :, 1:], triples[1], triples[2, :, :-1] = rows[:, :-1], rows, rows[:, 1:]
    triples[0, :, 0], triples[2, :, -1] = rows[:, 0], rows[:, -1]
    return (triples.reshape(3, -1).T @ _lines(factor)).reshape(len(rows), -1)


@lru_cache(16)
def _lines(factor: int) -> Floats:
    offset = (np.arange(factor) + 0.5) / factor - 0.5
    return np.array([np.maximum(-offset, 0), 1 - np.abs(offset), np.maximum(offset, 0)], np.float32)
