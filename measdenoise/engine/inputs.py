"""Check what users pass, and bring it to one form without copying more than is needed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from measdenoise.errors import DataError

Rows = NDArray[Any]  # channels × samples, of any real type; missing samples are NaN or infinite
Times = NDArray[Any]  # int64 or floating
NOT_A_TIME = np.iinfo(np.int64).min


def as_rows(y: ArrayLike, axis: int) -> tuple[Rows, tuple[int, ...]]:
    """The samples as rows, and the shape that the channels had."""
    try:
        array = np.asanyarray(y)
        if array.dtype == object:  # a list with None for missing samples
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"the samples must be numbers, in rows of one length: {error}") from None
    if array.dtype.kind == "c":
        raise DataError("the samples are complex; denoise the real and imaginary parts as two channels")
    if array.dtype.kind not in "biuf":
        raise DataError(f"the samples have type {array.dtype}; they must be integers or floats")
    if np.ma.is_masked(array):
        array = np.ma.filled(array.astype(np.float64), np.nan)
    array = np.asarray(array)
    if array.ndim <= 1 and axis in (0, -1):
        return array.reshape(1, array.size), ()
    if not -array.ndim <= axis < array.ndim:
        raise DataError(f"axis={axis} does not exist in samples of shape {array.shape}")
    array = array if axis in (-1, array.ndim - 1) else np.moveaxis(array, axis, -1)
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1]), array.shape[:-1]


def as_times(t: ArrayLike, count: int) -> tuple[Times, float | None]:
    """Timestamps as int64 or floats, and the seconds in one unit if their type says."""
    times = np.atleast_1d(np.asanyarray(t))
    if times.dtype == object:
        raise DataError("t holds Python objects; give numbers, or convert dates with numpy.array(t, 'datetime64[us]')")
    if times.dtype.kind not in "iufMm":
        raise DataError(f"t has type {times.dtype}; it must be numbers, datetime64 or timedelta64")
    if times.shape != (count,):
        raise DataError(f"t has shape {times.shape}, but there are {count} samples along the axis; give one time each")
    seconds = None
    if times.dtype.kind in "Mm":
        unit, multiple = np.datetime_data(times.dtype)
        if unit in ("Y", "M", "generic"):
            raise DataError(f"t has type {times.dtype}, whose unit has no fixed length; convert it to days or finer")
        seconds = float(np.timedelta64(multiple, unit) / np.timedelta64(1, "ms")) / 1000  # type: ignore[call-overload]
    if times.dtype.kind == "f":
        return np.asarray(np.ma.filled(times, np.nan)), seconds
    return np.asarray(np.ma.filled(times.astype(np.int64, copy=False), NOT_A_TIME)), seconds
