"""Run the choice of `measdenoise.engine.gcv.choice` in every window, and blend the fits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.blend import Blend, Smoothed
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.gcv import choice
from measdenoise.engine.gcv.candidates import Candidates, Tables, candidates
from measdenoise.engine.gcv.choice import Scratch, fit, score, weigh
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import Noise
from measdenoise.engine.soft import TINY
from measdenoise.engine.windows import Windows, tapers, tile_all
from measdenoise.rbf.criteria import leave_one_out
from measdenoise.result import DIAGNOSTIC_STEP
from measdenoise.settings import Settings

DEFAULT_WINDOW = 256
OVERLAP = 4 / 3  # neighbours share a quarter of a window; more costs time and gains little
ALWAYS_TRIED = 3  # networks; the widest have few modes
# Above this energy, in noise variances, single precision would change a value by a thousandth of the noise.
SINGLE_PRECISION_ENERGY = 5e4


class Placed(NamedTuple):
    """Windows, with each one's mean, its noise level, its noise model's cell, and the noise variance that is plausible."""

    starts: Indices
    kinds: Indices
    means: Doubles
    units: Doubles
    cells: Indices
    plausible: Doubles


def reach(settings: Settings) -> int:
    return settings.window or DEFAULT_WINDOW


def smooth_gcv(y: Doubles, layout: Layout, noise: Noise, settings: Settings) -> Smoothed:
    blend = Blend(layout.size)
    variance = np.zeros(layout.size if settings.std else 0)
    choices = np.zeros((layout.size // DIAGNOSTIC_STEP, 4))
    for windows in tile_all(layout, reach(settings), OVERLAP, batch=4 * layout.size):
        placed, energies = place(y, windows, noise)
        single = energies < SINGLE_PRECISION_ENERGY
        for rows, dtype in ((single, np.float32), (~single, np.float64)):
            if rows.any():
                among, part = candidates(windows.n, settings, dtype), Placed(*(each[rows] for each in placed))
                criterion, given = criterion_for(y, part, among, settings)
                unspent, probes = noise.seen_through(among.unspent), noise.seen_through(among.probes)
                mode_noise = noise.seen_through(among.response if settings.std else among.response[:, :0])
                _fit_all(
                    y, part, Scratch.of(among), among.tables, among.descriptions, criterion, given,
                    unspent, probes, mode_noise, tapers(windows.n, y.dtype, 1 - 1 / OVERLAP), blend.change, blend.weight, variance, choices,
                )  # fmt: skip
    values = blend.added_to(y)
    said = np.where(choices[:, 0] > 0, choices[:, 0], np.nan)
    return Smoothed(values, variance / (blend.weight + TINY) if settings.std else None, choices.T[1:] / said)


def place(y: Doubles, windows: Windows, noise: Noise) -> tuple[Placed, Doubles]:
    """Also returns each window's energy about its mean, in noise variances."""
    means, energies = _moments(y, windows.starts, windows.n)
    variance, middles = noise.over(windows.starts, windows.n), windows.starts + windows.n // 2
    # Noise-free samples still need a unit; one this small lets them through unchanged.
    variance = np.maximum(variance, np.where(variance > 0, 1e-100, 1e-26) * energies + TINY)
    placed = Placed(
        windows.starts, windows.kinds, means, np.sqrt(variance), noise.cell_of(middles), noise.plausible_at(middles)
    )
    return placed, energies / variance


def criterion_for(y: Doubles, placed: Placed, among: Candidates, settings: Settings) -> tuple[int, Doubles]:
    """The criterion's code, and for leave-one-out its scores (windows × candidates)."""
    # Only unbiased risk listens to the assumed noise level, which is how `smoothing` acts.
    if settings.criterion == "risk" or settings.smoothing != 1:
        return choice.RISK, np.empty((0, 0))
    if settings.criterion == "gcv":
        return choice.GCV, np.empty((0, 0))
    frames = Windows(among.n, placed.starts, placed.kinds).cut(y)
    frames = (frames - placed.means[:, None]) / placed.units[:, None]
    scores = []
    for modes, lams in zip((net.modes for net in among.networks), among.lams, strict=True):
        z = frames @ modes.vectors
        rest = np.zeros_like(frames) if modes.complete else frames - z @ modes.vectors.T
        scores.append(leave_one_out(z, rest, modes.vectors, np.maximum(modes.removed(lams), 1e-15)))
    return choice.GIVEN, np.hstack(scores)


@compiled_in_place
def load(s: Scratch, y: Doubles, placed: Placed, k: int, given: Doubles) -> None:
    """Put window `k` into the scratch space."""
    samples, mean, inverse = y[placed.starts[k] :], placed.means[k], 1 / placed.units[k]
    for i in range(len(s.frame)):
        s.frame[i] = (samples[i] - mean) * inverse
    for i in range(given.shape[1]):
        s.own[i] = given[k, i]


@compiled_in_place
def _fit_all(
    y: Doubles, placed: Placed, s: Scratch, tables: Tables, descriptions: Floats, criterion: int, given: Doubles,
    unspent: Floats, probes: Floats, mode_noise: Floats, shapes: Doubles,
    change: Doubles, weight: Doubles, variance: Doubles, choices: Doubles,
) -> None:  # fmt: skip
    n = len(s.frame)
    for k in range(len(placed.starts)):
        start, cell, shape, unit = placed.starts[k], placed.cells[k], shapes[placed.kinds[k]], placed.units[k]
        load(s, y, placed, k, given)
        networks = score(s, tables, unspent[cell], probes[cell], criterion, ALWAYS_TRIED)
        tried = networks * tables.missed.shape[1]
        weigh(s, tried, criterion)
        fit(s, tables, networks, mode_noise[cell])

        changes, weights, variances = change[start:], weight[start:], variance[start:]
        for i in range(n):
            changes[i] += shape[i] * s.change[i] * unit
            weights[i] += shape[i]
        for i in range(n if len(variance) else 0):
            variances[i] += shape[i] * s.variance[min(i, n - 1 - i)] * placed.plausible[k]
        dof = log_lam = log_width = 0.0
        for i in range(tried):
            if s.weights[i]:
                dof += s.weights[i] * descriptions[i, 0]
                log_lam += s.weights[i] * descriptions[i, 1]
                log_width += s.weights[i] * descriptions[i, 2]
        for offset in range(-start % DIAGNOSTIC_STEP, n, DIAGNOSTIC_STEP):
            for field, value in enumerate((1.0, dof, log_lam, log_width)):
                choices[(start + offset) // DIAGNOSTIC_STEP, field] += shape[offset] * value


@compiled
def _moments(y: Doubles, starts: Indices, n: int) -> Doubles:
    """Each window's mean, and its energy about the mean."""
    moments = np.empty((2, len(starts)))
    for k in range(len(starts)):
        samples, total, energy = y[starts[k] :], 0.0, 0.0
        middle = samples[n // 2]
        for i in range(n):
            deviation = samples[i] - middle
            total, energy = total + deviation, energy + deviation * deviation
        moments[0, k], moments[1, k] = middle + total / n, max(energy - total * total / n, 0.0)
    return moments
