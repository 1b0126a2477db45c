"""Noise that follows the signal's value, as shot noise and gain noise do. Its variance is a parabola in the value."""

from __future__ import annotations

import numpy as np

from measdenoise.data.arraytypes import Doubles, Mask
from measdenoise.engine.blocks.layout import SLOT
from measdenoise.engine.blocks.soft import TINY, ramp
from measdenoise.engine.clean.roughness import SLOW_MEDIAN, Slots
from measdenoise.engine.noise.model import band_response
from measdenoise.engine.noise.profiles import Profiles
from measdenoise.engine.simd.ranks import row_quantile, running_median

PART = 8  # samples whose mean stands for the signal's value
SUSPECT, CERTAIN = 10.0, 20.0  # F statistics; chance reaches the first once in 20,000 tries
FEW_SLOTS, WIDE_RANGE = 16, 4.0  # so few can prove nothing by that test, and need only differ so much in roughness
ROUNDS, PLAIN_ROUNDS = 7, 3  # the first fits lie too low, so they leave no slot out
USUAL, OUTLYING = 3.0, 6.0  # a slot's squared roughness over the law's
TIGHT, LOOSE = 0.55, 0.75  # the median distance of that ratio's log from 0, where the law is loud; chance gives 0.38
ALIKE, SHARP_SIGNAL = 2.0, 4.0  # the ratio of what second and sixth differences say there
MINOR, MAJOR = 0.4, 0.7  # the noise there, over the change of value that brings it
LIKE_THE_FLOOR, ABOVE_THE_FLOOR = 3.0, 6.0  # the law's least variance over that of the quiet parts
LEAST_BEND = 0.01  # of a square's variance that a straight line does not explain
LEAST_FACTOR = 0.25  # on the law's variance at its centre

_RESPONSES = band_response(np.array([[0, 0, 1.0, -2, 1, 0, 0], [1, -6, 15, -20, 15, -6, 1]]).T)


def has_law(profiles: Profiles) -> Mask:
    return np.asarray(profiles["law"][:, 3:].any(1))


