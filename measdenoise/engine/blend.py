"""The weighted average of window fits.

It averages each fit's change to the samples, not the fits themselves, so a large offset costs no precision and a constant stays
exactly constant.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.compiled import compiled, compiled_in_place
from measdenoise.engine.soft import TINY
from measdenoise.engine.windows import Windows


@dataclass(frozen=True)
class Smoothed:
    """A method's result, as flat arrays.

    `choices` has three rows: degrees of freedom per sample, log λ and log width, at each diagnostic sample.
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
        windows.add(self.weight, np.ones((1, windows.n)))
        windows.add(self.change, -removed)

    def added_to(self, y: Doubles) -> Doubles:
        """The blended fit, which uses up `change`. Samples that no window covered keep their value."""
        _apply(y, self.change, self.weight)
        return self.change


@compiled_in_place
def _apply(y: Doubles, change: Doubles, weight: Doubles) -> None:
    for i in range(len(y)):
        change[i] = y[i] + change[i] / (weight[i] + TINY)
