"""Noise that follows the signal's value, as shot noise and gain noise do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.compiled import compiled
from measdenoise.engine.noise.context import AHEAD, BEHIND, per_slot, running_median
from measdenoise.engine.noise.level import REACH
from measdenoise.engine.noise.model import CELL, SLOT
from measdenoise.engine.soft import TINY, ramp

ORDER = 6  # differences this high see almost nothing of a smooth peak
# The F statistic of the regression. Chance reaches 10 once in 20,000 tries; sharp peaks on white noise reach it too.
DOUBTFUL, CERTAIN = 15, 30
LARGEST_CHANGE = 30  # in standard deviation, either way


@dataclass(frozen=True)
class Dependence:
    """A parabola through roughness against value, in each cell's context (rows × cells).

    With u = (value − centre) / width, roughness over its mean is 1 + linear·u + quadratic·(u² − skew·u − 1).
    """

    centre: Doubles
    width: Doubles
    skew: Doubles
    linear: Doubles
    quadratic: Doubles
    significance: Doubles
    swing: Doubles  # of the roughness that the parabola explains

    @classmethod
    def fitted(cls, values: Doubles, roughness: Doubles) -> Dependence:
        """From each slot's mean value and its `Roughness.variance`."""
        return cls(*_regress(values, np.where(np.isnan(values), np.nan, np.sqrt(roughness))))

    @property
    def belief(self) -> Floats:
        return ramp(self.significance, DOUBTFUL, CERTAIN)

    def factor(self, values: Doubles, belief: Floats) -> Doubles:
        """On each slot's variance. `values` is NaN where there is no roughness."""
        cells = (self.centre, self.width, self.skew, self.linear, self.quadratic, belief)
        centre, width, skew, linear, quadratic, belief = (per_slot(each, SLOT, values.shape[1]) for each in cells)

        def predicted(value: Floats) -> Floats:
            u = np.clip(value - centre, -1e3 * width, 1e3 * width) / width
            return np.maximum(1 + linear * u + quadratic * (u * (u - skew) - 1), 1 / LARGEST_CHANGE)

        # The level in time is a running median, so it already holds the noise at the running median of the value.
        change = predicted(values) / predicted(running_median(values, REACH // SLOT - 2, 4))
        return np.clip(np.nan_to_num(change, nan=1.0), 1 / LARGEST_CHANGE, LARGEST_CHANGE) ** (2 * belief)


@compiled
def _regress(values: Doubles, rough: Doubles) -> Doubles:
    rows, slots = values.shape
    fields = np.zeros((7, rows, (slots * SLOT + CELL - 1) // CELL))
    for row in range(rows):
        for cell in range(fields.shape[2]):
            span = slice(max(cell * CELL - BEHIND, 0) // SLOT, (cell * CELL + AHEAD) // SLOT)
            x, r = values[row, span], rough[row, span]
            count = centre = typical = 0.0
            for i in range(len(x)):
                known = not np.isnan(r[i])
                count, centre, typical = (
                    count + known,
                    centre + (x[i] if known else 0),
                    typical + (r[i] if known else 0),
                )
            count = max(count, 1.0)
            centre, typical, width = centre / count, typical / count + TINY, 0.0
            for i in range(len(x)):
                width += 0 if np.isnan(r[i]) else (x[i] - centre) ** 2
            width = np.sqrt(width / count) + TINY
            u3 = u4 = ur = u2r = r2 = 0.0
            for i in range(len(x)):
                u = 0.0 if np.isnan(r[i]) else (x[i] - centre) / width
                e = 0.0 if np.isnan(r[i]) else r[i] / typical - 1
                u3, u4, ur, u2r, r2 = u3 + u**3, u4 + u**4, ur + u * e, u2r + u * u * e, r2 + e * e
            skew, linear = u3 / count, ur / count
            bend = max(u4 / count - skew**2 - 1, 0) + 0.01  # a signal with two levels has no curvature to give
            quadratic = (u2r / count - skew * linear) / bend
            explained = linear**2 + quadratic**2 * bend
            significance = explained / (max(r2 / count - explained, 0) + 1e-9) * (count - 3) / 2
            for k, field in enumerate(
                (centre, width, skew, linear, quadratic, significance, typical * np.sqrt(explained))
            ):
                fields[k, row, cell] = field
    return fields
