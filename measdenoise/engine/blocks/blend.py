"""The weighted average of window fits.

It averages each fit's change to the samples, not the fits themselves, so a large offset costs no precision and a
constant stays exactly constant.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles, Floats
from measdenoise.engine.blocks.soft import TINY
from measdenoise.engine.blocks.windows import Windows, tapers
from measdenoise.engine.simd.compiled import compiled_in_place
from measdenoise.engine.simd.workspace import working


class Smoothed(NamedTuple):
    """A method's result, as flat `working` arrays that are set only at the wanted samples.

    `choices` holds the degrees of freedom per sample, log λ and log width at each diagnostic sample (time × 3).
    """

    values: Doubles
    variance: Doubles | None
    choices: Doubles


class Blend:
    """Sums of tapers, and of the tapered changes that windows propose."""

    def __init__(self, size: int) -> None:
        self.weight, self.change = np.zeros((2, size))

    def subtract(self, windows: Windows, removed: Floats) -> None:
        """Take in what each window removes."""
        _subtract(windows, removed, tapers(windows.n, np.float64), self.change, self.weight)

    def added_to(self, y: Doubles, name: str) -> Doubles:
        """The blended fit, as a `working` array. Samples that no window covered keep their value."""
        return np.add(y, self.change / (self.weight + TINY), out=working(name, len(y)))


@compiled_in_place
def _subtract(windows: Windows, removed: Floats, shapes: Doubles, change: Doubles, weight: Doubles) -> None:
    for k in range(len(removed)):
        changes, weights, shape = change[windows.starts[k] :], weight[windows.starts[k] :], shapes[windows.kinds[k]]
        for i in range(windows.n):
            changes[i] -= shape[i] * removed[k, i]
            weights[i] += shape[i]
