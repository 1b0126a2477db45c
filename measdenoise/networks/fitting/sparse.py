"""Sparse networks: delete, add and re-weight units while that raises the evidence."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.linalg.blas import dger
from scipy.linalg.lapack import dpstrf

from measdenoise.data.arraytypes import Floats, Indices
from measdenoise.networks.fitting.sparse_posterior import LEAST_SHARE, SparsePosterior, SparseProblem
from measdenoise.networks.fitting.spectrum import ROUNDING_ENERGY
from measdenoise.networks.hidden_layer import HiddenUnits
from measdenoise.networks.network import Fit, Network, Posterior
from measdenoise.networks.options import AlphaUpdate
from measdenoise.networks.samples import Samples, weighted_design

# Steps that lower the deviance by less are not taken. With many units there is always some tiny gain to chase.
LEAST_GAIN, LEAST_GAIN_PER_UNIT = 0.01, 0.0005
DESIGN_VALUES = 10_000_000  # a design matrix with no more numbers than this is held whole
SHORTLIST = 192  # the number of candidates that one round may add from
STARTING_POOL = 500  # the number of candidates that the pruned start begins with
PRUNING_STEPS = 30
LEAST_GAMMA = 1e-3  # pruning drops a unit whose weight the data determine less than this
MOST_ROUNDS = 60
MOST_STEPS = 5000


def fit_sparse(samples: Samples, candidates: HiddenUnits, rule: AlphaUpdate, known_variance: Floats | None) -> Fit:
    """Each output picks its own units from the `candidates`; the network holds all that any output uses."""
    bias, design, targets = weighted_design(samples, candidates, DESIGN_VALUES)
    total = samples.weights.sum()
    mean_activations = bias[:, 0] @ design / total
    design = dger(-1.0, bias[:, 0], mean_activations, a=design, overwrite_a=True)
    targets = targets - bias * samples.mean
    norms = np.einsum("ij,ij->j", design, design)
    energies = (targets**2).sum(0) + samples.scatter.sum(0) + ROUNDING_ENERGY * samples.count
    states, histories = [], []
    for output, projections in enumerate(targets.T @ design):
        known = None if known_variance is None else known_variance[output]
        state, history = grow(
            design, SparseProblem(norms, projections, energies[output], samples.count - 1, known), rule
        )
        states.append(state)
        histories.append(history)

    used = np.unique(np.concatenate([state.active for state in states]))
    owners = np.repeat(np.arange(len(states)), [len(state.active) for state in states])
    variance = np.array([state.noise_variance for state in states])
    weights, alpha = np.zeros((len(used), len(states))), np.full((len(used), len(states)), np.inf)
    directions = np.zeros((len(used), len(owners)))
    for output, state in enumerate(states):
        places = np.searchsorted(used, state.active)
        weights[places, output] = state.mean
        alpha[places, output] = state.penalties / state.noise_variance
        directions[np.ix_(places, owners == output)] = state.root.T
    means = mean_activations[used]
    posterior = Posterior(
        mean_activations=means,
        directions=directions,
        variances=np.diag(variance)[owners],
        floor=variance / total,
        anchor=0 * means,
        amplitude=0 * variance,
    )
    network = Network(candidates.at(candidates.centres[used]), weights, samples.mean - means @ weights, posterior)
    steps = max(map(len, histories))
    curve = np.stack([np.pad(history, (0, steps - len(history)), "edge") for history in histories], axis=1)
    dof = np.array([1 + state.gamma.sum() for state in states])
    return Fit(network, np.full(len(states), np.nan), variance, dof, np.arange(float(steps)), curve, alpha)


def grow(design: Floats, problem: SparseProblem, rule: AlphaUpdate) -> tuple[SparsePosterior, list[float]]:
    """Choose the units of one output. Returns the final posterior, and the deviance after each step.

    Weighing every candidate takes a pass over the whole design. So each round does that once, and then climbs among a
    shortlist of those that would help. It ends when none would.
    """
    state = SparsePosterior(problem, np.empty(0, np.intp), np.empty(0), np.empty((0, design.shape[1])))
    state = min(state, pruned_start(design, problem) or state, key=lambda start: start.deviance)
    history = [state.deviance]
    for _ in range(MOST_ROUNDS):
        listed = np.r_[state.active, _shortlist(state)]
        if not len(listed):
            break
        columns = design[:, listed]
        gram, places = columns.T @ columns, np.arange(len(state.active))
        among = replace(problem, norms=problem.norms[listed], projections=problem.projections[listed])
        steps = len(history)
        top = climb(SparsePosterior(among, places, state.penalties, gram[places]), gram, rule, history)
        if len(history) == steps:
            break
        stayed = top.active < len(state.active)
        cross = np.empty((len(top.active), design.shape[1]))
        cross[stayed] = state.cross[top.active[stayed]]
        cross[~stayed] = columns[:, top.active[~stayed]].T @ design
        try:
            state = SparsePosterior(problem, listed[top.active], top.penalties, cross)
        except np.linalg.LinAlgError:  # noise-free data has taken the fit to the rounding level
            break
    return state, history


def pruned_start(design: Floats, problem: SparseProblem) -> SparsePosterior | None:
    """Begin with many units under one α, and let the fixed-point update thin them out.

    Wide units often help only in groups, which adding one at a time never finds.
    """
    columns = design[:, :STARTING_POOL]
    gram = columns.T @ columns
    least = LEAST_SHARE * gram.trace()
    _, pivots, rank, _ = dpstrf(gram, tol=least, lower=True)
    active = pivots[:rank].astype(np.intp) - 1
    among = replace(problem, norms=problem.norms[:STARTING_POOL], projections=problem.projections[:STARTING_POOL])
    try:
        evenly = (
            SparsePosterior(among, active, np.full(rank, least * 10.0**power), gram[active])
            for power in range(0, 14, 2)
        )
        state = min(evenly, key=lambda state: state.deviance)
        for _ in range(PRUNING_STEPS):
            kept = state.gamma > LEAST_GAMMA
            state = SparsePosterior(among, state.active[kept], state.updated("fixed_point")[kept], state.cross[kept])
        return SparsePosterior(problem, state.active, state.penalties, columns[:, state.active].T @ design)
    except np.linalg.LinAlgError:
        return None


def _least_gain(state: SparsePosterior) -> float:
    return max(LEAST_GAIN, LEAST_GAIN_PER_UNIT * len(state.active))


def _shortlist(state: SparsePosterior) -> Indices:
    """Pick a round's candidates. The best tend to be neighbours, so half the places go to an even sample of others."""
    gains = state.additions()[1]
    useful = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > _least_gain(state))]
    best, others = np.split(useful, [SHORTLIST // 2])
    return np.concatenate([best, others[:: max(1, math.ceil(len(others) / (SHORTLIST // 2)))]])


def climb(state: SparsePosterior, gram: Floats, rule: AlphaUpdate, history: list[float]) -> SparsePosterior:
    """Take steps until none helps. Each new deviance is appended to `history`."""
    with suppress(np.linalg.LinAlgError):  # noise-free data has taken the fit to the rounding level
        for _ in range(MOST_STEPS):
            following = next((step for step in _steps(state, gram, rule) if step.deviance < state.deviance), None)
            if following is None:
                break
            state = following
            history.append(state.deviance)
    return state


def _steps(state: SparsePosterior, gram: Floats, rule: AlphaUpdate) -> Iterator[SparsePosterior]:
    """Yield the posteriors that could come next, the preferred first, since rounding error can spoil one.

    Delete the unit whose removal helps most. If none does, add one or revise the αs, whichever helps more.
    """

    def revised(penalties: Floats) -> SparsePosterior:
        kept = np.isfinite(penalties)
        return SparsePosterior(state.problem, state.active[kept], penalties[kept], state.cross[kept])

    def only(unit: np.intp, penalty: Floats | float) -> SparsePosterior:
        return revised(np.where(np.arange(len(state.active)) == unit, penalty, state.penalties))

    best, revision_gains, deletion_gains = state.revisions()
    if deletion_gains.max(initial=0) > 0:
        yield only(deletion_gains.argmax(), np.inf)
    proposed, addition_gains = state.additions()
    newcomer, revision_gain = int(addition_gains.argmax()), revision_gains.sum()
    if addition_gains[newcomer] > max(revision_gain, _least_gain(state)):
        yield state.added(newcomer, proposed[newcomer], gram[newcomer])
    if revision_gain <= _least_gain(state):
        return
    if rule != "coordinate":
        yield revised(state.updated(rule))
        return
    # Each α's optimum holds the others still, but moving all at once usually gains more than moving the best one.
    together = revised(best)
    if state.deviance - together.deviance > revision_gains.max():
        yield together
    yield only(revision_gains.argmax(), best)
