"""Derivatives of the fitted signal.

Overlapping networks are not themselves one network, so the fit is passed through the widest network on a few samples,
whose derivative is known exactly. At a record's ends that network rests on the samples that exist.
"""

from functools import lru_cache

import numpy as np

from measdenoise.arraytypes import Doubles
from measdenoise.engine.gcv.method import DEFAULT_WINDOW, smooth_gcv
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import Noise
from measdenoise.settings import Settings

HALF = 6
SAMPLES = 2 * HALF + 1
END_MODES = 7  # a one-sided fit with more would magnify whatever noise is left
REACH = DEFAULT_WINDOW + HALF
TRACE = 0.07  # of the noise variance; what the fits kept on purpose is far stronger


def as_networks(values: Doubles, layout: Layout, noise: Noise) -> Doubles:
    """Refit an adaptive blend. It keeps a faint trace of its short windows, which only a derivative would show."""
    return smooth_gcv(values, layout.widened(HALF), noise.scaled(TRACE), Settings("gcv", criterion="risk")).values


def per_time(values: Doubles, layout: Layout, step: Doubles, order: int) -> Doubles:
    """The derivative, where `step` is the time between grid points along a row."""
    rate = 1 / np.tile(step, layout.rows)
    slope = _per_sample(values, layout, 1) * rate
    return slope if order == 1 else _per_sample(values, layout, 2) * rate**2 + slope * _per_sample(rate, layout, 1)


def _per_sample(values: Doubles, layout: Layout, order: int) -> Doubles:
    """NaN in segments with too few samples to have this derivative."""
    # Differences come first, so that an offset costs no precision.
    steps = np.diff(values, prepend=values[0])
    taps = np.cumsum(_operator(SAMPLES, SAMPLES, order)[HALF][::-1])[::-1][1:]
    result = np.correlate(np.pad(steps, (HALF - 1, HALF)), taps)
    lengths = np.minimum(layout.end - layout.begin, SAMPLES)
    for n in np.unique(lengths).tolist():
        operator = _operator(n, min(n, END_MODES), order) if n > order else np.full((n, n), np.nan)
        half = min(HALF, (n + 1) // 2)
        for starts, part in ((layout.begin, slice(half)), (layout.end - n, slice(n - half, n))):
            samples = starts[lengths == n, None] + np.arange(n)
            result[samples[:, part]] = (values[samples] - values[samples[:, :1]]) @ operator[part].T
    return result


@lru_cache(64)
def _operator(n: int, modes: int, order: int) -> Doubles:
    """The matrix from `n` samples to the derivative, at each, of their least-squares fit by `modes` polynomials."""
    legendre = np.polynomial.legendre
    x = np.linspace(-1, 1, n)
    derivatives = legendre.legval(x, legendre.legder(np.eye(modes), order, scl=2 / (n - 1))).T
    return np.asarray(derivatives @ np.linalg.pinv(legendre.legvander(x, modes - 1)))
