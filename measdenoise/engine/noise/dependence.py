"""Noise that follows the signal's value, as shot noise and gain noise do.

A *law* is a parabola through roughness against value, in a cell's context. With u = (value − centre) / width, roughness
over its mean is 1 + linear·u + quadratic·(u² − skew·u − 1). `swing` is that of the roughness which it explains.
"""

from __future__ import annotations

import math

import numpy as np

from measdenoise.arraytypes import Doubles, Record
from measdenoise.engine.compiled import inner
from measdenoise.engine.soft import TINY, ramp

# The F statistic of the regression. Chance reaches 10 once in 20,000 tries; sharp peaks on white noise reach it too.
DOUBTFUL, CERTAIN = 15.0, 30.0
LARGEST_CHANGE = 30.0  # in standard deviation, either way

LAW = np.dtype([(name, float) for name in ("centre", "width", "skew", "linear", "quadratic", "swing", "belief")])


@inner
def fit_law(values: Doubles, roughness: Doubles, law: Record) -> None:
    """From the slots in which neither is NaN."""
    count = centre = typical = width = 0.0
    for i in range(len(values)):
        known = not math.isnan(values[i] + roughness[i])
        count, centre, typical = (
            count + known,
            centre + (values[i] if known else 0),
            typical + (roughness[i] if known else 0),
        )
    count = max(count, 1.0)
    centre, typical = centre / count, typical / count + TINY
    for i in range(len(values)):
        width += 0 if math.isnan(values[i] + roughness[i]) else (values[i] - centre) * (values[i] - centre)
    width = math.sqrt(width / count) + TINY
    u3 = u4 = ur = u2r = r2 = 0.0
    for i in range(len(values)):
        known = not math.isnan(values[i] + roughness[i])
        u, e = (values[i] - centre) / width if known else 0.0, roughness[i] / typical - 1 if known else 0.0
        u3, u4, ur, u2r, r2 = u3 + u * u * u, u4 + u * u * u * u, ur + u * e, u2r + u * u * e, r2 + e * e
    skew, linear = u3 / count, ur / count
    bend = max(u4 / count - skew * skew - 1, 0.0) + 0.01  # a signal with two levels has no curvature to give
    quadratic = (u2r / count - skew * linear) / bend
    explained = linear * linear + quadratic * quadratic * bend
    law["centre"], law["width"], law["skew"], law["linear"], law["quadratic"] = centre, width, skew, linear, quadratic
    law["swing"] = typical * math.sqrt(explained)
    law["belief"] = ramp(explained / (max(r2 / count - explained, 0.0) + 1e-9) * (count - 3) / 2, DOUBTFUL, CERTAIN)


@inner
def variance_factor(law: Record, value: float, usual: float) -> float:
    """The level in time is a running median, so it already holds the noise at the `usual` value, its running median."""
    if math.isnan(value + usual):
        return 1.0
    change = _predicted(law, value) / _predicted(law, usual)
    return math.pow(min(max(change, 1 / LARGEST_CHANGE), LARGEST_CHANGE), 2 * law["belief"])


@inner
def _predicted(law: Record, value: float) -> float:
    u = min(max(value - law["centre"], -1e3 * law["width"]), 1e3 * law["width"]) / law["width"]
    return max(1 + law["linear"] * u + law["quadratic"] * (u * (u - law["skew"]) - 1), 1 / LARGEST_CHANGE)
