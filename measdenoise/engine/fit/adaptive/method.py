"""The order of the contest: from the raw samples, through ever longer windows."""

from __future__ import annotations

from typing import NamedTuple

from measdenoise.data.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.blocks.blend import Smoothed
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.blocks.memory import Memory, Span
from measdenoise.engine.fit.adaptive import contest, edges
from measdenoise.engine.fit.adaptive.contest import SMOOTH, SPECTRAL, WIENER, Referee, Terms
from measdenoise.engine.fit.adaptive.estimate import raw_estimate
from measdenoise.engine.fit.adaptive.noise_units import in_noise_units
from measdenoise.engine.fit.adaptive.outcome import outcome
from measdenoise.engine.fit.adaptive.smooth_fits import smooth_fit
from measdenoise.engine.fit.adaptive.spectral_fits import neighbour_reach, spectral_fits
from measdenoise.engine.noise.model import Noise
from measdenoise.engine.simd.compiled import compiled_in_place
from measdenoise.engine.simd.lanes import LANES
from measdenoise.engine.simd.workspace import working

LENGTHS = (8, 16, 32, 64, 128, 256, 512, 1024, 2048)
SHORTEST_SPECTRAL = 64  # shorter windows cannot tell a tone from its neighbours
# Neighbourhoods per window. The weights of `Referee` span about three, so these judge 3/8 and 3/16 of a window.
SMOOTH_DIVISIONS, SPECTRAL_DIVISIONS = 8, 16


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
    """Where each round is decided, and its fits `judged` for that; where edges are sought; and what the fits read."""

    rounds: list[Span]
    judged: list[Span]
    edges: list[Span]
    fitted: Span
    noise: Span
    samples: Span


def plan(need: Span, memory: Memory) -> Plan:
    rounds: list[Span] = []
    judged: list[Span] = []
    smooth = spectral = noise = need
    for name, n, neighbourhood, terms in reversed(ROUNDS):
        rounds.insert(0, memory.missing(name, need.aligned(max(neighbourhood, LANES))))
        need = rounds[0].widened(contest.reach(neighbourhood))
        judged.insert(0, need)
        noise |= need.widened(3 * n // 4)
        if terms is SMOOTH:
            smooth |= need.widened(n)
        else:
            behind, ahead = neighbour_reach(n)
            spectral |= need.widened(n + behind + n // 2, n + ahead)
    searches, edge_noise, edge_samples = edges.plan(smooth, memory)
    fitted = (smooth | spectral).aligned(SLOT)
    return Plan(rounds, judged, searches, fitted, noise | edge_noise, fitted | edge_samples)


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

    best = raw_estimate(layout.wanting(planned.judged[0]), with_variance)
    referee, longest = Referee.of(relative), int((layout.end - layout.begin).max(initial=0))
    wiener = []
    for (name, n, neighbourhood, terms), span, seen in zip(ROUNDS, planned.rounds, planned.judged, strict=True):
        shortest = n if terms is not SMOOTH else n // 2 + 1 if n > LENGTHS[0] else 1
        if longest >= shortest:
            if terms is SMOOTH:
                challenger = smooth_fit(sharpened, pieces.wanting(seen), relative, n, shortest, with_variance)
            elif terms is SPECTRAL:
                layouts = [layout.wanting(each) for each in (seen, planned.judged[-1])[: 1 + (n == LENGTHS[-1])]]
                challenger, *wiener = spectral_fits(work, layouts, relative, n, with_variance)
            else:
                (challenger,) = wiener
            referee.judge(best, challenger, layout.wanting(span), neighbourhood, terms)
        fields = [field.reshape(layout.rows, -1) for field in best[: 2 + with_variance]]
        memory.join(name, layout.origin, (1,) * len(fields), *fields)

    smoothed = outcome(y, layout, noise, unit, best)
    if smoothed.variance is not None:
        _subtract_at(smoothed.variance, found.samples, -found.variance)
    return smoothed


@compiled_in_place
def _subtract_at(series: Floats, samples: Indices, amounts: Doubles) -> None:
    for k in range(len(samples)):
        series[samples[k]] -= amounts[k]
