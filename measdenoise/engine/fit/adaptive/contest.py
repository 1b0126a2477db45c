"""The contest between estimates. A challenger takes over wherever it explains the samples at a lower price.

The price, summed over a neighbourhood, is the squared residual in noise variances plus a charge for each degree of
freedom. The handover is gradual, in the price and in time, so it leaves no seam.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Floats
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.fit.adaptive.estimate import Estimate, Sums
from measdenoise.engine.fit.adaptive.neighbourhoods import PAD, around, interpolate, pool
from measdenoise.engine.noise.model import Noise
from measdenoise.engine.simd.compiled import compiled_in_place, inlined, inner
from measdenoise.engine.simd.lanes import LANES, Lanes, like, load, local, local_rows, store, where
from measdenoise.engine.simd.products import padded

# A degree of freedom that was picked from among many costs about 2·log(their number), not the 2 of unbiased risk.
CHARGE = 8.0
TEMPERATURE = 2.0  # makes the handover a likelihood ratio
SOFTENING = 0.5  # prices of estimates that lie far apart are less certain, by this much per noise level of distance
# A brief, large misfit vetoes a challenger that is cheaper on the whole.
VETO_SHARPNESS, VETO_PRICE, VETO_TEMPERATURE = 8, 15.0, 7.5
# The Wiener fit chose almost nothing, so its freedom is cheaper than that of the estimate it meets.
WIENER_CHARGE, RIVAL_CHARGE, WIENER_PRIOR_SHARE = 2.5, 4.0, 0.3
WIENER_HANDICAP = 5.0  # its lowest band alone spends more than a smooth signal needs
SPECTRAL_HANDICAP = 2.0  # at equal price, a smooth fit is the plainer account
# Noise that rises with frequency swings further within a few samples, so freedom costs this power of its rise more.
RISING_SURCHARGE = 0.08
LARGEST_CHANGE = 1e6  # noise levels; keeps squares within single precision

REACH = 3  # neighbourhoods
LARGEST_NEIGHBOURHOOD = 256
# A row is judged in tiles that stay in the processor's cache.
SHORTEST_TILE, NEIGHBOURHOODS_IN_A_TILE = 1024, 16
_MARGIN = REACH * LARGEST_NEIGHBOURHOOD
_ROOM = NEIGHBOURHOODS_IN_A_TILE * LARGEST_NEIGHBOURHOOD + 2 * _MARGIN + 2 * PAD + LANES


class Terms(NamedTuple):
    """The charges for freedom, and a `handicap` on the challenger's price. One that `mixes` takes only a share."""

    held_charge: float
    charge: float
    handicap: float
    mixes: bool


SMOOTH, SPECTRAL = Terms(CHARGE, CHARGE, 0.0, False), Terms(CHARGE, CHARGE, SPECTRAL_HANDICAP, False)
WIENER = Terms(RIVAL_CHARGE, WIENER_CHARGE, WIENER_HANDICAP, True)


def reach(neighbourhood: int) -> int:
    return padded(REACH * neighbourhood)


class Referee(NamedTuple):
    """One over the noise in each flat slot.

    Prices count its power in its loudest band, or chance excursions there would pass for proof.
    """

    inverse_variance: Floats
    inverse_colour: Floats

    @classmethod
    def of(cls, noise: Noise) -> Referee:
        colour = np.broadcast_to(noise.spectrum.max(1, keepdims=True), noise.variance.shape)
        surcharge = (colour / noise.spectrum[:, :4].mean(1, keepdims=True)) ** RISING_SURCHARGE
        return cls(*((1 / each).astype(np.float32).ravel() for each in (noise.variance * colour, colour / surcharge)))

    def judge(self, holder: Estimate, challenger: Sums, layout: Layout, neighbourhood: int, terms: Terms) -> None:
        """Move `holder` towards `challenger` at the wanted samples, which must be whole neighbourhoods and lanes."""
        _judge(self, holder, challenger, layout, neighbourhood, reach(neighbourhood), terms)


