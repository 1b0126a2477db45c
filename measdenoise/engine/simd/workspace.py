"""Working arrays that each thread keeps from block to block. Fresh memory costs more than most passes over it."""

import math
import threading

import numpy as np
from numpy.typing import DTypeLike

from measdenoise.data.arraytypes import Array
from measdenoise.engine.simd.lanes import CACHE_LINE

SLACK = 1024  # bytes on either side of an array, which a loop over whole lanes may touch
SPARE = 0.125  # of its size, so that the next block can reuse it
LARGEST_KEPT = 1 << 24  # bytes

_kept = threading.local()


def working(name: str, shape: tuple[int, ...] | int, dtype: DTypeLike = np.float64) -> Array:
    """An unset array, which lasts until this thread next asks for that name."""
    asked, array, memory = _kept.__dict__.get(name, (None, None, b""))
    if asked == (shape, dtype):
        return array
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    if len(memory) < size + 2 * SLACK:
        memory = aligned_zeros((size + int(size * SPARE) + 2 * SLACK,), np.uint8)
    array = np.ndarray(shape, dtype, memory, SLACK)
    if size <= LARGEST_KEPT:
        _kept.__dict__[name] = (shape, dtype), array, memory
    return array


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Vector loads that straddle two cache lines take twice as long."""
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def aligned(array: Array, dtype: DTypeLike) -> Array:
    copy = aligned_zeros(array.shape, dtype)
    copy[...] = array
    return copy
