"""Building small HDF5 files for tests."""

from pathlib import Path

import h5py
import numpy as np

import measdenoise as md

N = 600
SECONDS = np.arange(N) / 100


def noisy(*shape, axis=0, seed=0):
    """A slow sine along `axis` under white noise of 0.1, with another phase in each channel."""
    shape = shape or (N,)
    random = np.random.default_rng(seed)
    along = [1] * len(shape)
    along[axis] = shape[axis]
    across = list(shape)
    across[axis] = 1
    phase = np.arange(shape[axis]).reshape(along) / 40 + random.uniform(0, 6, across)
    return np.sin(phase) + 0.1 * random.standard_normal(shape)


def build(path: Path, contents: dict) -> Path:
    """Write `contents`: "group/name" makes a dataset or link, and "group/name@key" an attribute."""
    with h5py.File(path, "w", libver="v108") as file:
        for name, value in contents.items():
            holder, at, key = name.partition("@")
            if not at:
                file[name] = value
            elif (holder or "/") in file:
                file[holder or "/"].attrs[key] = value
            else:
                file.create_group(holder).attrs[key] = value
    return path


def by_name(path: Path, **options) -> dict:
    return {channel.name: channel for channel in md.list_channels(path, **options)}
