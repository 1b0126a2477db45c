"""The numbers inside compound types: columns of tables, their sub-arrays, and the halves of complex numbers."""

from __future__ import annotations

import math
from typing import Any

import h5py
import numpy as np
from h5py import h5s, h5t
from numpy.typing import NDArray

from measdenoise.io.hdf5.samples.absences import chunk_shape_of
from measdenoise.io.hdf5.samples.regions import Region, pieces_of, place_in, shape_of

COMPLEX_PARTS = ("real", "imag")
# PyTables' time columns, for which numpy has no type.
_TIME_TYPES = ((h5t.UNIX_D32LE, "<i4"), (h5t.UNIX_D32BE, ">i4"), (h5t.UNIX_D64LE, "<i8"), (h5t.UNIX_D64BE, ">i8"))
# A sub-array is read whole even for one of its columns, so rows are read this many elements at a time.
SLAB = 2**21


def element_of(stored: Any) -> tuple[Any, tuple[int, ...]]:
    """The type of a sub-array's elements and its shape; any other type has the shape ()."""
    if stored.get_class() == h5t.ARRAY:
        return stored.get_super(), tuple(stored.get_array_dims())
    return stored, ()


def dtype_of(element: Any) -> np.dtype[Any] | None:
    """None where numpy has no such type. Dates and durations are read as the integers that they are."""
    if element.get_class() == h5t.TIME:
        return next((np.dtype(name) for known, name in _TIME_TYPES if known == element), None)
    try:
        dtype: np.dtype[Any] = element.dtype
    except (TypeError, ValueError):
        return None
    return np.dtype(dtype.str[0] + "i8") if dtype.kind in "Mm" else dtype


def members_of(element: Any) -> dict[str, Any]:
    """The types of a compound's members, or of a complex number's two parts."""
    if element.get_class() in (h5t.INTEGER, h5t.FLOAT, h5t.STRING):
        return {}
    if _is_complex(element):
        return dict.fromkeys(COMPLEX_PARTS, h5t.py_create(np.finfo(element.dtype).dtype))
    if element.get_class() != h5t.COMPOUND:
        return {}
    numbers = range(element.get_nmembers())
    return {element.get_member_name(k).decode(errors="replace"): element.get_member_type(k) for k in numbers}


def _is_complex(element: Any) -> bool:
    if element.get_class() == h5t.COMPOUND and element.get_nmembers() != 2:
        return False
    dtype = dtype_of(element)
    return dtype is not None and dtype.kind == "c"


class FieldReader:
    """Slices of one field, as if it were a dataset with the axes of its sub-array added.

    HDF5 is asked for that field alone, so the table may hold others that h5py cannot read.
    """

    def __init__(self, dataset: h5py.h5d.DatasetID, field: tuple[str, ...], source_chunk: int | None = None) -> None:
        self._dataset, self._part = dataset, ""
        self._chunk_shape = chunk_shape_of(dataset, source_chunk)
        stored, path = dataset.get_type(), []
        element, self._inner = element_of(stored)
        for name in field:
            if _is_complex(element):
                self._part = name
                break
            path.append(name.encode())
            stored = element.get_member_type(element.get_member_index(path[-1]))
            element, self._inner = element_of(stored)
        self._stored_dtype = np.dtype(dtype_of(element))
        self._is_time = element.get_class() == h5t.TIME
        as_stored = element.get_class() in (h5t.TIME, h5t.OPAQUE)  # HDF5 converts neither
        self._memory_type = stored if as_stored else h5t.py_create(np.dtype((self._stored_dtype, self._inner)))
        for member in reversed(path):
            outer = h5t.create(h5t.COMPOUND, self._memory_type.get_size())
            outer.insert(member, 0, self._memory_type)
            self._memory_type = outer
        self.dtype = self._finish(np.empty(0, self._stored_dtype)).dtype

    def read(self, region: Region) -> NDArray[Any]:
        if not self._inner:
            return self._finish(self._rows(region))
        outer = region[: -len(self._inner)]
        wanted = (slice(None),) * len(outer) + region[len(outer) :]
        step = max(1, SLAB // (math.prod(self._inner) * math.prod(part.stop - part.start for part in outer[1:])))
        slabs = (slice(row, min(row + step, outer[0].stop)) for row in range(outer[0].start, outer[0].stop, step))
        return self._finish(np.concatenate([self._rows((slab, *outer[1:]))[wanted].copy() for slab in slabs]))

    def _rows(self, region: Region) -> NDArray[Any]:
        rows = np.empty(shape_of(region) + self._inner, self._stored_dtype)
        in_memory, in_file = h5s.create_simple(shape_of(region)), self._dataset.get_space()
        for piece in pieces_of(region, self._chunk_shape):
            for space, selected in ((in_memory, place_in(region, piece)), (in_file, piece)):
                space.select_hyperslab(tuple(part.start for part in selected), shape_of(selected))
            self._dataset.read(in_memory, in_file, rows, self._memory_type)
        return rows

    def _finish(self, stored: NDArray[Any]) -> NDArray[Any]:
        if self._is_time and stored.itemsize == 8:  # seconds in the upper half, microseconds in the lower
            return np.asarray((stored >> 32) + stored.astype(np.int32) / 1e6)
        return np.asarray(getattr(stored, self._part)) if self._part else stored
