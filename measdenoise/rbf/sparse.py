"""Sparse networks: delete, add and re-weight units while that raises the evidence."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from measdenoise.arraytypes import Floats, Indices
from measdenoise.rbf.network import Fit, Network, Posterior
from measdenoise.rbf.relevance import AlphaUpdate, Problem, State
from measdenoise.rbf.samples import Samples, weighted_design
from measdenoise.rbf.spectrum import ROUNDING_ENERGY
from measdenoise.rbf.units import Units, row_blocks

LEAST_GAIN = 0.01  # in deviance: a Bayes factor of 1.005
SHORTLIST = 192
MOST_ROUNDS = 30
MOST_STEPS = 5000


def fit_sparse(samples: Samples, candidates: Units, rule: AlphaUpdate, known_variance: Floats | None) -> Fit:
    """Each output picks its own units from the `candidates`; the network holds all that any output uses."""
    bias, design, targets = weighted_design(samples, candidates)
    total = samples.weights.sum()
    mean_activations = bias[:, 0] @ design / total
    for rows in row_blocks(len(design), len(candidates), 2**16):
        design[rows] -= bias[rows] * mean_activations
    targets = targets - bias * samples.mean
    norms = np.einsum("ij,ij->j", design, design)
    energies = (targets**2).sum(0) + samples.scatter.sum(0) + ROUNDING_ENERGY * samples.count
    states, histories = [], []
    for output, projections in enumerate(targets.T @ design):
        known = None if known_variance is None else known_variance[output]
        state, history = grow(design, Problem(norms, projections, energies[output], samples.count - 1, known), rule)
        states.append(state)
        histories.append(history)

    used = np.unique(np.concatenate([state.active for state in states]))
    owners = np.repeat(np.arange(len(states)), [len(state.active) for state in states])
    variance = np.array([state.noise_variance for state in states])
    weights, alpha = np.zeros((len(used), len(states))), np.full((len(used), len(states)), np.inf)
    directions = np.zeros((len(used), len(owners)))
    for output, state in enumerate(states):
        places = np.searchsorted(used, state.active)
        weights[places, output], alpha[places, output] = state.mean, state.penalties / state.noise_variance
        directions[np.ix_(places, owners == output)] = state.root.T
    means = mean_activations[used]
    posterior = Posterior(means, directions, np.diag(variance)[owners], variance / total, 0 * means, 0 * variance)
    network = Network(candidates.at(candidates.centres[used]), weights, samples.mean - means @ weights, posterior)
    steps = max(map(len, histories))
    curve = np.stack([np.pad(history, (0, steps - len(history)), "edge") for history in histories], axis=1)
    dof = np.array([1 + state.gamma.sum() for state in states])
    score = curve[-1].sum()
    return Fit(network, np.full(len(states), np.nan), variance, dof, score, np.arange(float(steps)), curve, alpha)


def grow(design: Floats, problem: Problem, rule: AlphaUpdate) -> tuple[State, list[float]]:
    """The final posterior, and the deviance after each step.

    Weighing every candidate takes a pass over the whole design. So each round does that once, and then climbs among a
    shortlist of those that would help. It ends when none would.
    """
    state = State(problem, np.empty(0, np.intp), np.empty(0), np.empty((0, design.shape[1])))
    history = [state.deviance]
    for _ in range(MOST_ROUNDS):
        listed = np.r_[state.active, _shortlist(state.additions()[1])]
        if len(listed) == len(state.active):
            break
        columns = design[:, listed]
        gram, places = columns.T @ columns, np.arange(len(state.active))
        among = replace(problem, norms=problem.norms[listed], projections=problem.projections[listed])
        top = climb(State(among, places, state.penalties, gram[places]), gram, rule, history)
        if top.deviance > state.deviance - LEAST_GAIN:
            break
        stayed = top.active < len(state.active)
        cross = np.empty((len(top.active), design.shape[1]))
        cross[stayed] = state.cross[top.active[stayed]]
        cross[~stayed] = columns[:, top.active[~stayed]].T @ design
        try:
            state = State(problem, listed[top.active], top.penalties, cross)
        except np.linalg.LinAlgError:  # noise-free data has taken the fit to the rounding level
            break
    return state, history


def _shortlist(gains: Floats) -> Indices:
    """The best candidates tend to be neighbours, so half the places go to an even sample of the other useful ones."""
    useful = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > LEAST_GAIN)]
    best, others = np.split(useful, [SHORTLIST // 2])
    return np.concatenate([best, others[:: max(1, -(-len(others) // (SHORTLIST // 2)))]])


def climb(state: State, gram: Floats, rule: AlphaUpdate, history: list[float]) -> State:
    """Take steps until none helps. Each new deviance is appended to `history`."""
    for _ in range(MOST_STEPS):
        step = _next_step(state, rule)
        if step is None:
            break
        try:
            following = State(state.problem, *step, gram[step[0]])
        except np.linalg.LinAlgError:
            break
        if following.deviance >= state.deviance:  # the promised gain was rounding error
            break
        state = following
        history.append(state.deviance)
    return state


def _next_step(state: State, rule: AlphaUpdate) -> tuple[Indices, Floats] | None:
    """Delete the unit whose removal helps most; if none does, add one or revise the αs, whichever helps more."""
    active, penalties = state.active, state.penalties
    best, revision_gains, deletion_gains = state.revisions()
    if deletion_gains.max(initial=0) > 0:
        kept = np.arange(len(active)) != deletion_gains.argmax()
        return active[kept], penalties[kept]
    proposed, addition_gains = state.additions()
    newcomer, revision_gain = addition_gains.argmax(), revision_gains.max(initial=0)
    if max(addition_gains[newcomer], revision_gain) <= LEAST_GAIN:
        return None
    if addition_gains[newcomer] > revision_gain:
        return np.append(active, newcomer), np.append(penalties, proposed[newcomer])
    if rule == "coordinate":
        return active, np.where(np.arange(len(active)) == revision_gains.argmax(), best, penalties)
    return active, state.updated(rule)