@compiled_in_place
def _judge(
    referee: Referee, holder: Estimate, challenger: Sums, layout: Layout, size: int, margin: int, terms: Terms
) -> None:
    (inverse_variance, inverse_colour), (held, held_dof, held_variance) = referee, holder
    (change, dof, weight, variance), (held_charge, charge, handicap, mixes) = challenger, terms
    length, first, last = layout.length, layout.first, layout.last
    moves, dof_moves, price, distance = local(_ROOM, held), local(_ROOM, held), local(_ROOM, held), local(_ROOM, held)
    behind, tile = local_rows(2, _MARGIN, held), max(SHORTEST_TILE, NEIGHBOURHOODS_IN_A_TILE * size)
    for row in range(0, len(held), length):
        for start in range(row + first, row + last, tile):
            stop, origin, continues = min(start + tile, row + last), start - margin - PAD, start > row + first
            count = padded(stop - start, size) + 2 * margin
            for at in range(start if continues else start - margin, start - margin + count, LANES):
                move = dof_move = extra = squared = like(held, 0)
                if row <= at < row + length:
                    slot, reached = np.uintp(at) // np.uintp(SLOT), load(weight, at) > 0
                    inverse = 1 / (load(weight, at) + 1e-30)
                    own = min(max(load(change, at) * inverse, -LARGEST_CHANGE), LARGEST_CHANGE)
                    move = where(reached, own - load(held, at), 0)
                    dof_move = where(reached, load(dof, at) * inverse - load(held_dof, at), 0)
                    charged = charge * dof_move + where(reached, (charge - held_charge) * load(held_dof, at), 0)
                    weighted = move * inverse_variance[slot]
                    extra = weighted * (move + 2 * load(held, at)) + charged * inverse_colour[slot]
                    squared = weighted * move
                store(moves, at - origin, move)
                store(dof_moves, at - origin, dof_move)
                store(price, at - origin, extra)
                store(distance, at - origin, squared)
            for i in range(0, margin, LANES):  # behind a tile the holder has moved, so the prices there are handed on
                if continues:
                    store(price, PAD + i, load(behind, i))
                    store(distance, PAD + i, load(behind, _MARGIN + i))
                store(behind, i, load(price, PAD + stop - start + i))
                store(behind, _MARGIN + i, load(distance, PAD + stop - start + i))
            shares = distance if _shares(price, distance, count, size, handicap, mixes) else price
            for at in range(start, stop, LANES):
                share, move = load(shares, at - origin), load(moves, at - origin)
                store(held, at, load(held, at) + share * move)
                store(held_dof, at, load(held_dof, at) + share * load(dof_moves, at - origin))
                if len(variance):
                    # A mixture's variance includes the disagreement between its parts, which stands in for their bias.
                    apart = (1 - share) * move * move * (inverse_variance[at // SLOT] / inverse_colour[at // SLOT])
                    own = load(variance, at) / (load(weight, at) + 1e-30) - load(held_variance, at)
                    extra = where(load(weight, at) > 0, own, 0) + apart
                    store(held_variance, at, load(held_variance, at) + share * extra)


@inner
def _shares(price: Floats, distance: Floats, count: int, size: int, handicap: float, mixes: bool) -> bool:
    """From each sample's extra price and squared distance, the challenger's share there.

    It replaces one of the two; returns whether that is `distance`.
    """
    allowed, prices = local(_ROOM, price), local(_ROOM, price)
    brief, neighbourhoods = size // VETO_SHARPNESS, count // size
    if brief:
        pool(price, count, brief)
        around(price, count // brief, allowed)
    pool(price, count // max(brief, 1), size // max(brief, 1))
    pool(distance, count, size)
    around(price, neighbourhoods, prices)
    around(distance, neighbourhoods, price)
    for i in range(PAD, PAD + neighbourhoods, LANES):
        extra, squared = load(prices, i) + handicap, load(price, i)
        if mixes:  # risk is a parabola in the share, so its minimum lies here
            store(price, i, min(max(WIENER_PRIOR_SHARE - extra / (2 * squared + 2 * TEMPERATURE), 0), 1))
        else:
            store(price, i, _odds(extra / (-2 * TEMPERATURE * (1 + SOFTENING * math.sqrt(abs(squared))))))
    if not brief:
        return interpolate(price, neighbourhoods, size, distance)
    interpolate(price, neighbourhoods, VETO_SHARPNESS, distance)  # three doublings leave it in `distance`
    for i in range(PAD, PAD + count // brief, LANES):
        store(price, i, load(distance, i) * _odds((VETO_PRICE - load(allowed, i)) * (0.5 / VETO_TEMPERATURE)))
    return interpolate(price, count // brief, brief, distance)


@inlined
def _odds(x: Lanes) -> Lanes:
    """The logistic function of 2x, in a rational form that reaches 0 and 1."""
    x = min(max(x, -3), 3)
    return 0.5 + x * (27 + x * x) / (54 + 18 * x * x)
