"""Recording in a result where it came from: the settings, and the source's attributes."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from measdenoise import __version__
from measdenoise.hdf5.opening import reporting_damage
from measdenoise.hdf5.output_format import PROCESS, SOURCE_ATTRIBUTES
from measdenoise.hdf5.tree import decode, readable_attributes

# Under their own names these would make viewers take the copy for data.
_STRUCTURAL = ("NX_class", "signal", "axes", "default", "target", "CLASS", "NAME")


def nexus_group(parent: h5py.Group, name: str, nexus_class: str) -> h5py.Group:
    group = parent.create_group(name)
    group.attrs["NX_class"] = nexus_class
    return group


def write_process(entry: h5py.Group, source_file: Path, settings: Mapping[str, object]) -> None:
    process = nexus_group(entry, PROCESS, "NXprocess")
    process["program"] = "measdenoise"
    process["version"] = __version__
    process["date"] = datetime.now().astimezone().isoformat(timespec="seconds")
    process["source_file"] = decode(str(source_file))
    process["settings"] = json.dumps(settings, default=np.generic.item)


def mirror_attributes(source_file: h5py.File, dataset: str, entry: h5py.Group) -> h5py.Group:
    """Copy the attributes of a dataset and the groups above it into groups of the same names; return the innermost."""
    path, mirror = "", entry
    for name in dataset.split("/"):
        path += f"/{name}"
        if (name or SOURCE_ATTRIBUTES) in mirror:
            mirror = mirror[name or SOURCE_ATTRIBUTES]
            continue
        mirror = nexus_group(mirror, name or SOURCE_ATTRIBUTES, "NXcollection")
        with reporting_damage(Path(source_file.filename), f"the attributes of {path[1:] or '/'}"):
            attributes = list(readable_attributes(source_file[path]))
        for key, value in attributes:
            mirror.attrs[f"source_{key}" if key in _STRUCTURAL else key] = _storable(value)
    return mirror


def _storable(value: Any) -> Any:
    if isinstance(value, str):
        return decode(value)
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        return np.array([decode(text) for text in value.flat], h5py.string_dtype()).reshape(value.shape)
    return value
