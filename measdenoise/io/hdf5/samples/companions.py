"""Applying the arrays that lie beside a dataset and correct it: masks, weights, offsets and factors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measdenoise.io.hdf5.opening import OpenFiles
from measdenoise.io.hdf5.records import Companion, Encoding, Hdf5Group
from measdenoise.io.hdf5.samples.absences import open_dataset
from measdenoise.io.hdf5.samples.fields import FieldReader
from measdenoise.io.hdf5.samples.regions import Region, as_rows, padded, shape_of, within


def apply_companions(files: OpenFiles, encoding: Encoding, values: NDArray[Any], region: Region, axis: int) -> None:
    """Correct in place the decoded `values` of a region, which are channels by samples."""
    for companion in encoding.companions:
        numbers = as_rows(_read(files, companion, region), axis)
        if companion.role == "offset":
            values += numbers * encoding.scale  # The offset counts before the scale, which is applied already.
        elif companion.role == "scaling_factor":
            values *= numbers
        else:
            values[abs(numbers) > 0 if companion.role == "mask" else numbers == 0] = np.nan


def whole_scaling(files: OpenFiles, source: Hdf5Group, column: int) -> tuple[float, float]:
    """A channel's scale and offset with those of the companions; NaN for one that changes from sample to sample."""
    scale, offset = source.encoding.scaling_of(column)
    region = source.layout.region(range(column, column + 1), 0, 1)
    for companion in (each for each in source.encoding.companions if each.role in ("offset", "scaling_factor")):
        number = math.nan if source.layout.axis in companion.axes else _read(files, companion, region).item()
        if companion.role == "offset":
            offset += number * scale
        else:
            scale, offset = scale * number, offset and offset * number
    return scale, offset


def _read(files: OpenFiles, companion: Companion, region: Region) -> NDArray[Any]:
    """A number for each element of the region. It is NaN where a file's writer has not got so far yet."""
    dataset = open_dataset(files, companion.location)
    own = tuple(slice(0, 1) if axis is None else region[axis] for axis in companion.axes)
    stored = FieldReader(dataset, (), companion.location.source_chunk).read(within(own, dataset.shape))
    shape = [length if axis in companion.axes else 1 for axis, length in enumerate(shape_of(region))]
    return np.broadcast_to(padded(stored.astype(np.float64), own, np.nan).reshape(shape), shape_of(region))
