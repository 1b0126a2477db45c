"""Samples less a typical value and divided by a typical noise level, so that single precision can often hold them."""

import numpy as np

from measdenoise.data.arraytypes import Doubles, Floats
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.blocks.memory import Memory
from measdenoise.engine.noise.model import Noise
from measdenoise.engine.simd.compiled import compiled_in_place
from measdenoise.engine.simd.workspace import working

SINGLE_PRECISION_RANGE = 256  # noise levels
QUIETEST = 1e-14  # of a row's typical noise variance; stands in for none at all
LARGEST = 1e100
LARGEST_DRIFT = 64  # of the typical level from the unit that a stream remembers
SAMPLING = 4  # slots


def in_noise_units(
    y: Doubles, layout: Layout, noise: Noise, known: Layout, memory: Memory
) -> tuple[Floats, Doubles, Noise]:
    """The wanted samples; each row's unit; and the noise in those units, wherever it is `known`."""
    used, values = np.zeros(noise.variance.shape, bool), np.full(noise.variance.shape, np.nan)
    _sample(y, known, used.ravel(), values.ravel())
    typical = np.sqrt(_middle(np.where(used & (noise.variance > 0), noise.variance, np.nan), 1.0))
    unit = memory.units.setdefault("noise", typical)
    if memory.resumes and ((typical > LARGEST_DRIFT * unit) | (unit > LARGEST_DRIFT * typical)).any():
        memory.refuse()
    variance = np.where(used, np.minimum(np.maximum(noise.variance / unit**2, QUIETEST), 1 / QUIETEST), 1)
    offsets, limits = _middle(values, 0.0), SINGLE_PRECISION_RANGE * np.sqrt(variance.min(1))
    for dtype in (np.float32, np.float64):
        work = working("work", layout.size, dtype)
        if _scale(y, layout, offsets.ravel(), unit.ravel(), limits, work):
            break
    return work, unit, Noise(variance, noise.spectrum, variance)


def _middle(rows: Doubles, otherwise: float) -> Doubles:
    """About the middle one of each row's values, skipping NaN."""
    ordered = np.sort(np.fmin.reduce(rows.reshape(len(rows), -1, SAMPLING).swapaxes(1, 2), 1))
    middle = ordered[np.arange(len(rows)), np.isfinite(ordered).sum(1) // 2, None]
    return np.where(np.isnan(middle), otherwise, middle)


@compiled_in_place
def _sample(y: Doubles, layout: Layout, used: Doubles, values: Doubles) -> None:
    """Mark the wanted slots that a segment touches, and take a sample from each."""
    for k in range(len(layout.begin)):
        row = layout.begin[k] - layout.begin[k] % layout.length
        begin, end = max(layout.begin[k], row + layout.first), min(layout.end[k], row + layout.last)
        for slot in range(begin // SLOT, -(-end // SLOT) if end > begin else 0):
            used[slot], values[slot] = True, y[max(slot * SLOT, begin)]


@compiled_in_place
def _scale(y: Doubles, layout: Layout, offsets: Doubles, units: Doubles, limits: Doubles, work: Floats) -> bool:
    """Only samples in segments are set. Returns whether they all lie within their row's limit."""
    beyond = 0
    for k in range(len(layout.begin)):
        row = layout.begin[k] // layout.length
        begin = max(layout.begin[k], row * layout.length + layout.first)
        own = slice(begin, max(min(layout.end[k], row * layout.length + layout.last), begin))
        samples, scaled, offset, inverse, limit = y[own], work[own], offsets[row], 1 / units[row], limits[row]
        for i in range(len(samples)):
            value = (samples[i] - offset) * inverse
            scaled[i], beyond = min(max(value, -LARGEST), LARGEST), beyond + (abs(value) > limit)
    return not beyond
