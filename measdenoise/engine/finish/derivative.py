"""Derivatives of the fitted signal.

Overlapping networks are not themselves one network, so the fit is passed through the widest network on a few samples,
whose derivative is known exactly. At a record's ends that network rests on the samples that exist.
"""

from functools import lru_cache

import numpy as np

from measdenoise.data.arraytypes import Doubles
from measdenoise.data.result import DIAGNOSTIC_STEP
from measdenoise.data.settings import Settings
from measdenoise.engine.blocks.layout import Layout
from measdenoise.engine.fit.gcv.method import DEFAULT_WINDOW, smooth_gcv
from measdenoise.engine.noise.model import Noise
from measdenoise.engine.simd.compiled import compiled_in_place
from measdenoise.engine.simd.lanes import LANES, like, load, store
from measdenoise.engine.simd.workspace import working

HALF = 6
SAMPLES = 2 * HALF + 1
END_MODES = 7  # a one-sided fit with more would magnify whatever noise is left
REACH = SAMPLES
REFIT_REACH = DEFAULT_WINDOW + DIAGNOSTIC_STEP
TRACE = 0.07  # of the noise variance; what the fits kept on purpose is far stronger

_REFIT = Settings("gcv", criterion="risk")


def as_networks(values: Doubles, layout: Layout, noise: Noise) -> Doubles:
    """Refit an adaptive blend. It keeps a faint trace of its short windows, which only a derivative would show."""
    return smooth_gcv(values, layout.widened(REACH).aligned(DIAGNOSTIC_STEP), noise.scaled(TRACE), _REFIT).values


def per_time(values: Doubles, layout: Layout, step: Doubles, order: int) -> Doubles:
    """The derivative at the wanted samples, where `step` is the time between grid points along a row.

    NaN in segments with too few samples to have it.
    """
    slope, bend, change = (working(name, layout.size) for name in ("slope", "bend", "change of rate"))
    even = step.strides == (0,)
    rate = 1 / (step[:1] if even else step[layout.first : layout.last])
    _per_sample(values, layout, *_operators(1), slope)
    layout.wanted(slope)[:] *= rate
    if order == 1:
        return slope
    _per_sample(values, layout, *_operators(2), bend)
    layout.wanted(bend)[:] *= rate**2
    if not even:
        rates, around = working("rates", layout.size), layout.widened(REACH)
        around.wanted(rates)[:] = 1 / step[around.first : around.last]
        _per_sample(rates, layout, *_operators(1), change)
        layout.wanted(bend)[:] += layout.wanted(slope) * layout.wanted(change)
    return bend


@compiled_in_place
def _per_sample(values: Doubles, layout: Layout, taps: Doubles, ends: Doubles, result: Doubles) -> None:
    """Apply the `taps`, and the matrices for the `ends`. Differences come first, so an offset costs no precision."""
    for row in range(0, len(values), layout.length):
        for i in range(row + layout.first // LANES * LANES, row + layout.last, LANES):
            own, summed = load(values, i), like(values, 0)
            for k in range(SAMPLES):
                summed += (load(values, i + k - HALF) - own) * taps[k]
            store(result, i, summed)
    for k in range(len(layout.begin)):
        begin, end = layout.begin[k], layout.end[k]
        n = min(end - begin, SAMPLES)
        for start, first in ((begin, 0), (end - n, n - min(HALF, (n + 1) // 2))):
            for i in range(first, first + min(HALF, (n + 1) // 2)):
                total = 0.0
                for j in range(n):
                    total += (values[start + j] - values[start]) * ends[n, i, j]
                result[start + i] = total


@lru_cache(2)
def _operators(order: int) -> tuple[Doubles, Doubles]:
    """The taps for a segment's inside, and for each number of samples the matrix for its ends."""
    ends = np.full((SAMPLES + 1, SAMPLES, SAMPLES), np.nan)
    for n in range(order + 1, SAMPLES + 1):
        ends[n, :n, :n] = _operator(n, min(n, END_MODES), order)
    return _operator(SAMPLES, SAMPLES, order)[HALF].copy(), ends


def _operator(n: int, modes: int, order: int) -> Doubles:
    """The matrix from `n` samples to the derivative, at each, of their least-squares fit by `modes` polynomials."""
    legendre = np.polynomial.legendre
    x = np.linspace(-1, 1, n)
    derivatives = legendre.legval(x, legendre.legder(np.eye(modes), order, scl=2 / (n - 1))).T
    return np.asarray(derivatives @ np.linalg.pinv(legendre.legvander(x, modes - 1)))
