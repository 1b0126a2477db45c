"""The contest between estimates. A challenger takes over wherever it explains the samples at a lower price.

The price, summed over a neighbourhood, is the squared residual in noise variances plus a charge for each degree of
freedom. The handover is gradual, in the price and in time, so it leaves no seam.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.arraytypes import Floats, Real
from measdenoise.engine.adaptive.estimate import Estimate
from measdenoise.engine.adaptive.neighbourhoods import around, interpolated, pooled
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.noise.model import CELL, SLOT, Noise

# A degree of freedom that was picked from among many costs about 2·log(their number), not the 2 of unbiased risk.
CHARGE = 8.0
TEMPERATURE = 2.0  # makes the handover a likelihood ratio
SOFTENING = 0.5  # prices of estimates that lie far apart are less certain, by this much per noise level of distance
# A brief, large misfit vetoes a challenger that is cheaper on the whole.
VETO_SHARPNESS, VETO_PRICE, VETO_TEMPERATURE = 8, 15.0, 7.5
# The Wiener fit chose almost nothing, so its freedom is cheaper than that of the estimate it meets.
WIENER_CHARGE, RIVAL_CHARGE, WIENER_PRIOR_SHARE = 2.5, 4.0, 0.3
WIENER_HANDICAP = 5.0  # its lowest band alone spends more than a smooth signal needs
REACH = 3  # neighbourhoods
LARGEST_CHANGE = np.float32(1e6)  # noise levels; keeps squares within single precision


@dataclass(frozen=True)
class Referee:
    """The noise at each sample, and room to work. Prices count its power at low frequencies, where fits differ."""

    rows: int
    inverse_variance: Floats
    inverse_colour: Floats
    price: Floats
    distance: Floats

    @classmethod
    def of(cls, noise: Noise) -> Referee:
        rows, slots = noise.variance.shape
        low = np.repeat(noise.spectrum[..., :4].mean(-1), CELL // SLOT, axis=1)[:, :slots]
        inverses = (np.repeat((1 / each).astype(np.float32), SLOT) for each in (noise.variance * low, low))
        return cls(rows, *inverses, *np.empty((2, rows * slots * SLOT), np.float32))

    def challenge(self, holder: Estimate, challenger: Estimate, neighbourhood: int, handicap: float) -> None:
        """Move `holder` towards `challenger`, which is used up. `handicap` is added to its price."""
        price, distance, allowed = self._compare(holder, challenger, CHARGE, CHARGE, neighbourhood)
        self._hand_over(holder, challenger, _odds(price, distance, -handicap, TEMPERATURE, SOFTENING), allowed)

    def stack(self, holder: Estimate, wiener: Estimate, neighbourhood: int) -> None:
        """Mix in the Wiener fit. Risk is a parabola in the share, so its minimum lies where this puts it."""
        price, distance, allowed = self._compare(holder, wiener, RIVAL_CHARGE, WIENER_CHARGE, neighbourhood)
        share = np.clip(WIENER_PRIOR_SHARE - (price + WIENER_HANDICAP) / (2 * distance + 2 * TEMPERATURE), 0, 1)
        self._hand_over(holder, wiener, share, allowed)

    def _compare(
        self, holder: Estimate, challenger: Estimate, holder_charge: float, charge: float, neighbourhood: int
    ) -> tuple[Floats, Floats, Floats | None]:
        """The challenger's extra price and squared distance in each neighbourhood, and how far the veto allows it."""
        _differences(
            holder.change, holder.dof, challenger.change, challenger.dof, challenger.weight, np.float32(holder_charge),
            np.float32(charge), self.inverse_variance, self.inverse_colour, self.price, self.distance,
        )  # fmt: skip
        price, allowed, brief = self.price, None, neighbourhood // VETO_SHARPNESS
        if brief:
            price = pooled(price, brief)
            sums = around(price.reshape(self.rows, -1))
            allowed = _odds(sums, sums, VETO_PRICE, VETO_TEMPERATURE, 0.0)
        price, distance = (
            pooled(price, VETO_SHARPNESS if brief else neighbourhood),
            pooled(self.distance, neighbourhood),
        )
        return around(price.reshape(self.rows, -1)), around(distance.reshape(self.rows, -1)), allowed

    def _hand_over(self, holder: Estimate, challenger: Estimate, share: Floats, allowed: Floats | None) -> None:
        if allowed is not None:
            share = interpolated(share, VETO_SHARPNESS)
            share *= allowed
        share = interpolated(share, len(holder.dof) // share.size).ravel()
        if holder.variance is not None and challenger.variance is not None:
            # A mixture's variance includes the disagreement between its parts, which stands in for their bias.
            disagreement = (1 - share) * challenger.change**2 * self.inverse_variance / self.inverse_colour
            extra = challenger.variance / (challenger.weight + 1e-30) - holder.variance
            holder.variance[:] += share * ((challenger.weight > 0) * extra + disagreement)
        _move(holder.change, holder.dof, challenger.change, challenger.dof, share)


@compiled_in_place
def _differences(
    held: Floats, held_dof: Floats, change: Floats, dof: Floats, weight: Floats, held_charge: Real, charge: Real,
    inverse_variance: Floats, inverse_colour: Floats, price: Floats, distance: Floats,
) -> None:  # fmt: skip
    """Turn a challenger's `change` and `dof` into differences from the holder's, and fill `price` and `distance`."""
    zero = np.float32(0)
    for i in range(len(held)):
        inverse = np.float32(1) / (weight[i] + np.float32(1e-30))
        change[i] = (
            min(max(change[i] * inverse, -LARGEST_CHANGE), LARGEST_CHANGE) - held[i] if weight[i] > zero else zero
        )
        dof[i] = dof[i] * inverse - held_dof[i] if weight[i] > zero else zero
    for i in range(len(held)):
        weighted = change[i] * inverse_variance[i]
        distance[i] = weighted * change[i]
        charged = charge * dof[i] + (charge - held_charge) * held_dof[i]
        price[i] = weighted * (change[i] + held[i] + held[i]) + charged * inverse_colour[i]


@compiled
def _odds(price: Floats, distance: Floats, even_price: float, temperature: float, softening: float) -> Floats:
    """The logistic function of the advantage over the temperature, in a rational form that reaches 0 and 1."""
    share, single = np.empty_like(price), np.float32
    for row in range(len(price)):
        for i in range(price.shape[1]):
            heat = single(2 * temperature) * (single(1) + single(softening) * np.sqrt(abs(distance[row, i])))
            x = min(max((single(even_price) - price[row, i]) / heat, single(-3)), single(3))
            share[row, i] = single(0.5) + x * (single(27) + x * x) / (single(54) + single(18) * x * x)
    return share


@compiled_in_place
def _move(held: Floats, held_dof: Floats, change: Floats, dof: Floats, share: Floats) -> None:
    for i in range(len(held)):
        held[i] += share[i] * change[i]
        held_dof[i] += share[i] * dof[i]
