"""Derivatives of the fitted signal.

The blend is not itself one network, so it is passed through the widest network on a few samples, whose derivative
is known exactly. At a record's ends that network rests on the samples that exist.
"""

from functools import lru_cache

import numpy as np

from measdenoise.arraytypes import Doubles
from measdenoise.engine.layout import Layout

REACH = 6
SAMPLES = 2 * REACH + 1
END_MODES = 7  # a one-sided fit with more would magnify whatever noise is left


def differentiate(values: Doubles, layout: Layout, order: int) -> Doubles:
    """Per sample. NaN in segments with too few samples to have this derivative."""
    # Differences come first, so that an offset costs no precision.
    steps = np.diff(values, prepend=values[0])
    taps = np.cumsum(_operator(SAMPLES, SAMPLES, order)[REACH][::-1])[::-1][1:]
    result = np.correlate(np.pad(steps, (REACH - 1, REACH)), taps)
    lengths = np.minimum(layout.end - layout.begin, SAMPLES)
    for n in np.unique(lengths).tolist():
        operator = _operator(n, min(n, END_MODES), order) if n > order else np.full((n, n), np.nan)
        half = min(REACH, (n + 1) // 2)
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
