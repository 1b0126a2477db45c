"""A saved network: named arrays of numbers or text, and nothing that runs. docs/networks.md describes the file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from measdenoise.errors import InputError
from measdenoise.io.hdf5.opening import open_input, reporting_damage

VERSION = 1
VERSION_ATTRIBUTE = "measdenoise_network_version"
MOST_BYTES = 4 * 2**30


def write_network(path: Path, arrays: Mapping[str, ArrayLike]) -> None:
    """Each name is a dataset's path. Checksums make damage an error rather than a wrong calibration."""
    # Unbuffered, since HDF5 crashes at exit if it cannot flush its cache to a full disk.
    with h5py.File(path, "w", libver=("v110", "v110"), rdcc_nbytes=0) as file:
        file.attrs[VERSION_ATTRIBUTE] = VERSION
        for name, value in arrays.items():
            array = np.asarray(value)
            if array.dtype.kind == "U":
                array = np.char.encode(array, "utf-8")
                array = array.astype(h5py.string_dtype("utf-8", array.dtype.itemsize))
            dataset = file.create_dataset(name, data=np.atleast_1d(array), fletcher32=bool(array.size))
            if not array.ndim:
                dataset.attrs["scalar"] = True


def read_network(path: Path) -> dict[str, NDArray[Any]]:
    with open_input(path) as file, reporting_damage(path, "the network"):
        version = file.attrs.get(VERSION_ATTRIBUTE)
        if not isinstance(version, np.integer):
            raise InputError(f"{path}: not a saved network; save() writes one")
        if version != VERSION:
            raise InputError(f"{path}: network format {version}, but this measdenoise reads {VERSION}; upgrade it")
        datasets: dict[str, h5py.Dataset] = {}
        file.visititems(lambda name, item: datasets.update({name: item}) if isinstance(item, h5py.Dataset) else None)
        if sum(dataset.nbytes for dataset in datasets.values()) > MOST_BYTES:
            raise InputError(f"{path}: holds more than the limit of {MOST_BYTES >> 30} GiB for a network")
        return {name: _read(dataset) for name, dataset in datasets.items()}


def _read(dataset: h5py.Dataset) -> NDArray[Any]:
    if dataset.dtype.kind not in "biufS" or dataset.external or dataset.is_virtual:
        raise ValueError(f"{dataset.name} is not plain numbers or text")
    array = np.char.decode(dataset[()], "utf-8") if dataset.dtype.kind == "S" else dataset[()]
    return np.asarray(array.reshape(()) if "scalar" in dataset.attrs else array)
