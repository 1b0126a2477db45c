"""The order of the contest: from the raw samples, through ever longer windows."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.adaptive import contest, edges
from measdenoise.engine.adaptive.contest import SMOOTH, SPECTRAL, WIENER, Referee, Terms
from measdenoise.engine.adaptive.estimate import Estimate, raw_estimate
from measdenoise.engine.adaptive.noise_units import in_noise_units
from measdenoise.engine.adaptive.smooth_fits import smooth_fit
from measdenoise.engine.adaptive.spectral_fits import neighbour_reach, spectral_fits
from measdenoise.engine.blend import Smoothed
from measdenoise.engine.compiled import compiled_in_place
from measdenoise.engine.lanes import LANES
from measdenoise.engine.layout import Layout
from measdenoise.engine.memory import Memory, Span
from measdenoise.engine.noise.model import BANDS, SLOT, Noise, cell_of
from measdenoise.engine.workspace import working
from measdenoise.result import DIAGNOSTIC_STEP

LENGTHS = (8, 16, 32, 64, 128, 256, 512, 1024, 2048)
SHORTEST_SPECTRAL = 64  # shorter windows cannot tell a tone from its neighbours
# Neighbourhoods per window. The weights of `Referee` span about three, so these judge 3/8 and 3/16 of a window.
SMOOTH_DIVISIONS, SPECTRAL_DIVISIONS = 8, 16
# Dropped modes and smoothed-over detail add error that no fit's own variance shows. Set so that ±1.96 std holds 95%.
BIAS_ALLOWANCE = 1.1
UNSEEN_SHARE = 0.005  # of the noise variance: drift and rounding that are too slow for the noise model to see


class Round(NamedTuple):
    name: str
    n: int
    neighbourhood: int
    terms: Terms


ROUNDS = (
    *(
        Round(f"{kind} {n}", n, n // divisions, terms)
        for n in LENGTHS
        for kind, divisions, terms in (("spectral", SPECTRAL_DIVISIONS, SPECTRAL), ("smooth", SMOOTH_DIVISIONS, SMOOTH))
        if terms is SMOOTH or n >= SHORTEST_SPECTRAL
    ),
    Round("wiener", LENGTHS[-1], LENGTHS[-1] // SPECTRAL_DIVISIONS, WIENER),
)


class Plan(NamedTuple):
    """Where each round is to be decided; where edges are to be sought; and what the fits read."""

    rounds: list[Span]
    edges: list[Span]
    fitted: Span
    noise: Span
    samples: Span


def plan(need: Span, memory: Memory) -> Plan:
    rounds: list[Span] = []
    smooth = spectral = noise = need
    for name, n, neighbourhood, terms in reversed(ROUNDS):
        rounds.insert(0, memory.missing(name, need.aligned(max(neighbourhood, LANES))))
        need = rounds[0].widened(contest.reach(neighbourhood))
        noise |= need.widened(3 * n // 4)
        if terms is SMOOTH:
            smooth |= need.widened(n)
        else:
            behind, ahead = neighbour_reach(n)
            spectral |= need.widened(n + behind + n // 2, n + ahead)
    searches, edge_noise, edge_samples = edges.plan(smooth, memory)
    fitted = (smooth | spectral).aligned(SLOT)
    return Plan(rounds, searches, fitted, noise | edge_noise, fitted | edge_samples)


def smooth_adaptive(
    y: Doubles, layout: Layout, noise: Noise, with_variance: bool, planned: Plan, memory: Memory
) -> Smoothed:
    work, unit, relative = in_noise_units(
        y, layout.wanting(planned.fitted), noise, layout.wanting(planned.noise), memory
    )
    absolute = Noise(relative.variance * unit**2, noise.spectrum, noise.plausible)
    found = edges.find_edges(y, layout, absolute, planned.edges, memory)
    sharpened, pieces = work, layout
    if len(found.cuts):
        sharpened, pieces = working("sharpened", layout.size, work.dtype), layout.cut_at(found.cuts)
        fitted = layout.wanting(planned.fitted)
        fitted.wanted(sharpened)[:] = fitted.wanted(work)
        _subtract_at(sharpened, found.samples, found.detail / unit[found.samples // layout.length, 0])

    judged = [
        span.widened(contest.reach(each.neighbourhood)) for span, each in zip(planned.rounds, ROUNDS, strict=True)
    ]
    best = raw_estimate(layout.wanting(judged[0]), with_variance)
    referee, longest = Referee.of(relative), int((layout.end - layout.begin).max(initial=0))
    wiener = []
    for (name, n, neighbourhood, terms), span, seen in zip(ROUNDS, planned.rounds, judged, strict=True):
        shortest = n if terms is not SMOOTH else n // 2 + 1 if n > LENGTHS[0] else 1
        if longest >= shortest:
            if terms is SMOOTH:
                challenger = smooth_fit(sharpened, pieces.wanting(seen), relative, n, shortest, with_variance)
            elif terms is SPECTRAL:
                layouts = [layout.wanting(each) for each in (seen, judged[-1])[: 1 + (n == LENGTHS[-1])]]
                challenger, *wiener = spectral_fits(work, layouts, relative, n, with_variance)
            else:
                (challenger,) = wiener
            referee.judge(best, challenger, layout.wanting(span), neighbourhood, terms)
        fields = [field.reshape(layout.rows, -1) for field in best[: 2 + with_variance]]
        memory.join(name, layout.origin, (1,) * len(fields), *fields)

    values, variance = working("values", layout.size), working("variance", layout.size * with_variance)
    choices = np.empty((layout.size // DIAGNOSTIC_STEP, 3))
    _finish(y, layout, noise, unit, best, values, variance, choices)
    if with_variance:
        _subtract_at(variance, found.samples, -found.variance)
    return Smoothed(values, variance if with_variance else None, choices)


@compiled_in_place
def _subtract_at(series: Floats, samples: Indices, amounts: Doubles) -> None:
    for k in range(len(samples)):
        series[samples[k]] -= amounts[k]


@compiled_in_place
def _finish(
    y: Doubles, layout: Layout, noise: Noise, unit: Doubles, best: Estimate, values: Doubles, variance: Doubles,
    choices: Doubles,
) -> None:  # fmt: skip
    segment = 0
    for row in range(layout.rows):
        for slot in range(layout.first // SLOT, layout.last // SLOT):
            start = np.uintp(row * layout.length + slot * SLOT)
            gain = unit[row, 0] if noise.variance[row, slot] > 0 else 0.0
            for i in range(start, start + np.uintp(SLOT)):
                values[i] = y[i] + best.change[i] * gain
            for i in range(start, start + np.uintp(SLOT if len(variance) else 0)):
                share = best.variance[i] * (1 + (BIAS_ALLOWANCE - 1) * (1 - min(best.dof[i], 1.0))) + UNSEEN_SHARE
                variance[i] = share * noise.plausible[row, slot]
        for at in range(row * layout.length + layout.first, row * layout.length + layout.last, DIAGNOSTIC_STEP):
            while segment < len(layout.end) and layout.end[segment] <= at:
                segment += 1
            # The blend has no single λ or width, so it is described by the full network that keeps as much noise.
            spectrum, left, dof = (
                noise.spectrum[divmod(cell_of(noise, at), noise.spectrum.shape[1])],
                best.dof[at] * 1.0,
                0.0,
            )
            for band in range(BANDS):
                dof, left = dof + min(left * BANDS / spectrum[band], 1.0) / BANDS, left - spectrum[band] / BANDS
                if left <= 0:
                    break
            dof = dof if segment < len(layout.end) and layout.begin[segment] <= at else np.nan
            # With units 1/dof wide, half the power passes at π·dof radians per sample when λ is their spectrum there.
            own, width = choices[at // DIAGNOSTIC_STEP], -math.log(dof)
            own[0], own[1], own[2] = dof, width + (math.log(2 * math.pi) - math.pi**2) / 2, width
