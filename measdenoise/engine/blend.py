"""The weighted average of window fits.

It averages what each fit removes, not the fits themselves, so a large offset costs no precision and a constant stays
exactly constant.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.windows import Windows
from measdenoise.result import DIAGNOSTIC_STEP


@dataclass(frozen=True)
class Smoothed:
    """A method's result, as flat arrays.

    `choices` has three rows: degrees of freedom per sample, log λ and log width, at each diagnostic sample.
    """

    values: Doubles
    variance: Doubles | None
    choices: Doubles


class Blend:
    def __init__(self, size: int, with_variance: bool = False) -> None:
        self._weight, self._removed = np.zeros((2, size))
        self._variance = np.zeros(size) if with_variance else None
        self._choices = np.zeros((4, size // DIAGNOSTIC_STEP))

    def add(
        self, windows: Windows, removed: Floats, variance: Floats | None = None, choices: Floats | None = None
    ) -> None:
        """Take in a batch. `removed`, which is used up, and `variance` have a row for each window, `choices` a column."""
        weights = windows.tapers(self._weight.dtype)
        windows.add(self._weight, weights)
        windows.add(self._removed, np.multiply(removed, weights, out=removed))
        if self._variance is not None and variance is not None:
            windows.add(self._variance, weights * variance)
        if choices is not None:
            offsets = -windows.starts[:, None] % DIAGNOSTIC_STEP + np.arange(0, windows.n, DIAGNOSTIC_STEP)
            rows, columns = np.nonzero(offsets < windows.n)
            offsets = offsets[rows, columns]
            entries, say = (windows.starts[rows] + offsets) // DIAGNOSTIC_STEP, weights[rows, offsets]
            for total, factor in zip(self._choices, (1, *choices[:, rows]), strict=True):
                total += np.bincount(entries, say * factor, len(total))

    def removed(self) -> Doubles:
        """Zero at samples that no window covered."""
        return self._removed / np.maximum(self._weight, 1e-30, out=self._weight)

    def result(self, y: Doubles) -> Smoothed:
        values = y - self.removed()
        said = self._choices[0]
        variance = None if self._variance is None else self._variance / self._weight
        return Smoothed(values, variance, self._choices[1:] / np.where(said > 0, said, np.nan))
