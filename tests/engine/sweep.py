"""Seeded records of awkward lengths, values, holes and settings. As a script, it denoises them between guard pages."""

import ctypes
import math
import mmap
import sys

import numpy as np

import measdenoise as md
from measdenoise.engine.blocks import memory
from measdenoise.engine.simd import workspace

LENGTHS = ((1, 40), (40, 100), (100, 300), (100, 300), (300, 2500), (2500, 15_000))


def awkward_job(seed):
    """Samples, their timestamps, and settings."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(*LENGTHS[rng.integers(len(LENGTHS))]))
    k = np.arange(n)
    shapes = (np.sin(k / rng.uniform(1, 300)), k % rng.integers(2, 200) == 0, np.exp(-k / n * 30), k > n / 2, 0 * k)
    y = np.array([shapes[each] for each in rng.integers(0, len(shapes), rng.integers(1, 4))], float)
    y = y * 10 ** rng.uniform(-1, 4) + rng.choice([0, 1e-9, 1, 1]) * rng.standard_t(rng.choice([2, 50]), y.shape)
    for row in y:
        at, trouble = slice(rng.integers(n), rng.integers(n) + 1), rng.integers(10)
        if trouble < 3:
            row[rng.random(n) < rng.random() ** 3] = (np.nan, -9999, 9.9e37)[trouble]
        elif trouble < 5:
            row[at] = (np.nan, 0)[trouble - 3]
        elif trouble == 5:
            row[:] = np.round(np.clip(row, *np.quantile(row, [0.3, 0.9])))
        elif trouble == 6:
            row[:] = rng.poisson(np.minimum(np.abs(row), 1e6) * rng.random() ** 4)
    y *= rng.choice([1, 1, 1, 1e-200, 1e200])
    choices = {"std": True, "derivative": 1, "fill": 40, "remove_spikes": True, "method": "gcv", "smoothing": 3}
    settings = {name: value for name, value in choices.items() if rng.random() < 0.4}
    t = np.cumsum(rng.choice([0, 1, 1, 2, 90], n, p=rng.dirichlet(np.ones(5)))) if rng.random() < 0.25 else None
    return y, t, settings


def guard_working_arrays(at_start):
    """From now on each working array, with its slack, lies flush with a page that cannot be touched."""
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int

    def guarded(shape, dtype):
        size = math.prod(shape) * np.dtype(dtype).itemsize
        pages = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
        whole = np.frombuffer(mmap.mmap(-1, pages + 2 * mmap.PAGESIZE), np.uint8)
        for offset in (0, pages + mmap.PAGESIZE):
            assert protect(whole.ctypes.data + offset, mmap.PAGESIZE, 0) == 0
        return np.ndarray(shape, dtype, whole, mmap.PAGESIZE + (0 if at_start else (pages - size) // 64 * 64))

    workspace.aligned_zeros = memory.aligned_zeros = guarded
    workspace.SPARE, workspace.LARGEST_KEPT = 0, -1


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        guard_working_arrays(at_start=seed % 2)
        y, t, settings = awkward_job(seed // 2)
        print(seed // 2, flush=True)
        md.denoise(y, t, axis=1, **settings)
