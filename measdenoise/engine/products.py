"""Products of one window with a few modes. Four rows share each pass over the samples, as in a BLAS kernel."""

import math

import numpy as np
from numpy.typing import DTypeLike

from measdenoise.arraytypes import Floats
from measdenoise.engine.compiled import compiled, compiled_in_place

ROWS = 4  # matrices hold a multiple of this many
CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Floats:
    """Vector loads that straddle two cache lines take twice as long."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


@compiled_in_place
def project(samples: Floats, rows: Floats, z: Floats) -> None:
    """z = rows · samples."""
    for k in range(0, len(rows), ROWS):
        a = b = c = d = z.dtype.type(0)
        first, second, third, fourth = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        for i in range(len(samples)):
            a += first[i] * samples[i]
            b += second[i] * samples[i]
            c += third[i] * samples[i]
            d += fourth[i] * samples[i]
        z[k], z[k + 1], z[k + 2], z[k + 3] = a, b, c, d


@compiled_in_place
def accumulate(total: Floats, z: Floats, rows: Floats) -> None:
    """total += z · rows, for as many columns as `total` has."""
    for k in range(0, len(rows), ROWS):
        a, b, c, d = z[k], z[k + 1], z[k + 2], z[k + 3]
        if a or b or c or d:
            first, second, third, fourth = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
            for i in range(len(total)):
                total[i] += (a * first[i] + b * second[i]) + (c * third[i] + d * fourth[i])


@compiled_in_place
def fill(array: Floats, value: float) -> None:
    for i in range(len(array)):
        array[i] = value


@compiled_in_place
def energy_of(array: Floats) -> float:
    total = array.dtype.type(0)
    for i in range(len(array)):
        total += array[i] * array[i]
    return total