def variances(y: Doubles, profiles: Profiles) -> Doubles:
    """The variance in each slot. Its quietest part leads, so that no sample is taken for noisier than it is."""
    found = np.repeat(profiles["level"][:, None] ** 2, y.shape[1] // SLOT, 1)
    if len(rows := np.flatnonzero(has_law(profiles))):
        law, span = profiles["law"][rows].T[..., None], profiles["span"][rows].T[..., None]
        centre, width, coefficients = law[0], law[1], law[2:]
        values = np.clip(y[rows].reshape(len(rows), -1, PART).mean(2), *span)
        parts = _parabola((values - centre) / width, coefficients)
        found[rows] /= (1 / parts).reshape(len(rows), -1, SLOT // PART).mean(2)
    return found


def find_laws(slots: Slots, finer: Doubles, usable: Doubles, profiles: Profiles) -> None:
    """Fill in `law` where there is one, from the slots that are `usable`.

    Curvature also follows sharp peaks, so the law is fitted to the `finer` roughness, and the two must agree.
    """
    known = (usable > 0.5) & (finer > 0) & (slots.roughness > 0)
    values, rough = (np.where(known, each, np.nan) for each in (slots.value, slots.roughness))
    varies = np.fmax.reduce(rough, 1) > WIDE_RANGE * np.fmin.reduce(rough, 1)
    rows = np.flatnonzero((_f_statistic(values, rough) > SUSPECT) | (varies & (known.sum(1) < FEW_SLOTS)))
    if not len(rows):
        return
    level = profiles["level"][rows, None] + TINY**0.25
    gains = profiles["shape"][rows] @ _RESPONSES
    values = values[rows]
    coarse, fine = (
        np.where(known[rows], np.clip(each[rows] / level, 1e-30, 1e30) ** 2 / gains[:, k, None], np.nan)
        for k, each in enumerate((rough, finer))
    )
    centre = row_quantile(np.where(fine <= _among_the_lowest(fine), values, np.nan), 0.5)
    width = row_quantile(np.abs(values - centre), 1) + TINY
    u = (values - centre) / width
    coefficients = _fit(u, fine)
    fitted = _parabola(u, coefficients)

    def where_loud(series: Doubles) -> Doubles:
        return row_quantile(np.where(fitted**2 >= coefficients[0] * row_quantile(fitted, 1), series, np.nan), 0.5)

    belief = np.nan_to_num(
        ramp(_f_statistic(_quick(np.log(fitted)), _quick(np.log(fine)))[:, None], SUSPECT, CERTAIN)
        * ramp(where_loud(np.abs(np.log(fine / fitted))), LOOSE, TIGHT)
        * ramp(where_loud(coarse / fine), SHARP_SIGNAL, ALIKE)
        * ramp(where_loud(np.sqrt(fitted) * level / (np.abs(values - centre) + TINY**0.25)), MAJOR, MINOR)
        * ramp(row_quantile(fitted, 0), ABOVE_THE_FLOOR, LIKE_THE_FLOOR)
    )
    coefficients = belief * np.nan_to_num(coefficients) + (1 - belief) * np.eye(3)[0, :, None, None]
    found = belief[:, 0] > 0
    profiles["law"][rows[found]] = np.hstack([centre, width, *coefficients])[found]


def _quick(series: Doubles) -> Doubles:
    """The series less its slow changes. The level follows those anyway, and any drift would seem to explain them."""
    return series - running_median(series, *SLOW_MEDIAN)


def _among_the_lowest(series: Doubles) -> Doubles:
    """The lowest tenth's greatest value; of ten or fewer, the least."""
    last = np.maximum(np.isfinite(series).sum(1, keepdims=True) - 1, 1)
    return row_quantile(series, last // 10 / last)


def _parabola(u: Doubles, coefficients: Doubles) -> Doubles:
    return np.maximum(coefficients[0] + u * (coefficients[1] + u * coefficients[2]), LEAST_FACTOR * coefficients[0])


def _fit(u: Doubles, variances: Doubles) -> Doubles:
    """Fit the coefficients (3 × rows × 1) to relative errors, without the slots that an edge has made rough."""
    known, least = np.isfinite(variances), np.nan_to_num(_among_the_lowest(variances), nan=1.0)
    u, variances = np.where(known, u, 0), np.where(known, variances, 1)
    powers, fitted = u[..., None] ** np.arange(3), np.maximum(variances, least)
    for turn in range(ROUNDS):
        usual = known * ramp(variances / fitted * (turn >= PLAIN_ROUNDS), OUTLYING, USUAL)
        weighted = powers * (usual / fitted**2)[..., None]
        normal = weighted.swapaxes(1, 2) @ powers
        sizes = np.sqrt(np.diagonal(normal, 0, 1, 2))[..., None] + TINY**0.25
        normal = normal / sizes / sizes.swapaxes(1, 2) + 1e-9 * np.eye(3)
        solved = np.linalg.solve(normal, weighted.swapaxes(1, 2) @ variances[..., None] / sizes) / sizes
        coefficients = solved.swapaxes(0, 1)
        coefficients[0] = np.maximum(coefficients[0], LEAST_FACTOR * least)
        fitted = _parabola(u, coefficients)
    return coefficients


def _f_statistic(x: Doubles, y: Doubles) -> Doubles:
    """The F statistic of each row's regression of y on x and its square, leaving out NaN."""
    known = np.isfinite(x + y)
    count = np.maximum(known.sum(1, keepdims=True), 1)

    def standardised(series: Doubles) -> Doubles:
        series = np.where(known, series - np.where(known, series, 0).sum(1, keepdims=True) / count, 0)
        return series / np.sqrt(np.vecdot(series, series)[:, None] + TINY)

    x, y = standardised(x), standardised(y)
    bend = standardised(x * x)
    bend -= x * np.vecdot(x, bend)[:, None]
    # A signal with two levels has no bend to give.
    explained = np.vecdot(x, y) ** 2 + np.vecdot(bend, y) ** 2 / (np.vecdot(bend, bend) + LEAST_BEND)
    return explained / (np.maximum(1 - explained, 0) + 1e-9) * (count[:, 0] - 3) / 2
