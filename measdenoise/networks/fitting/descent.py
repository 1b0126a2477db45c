"""Raising the evidence by gradient descent on λ, the metric and the centres."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.optimize import minimize

from measdenoise.data.arraytypes import Floats
from measdenoise.networks.fitting.likelihood import full_deviance, reduced_deviance
from measdenoise.networks.hidden_layer import HiddenUnits
from measdenoise.networks.samples import Samples
from measdenoise.rbf.modes import RANK_TOLERANCE

# What a descent may change about the metric: nothing, its scale, the scale of each axis, or every entry.
Freedom = Literal["none", "width", "diagonal", "full"]

LARGEST_LAM = 1e6
# How far one descent may stretch an axis, as logarithms. Far wider units are flat to within rounding.
STRETCH = (-7.0, 3.0)
WIDENING = (-2.0, 2.0)
SHEAR = (-20.0, 20.0)  # how far it may move each entry of a full matrix from the identity
LEAST_GAIN = 0.02  # a descent ends when two steps lower the deviance by less than this


@dataclass(frozen=True)
class Guess:
    """Units with the λ that suits them and the deviance there. In a `full` network the centres are the samples."""

    units: HiddenUnits
    lam: float
    deviance: float
    full: bool


def descend(
    samples: Samples, start: Guess, freedom: Freedom, hold_lam: bool, steps: int, move_centres: bool = False
) -> Guess:
    """Lower the deviance with at most about `steps` evaluations of L-BFGS, and return the best point found.

    The metric M becomes E·M, where `freedom` says what E may be. The variables are log λ, then those of E, and then,
    with `move_centres`, the shifts of the centres as the first metric maps them.
    """
    axes = len(start.units.metric)
    bounds = {"none": [], "width": [WIDENING], "diagonal": [STRETCH] * axes, "full": [SHEAR] * axes**2}[freedom]
    free = len(bounds)
    unmap = np.linalg.pinv(start.units.metric)
    least_lam = RANK_TOLERANCE * samples.weights.sum()
    log_lam = np.log(np.clip(start.lam, least_lam, None if hold_lam else LARGEST_LAM))
    bounds.insert(0, (log_lam, log_lam) if hold_lam else (np.log(least_lam), np.log(LARGEST_LAM)))
    bounds += [(-np.inf, np.inf)] * (len(start.units) * axes * move_centres)
    best = replace(start, deviance=np.inf)
    history: list[float] = []
    # With bounds, L-BFGS begins with a step as long as the gradient; this scale keeps that step short.
    scale = 0.0

    def evaluate(values: Floats) -> tuple[float, Floats]:
        nonlocal best, scale
        shape, shifts = values[1 : 1 + free], values[1 + free :]
        if freedom == "full":
            change = np.eye(axes) + shape.reshape(axes, axes)
        else:
            change = np.eye(axes) * (np.exp(shape) if free else 1)
        units = replace(start.units, metric=change @ start.units.metric)
        if move_centres:
            units = units.at(units.centres + shifts.reshape(-1, axes) @ unmap.T)
        lam = float(np.exp(values[0]))
        try:
            found = (full_deviance if start.full else reduced_deviance)(samples, units, lam)
        except np.linalg.LinAlgError:  # singular to within rounding: end at the best point so far
            raise StopIteration from None
        if found.value < best.deviance:
            best = Guess(units, lam, found.value, start.full)
        by_shape: Floats
        if freedom == "full":
            by_shape = (found.by_metric @ np.linalg.pinv(change).T).ravel()
        elif freedom == "diagonal":
            by_shape = found.by_metric.diagonal()
        else:
            by_shape = np.full(free, found.by_metric.trace())
        by_shifts = (found.by_centres @ change).ravel()[: len(shifts)]
        gradient = np.r_[0 if hold_lam else found.by_log_lam, by_shape, by_shifts]
        scale = scale or max(2 * float(np.abs(gradient).max()), 1)
        return found.value / scale, gradient / scale

    def stop_when_flat(_: Floats) -> None:
        history.append(best.deviance)
        if len(history) > 2 and history[-3] - history[-1] < LEAST_GAIN:
            raise StopIteration

    first = np.r_[log_lam, np.zeros(len(bounds) - 1)]
    settings = {"maxfun": steps, "maxls": 6, "ftol": 0, "gtol": 1e-6, "maxcor": 20}
    with suppress(StopIteration):
        minimize(evaluate, first, jac=True, method="L-BFGS-B", bounds=bounds, callback=stop_when_flat, options=settings)
    return best if np.isfinite(best.deviance) else start
