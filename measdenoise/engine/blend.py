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
class Choice:
    """What each window of a batch chose: degrees of freedom per sample, log λ and log width."""

    dof: Floats
    log_lam: Floats
    log_width: Floats


@dataclass(frozen=True)
class Smoothed:
    """A method's result, as flat arrays. `choices` holds the fields of `Choice`, at each diagnostic sample."""

    values: Doubles
    variance: Doubles | None
    choices: Doubles


class Blend:
    def __init__(self, size: int, with_variance: bool, dtype: type[np.floating] = np.float64) -> None:
        self._weight = np.zeros(size, dtype)
        self._removed = np.zeros(size, dtype)
        self._variance = np.zeros(size, dtype) if with_variance else None
        self._choices = np.zeros((4, size // DIAGNOSTIC_STEP))

    def add(self, windows: Windows, weights: Floats, removed: Floats, variance: Floats | None, choice: Choice) -> None:
        """Take in a batch. `weights`, `removed` and `variance` have a row for each window."""
        windows.add(self._weight, weights)
        windows.add(self._removed, weights * removed)
        if self._variance is not None and variance is not None:
            windows.add(self._variance, weights * variance)
        offsets = -windows.starts[:, None] % DIAGNOSTIC_STEP + np.arange(0, windows.n, DIAGNOSTIC_STEP)
        rows, columns = np.nonzero(offsets < windows.n)
        offsets = offsets[rows, columns]
        entries, say = (windows.starts[rows] + offsets) // DIAGNOSTIC_STEP, weights[rows, offsets]
        factors = (1, choice.dof[rows], choice.log_lam[rows], choice.log_width[rows])
        for total, factor in zip(self._choices, factors, strict=True):
            total += np.bincount(entries, say * factor, len(total))

    def result(self, y: Doubles) -> Smoothed:
        """Samples that no window covered keep their value."""
        weight = np.maximum(self._weight, np.finfo(self._weight.dtype).tiny)
        variance = None if self._variance is None else np.asarray(self._variance / weight, np.float64)
        said = self._choices[0]
        return Smoothed(y - self._removed / weight, variance, self._choices[1:] / np.where(said > 0, said, np.nan))
