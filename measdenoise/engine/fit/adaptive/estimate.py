"""Estimates of the signal, as the fits produce them and the contest consumes them.

Each field is a flat single-precision array with a value for each sample. A `variance` is empty unless asked for.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Floats
from measdenoise.engine.blocks.layout import Layout
from measdenoise.engine.simd.workspace import working

_STAGGER = 80  # keeps fields that are read together out of each other's way in the cache


class Estimate(NamedTuple):
    """The best estimate so far.

    Attributes:
        change: The fit less the samples.
        dof: The share of the noise variance that the fit keeps. For white noise, degrees of freedom per sample.
        variance: The error variance, as a share of the noise variance.
    """

    change: Floats
    dof: Floats
    variance: Floats


class Sums(NamedTuple):
    """An estimate in the making: its fields, summed over windows by `weight`, which is 0 where no window reached."""

    change: Floats
    dof: Floats
    weight: Floats
    variance: Floats


def raw_estimate(layout: Layout, with_variance: bool) -> Estimate:
    """Return the estimate that leaves the samples as they are, with all their noise. Only wanted samples are set."""
    return Estimate(*_fields("holder", layout, (0, 1, 1), with_variance))


def zero_sums(name: str, layout: Layout, with_variance: bool) -> Sums:
    """Return sums that are 0 at the wanted samples, in the `working` array of that name."""
    return Sums(*_fields(name, layout, (0, 0, 0, 0), with_variance))


def _fields(name: str, layout: Layout, values: tuple[int, ...], with_variance: bool) -> list[Floats]:
    """Return a field filled with each of the `values`. The last is the variance."""
    fields = list(working(name, (len(values), layout.size + _STAGGER), np.float32)[:, : layout.size])
    if not with_variance:
        fields[-1] = fields[-1][:0]
    for field, value in zip(fields, values, strict=True):
        layout.fill(field, value)
    return fields
