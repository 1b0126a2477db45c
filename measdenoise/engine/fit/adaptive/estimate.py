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
    """Attributes:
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
    """The samples as they are. Only the wanted ones are set."""
    change, dof, variance = _fields("holder", layout, (0, 1), 1, with_variance)
    return Estimate(change, dof, variance)


def zero_sums(name: str, layout: Layout, with_variance: bool) -> Sums:
    """Only the wanted samples are set."""
    return Sums(*_fields(name, layout, (0, 0, 0), 0, with_variance))


def _fields(name: str, layout: Layout, values: tuple[int, ...], variance: int, with_variance: bool) -> list[Floats]:
    size = layout.size
    fields = list(working(name, (len(values) + 1, size + _STAGGER), np.float32)[:, :size])
    fields[-1] = fields[-1][: size * with_variance]
    for field, value in zip(fields, (*values, variance), strict=True):
        layout.fill(field, value)
    return fields
