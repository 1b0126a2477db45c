"""From the contest's winner to values, their variances, and a description of what was chosen."""

import math

import numpy as np

from measdenoise.data.arraytypes import Doubles
from measdenoise.data.findings import BANDS
from measdenoise.data.result import DIAGNOSTIC_STEP
from measdenoise.engine.blocks.blend import Smoothed
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.fit.adaptive.estimate import Estimate
from measdenoise.engine.noise.model import Noise
from measdenoise.engine.simd.compiled import compiled_in_place
from measdenoise.engine.simd.workspace import working

# Dropped modes and smoothed-over detail add error that no fit's own variance shows. Set so that ±1.96 std holds 95%.
BIAS_ALLOWANCE = 1.1
UNSEEN_SHARE = 0.005  # of the noise variance: drift and rounding that are too slow for the noise model to see


def outcome(y: Doubles, layout: Layout, noise: Noise, unit: Doubles, best: Estimate) -> Smoothed:
    """`best` is in each row's `unit`."""
    values, variance = working("values", layout.size), working("variance", len(best.variance))
    choices = np.empty((layout.size // DIAGNOSTIC_STEP, 3))
    _apply(y, layout, noise, unit, best, values, variance)
    _describe(layout, noise.spectrum, best.dof, choices)
    return Smoothed(values, variance if len(variance) else None, choices)


@compiled_in_place
def _apply(
    y: Doubles, layout: Layout, noise: Noise, unit: Doubles, best: Estimate, values: Doubles, variance: Doubles
) -> None:
    for row in range(layout.rows):
        for slot in range(layout.first // SLOT, layout.last // SLOT):
            start = np.uintp(row * layout.length + slot * SLOT)
            gain = unit[row, 0] if noise.variance[row, slot] > 0 else 0.0
            for i in range(start, start + np.uintp(SLOT)):
                values[i] = y[i] + best.change[i] * gain
            for i in range(start, start + np.uintp(SLOT if len(variance) else 0)):
                share = best.variance[i] * (1 + (BIAS_ALLOWANCE - 1) * (1 - min(best.dof[i], 1.0))) + UNSEEN_SHARE
                variance[i] = share * noise.plausible[row, slot]


@compiled_in_place
def _describe(layout: Layout, spectra: Doubles, kept: Doubles, choices: Doubles) -> None:
    """The blend has no single λ or width, so it is described by the full network that would keep as much noise."""
    segment = 0
    for row in range(layout.rows):
        for within in range(layout.first, layout.last, DIAGNOSTIC_STEP):
            at, spectrum = row * layout.length + within, spectra[row]
            while segment < len(layout.end) and layout.end[segment] <= at:
                segment += 1
            left, dof = kept[at] * 1.0, 0.0
            for band in range(BANDS):
                dof, left = dof + min(left * BANDS / spectrum[band], 1.0) / BANDS, left - spectrum[band] / BANDS
                if left <= 0:
                    break
            dof = dof if segment < len(layout.end) and layout.begin[segment] <= at else np.nan
            # With units 1/dof wide, half the power passes at π·dof radians per sample when λ is their spectrum there.
            own, width = choices[at // DIAGNOSTIC_STEP], -math.log(dof)
            own[0], own[1], own[2] = dof, width + (math.log(2 * math.pi) - math.pi**2) / 2, width
