"""Estimates of the signal, as the fits produce them and the contest consumes them.

Each field is a flat single-precision array with a value for each sample. A `variance` is empty unless asked for.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Floats
from measdenoise.engine.layout import Layout
from measdenoise.engine.workspace import working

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


def unset_estimate(name: str, layout: Layout, with_variance: bool) -> Estimate:
    change, dof, variance = working(name, (3, layout.size + _STAGGER), np.float32)[:, : layout.size]
    return Estimate(change, dof, variance[: layout.size * with_variance])


def zero_sums(name: str, layout: Layout, with_variance: bool) -> Sums:
    """Only the wanted samples are set."""
    fields = working(name, (4, layout.size + _STAGGER), np.float32)[:, : layout.size]
    fields[: 3 + with_variance].reshape(-1, layout.rows, layout.length)[..., layout.first : layout.last] = 0
    return Sums(fields[0], fields[1], fields[2], fields[3, : layout.size * with_variance])
