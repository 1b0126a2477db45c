"""A model as named arrays, and back.

The arrays are named after the fields of `Model` and of the dataclasses in it. Renaming one of those fields would keep
saved networks from loading.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from measdenoise.errors import OutputError
from measdenoise.io.hdf5.network_file import MOST_BYTES, write_network
from measdenoise.io.publishing import publishing

Arrays = dict[str, NDArray[Any]]


def flatten(record: Any, name: str) -> Arrays:
    """Turn nested dataclasses and dicts into arrays, each under its path. Fields that are None are left out."""
    if is_dataclass(record):
        record = vars(record)
    if not isinstance(record, Mapping):
        if record is None:
            return {}
        array = np.asarray(record)
        return {name: np.array(array.tolist()) if array.dtype == object else array}
    return {path: array for key, value in record.items() for path, array in flatten(value, f"{name}/{key}").items()}


def restore(kind: Any, arrays: Arrays, name: str) -> Any:
    """Rebuild a dataclass from what `flatten` made of it. A missing field raises a `TypeError`."""
    values = group(arrays, name)
    for field, hint in get_type_hints(kind).items():
        inner = next(filter(is_dataclass, (hint, *get_args(hint))), None)  # the field may be optional
        if inner and any(path.startswith(f"{name}/{field}/") for path in arrays):
            values[field] = restore(inner, arrays, f"{name}/{field}")
    return kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})


def group(arrays: Arrays, name: str) -> dict[str, Any]:
    """Return the arrays that lie directly under `name`. Single values become Python's own numbers and strings."""
    members = {path.rpartition("/")[2]: array for path, array in arrays.items() if path.rpartition("/")[0] == name}
    return {key: array if array.ndim else array.item() for key, array in members.items()}


def save_arrays(path: Path, arrays: Arrays, overwrite: bool) -> None:
    """Write the arrays to a file, which gets its name only once it is complete."""
    if os.path.lexists(path) and not overwrite:
        raise OutputError(f"{path}: exists already; choose another name, or pass overwrite=True")
    for name, array in arrays.items():
        if array.dtype.kind not in "biufU":
            raise OutputError(f"{path}: cannot save {name}, which is neither numbers nor text")
    size = sum(array.nbytes for array in arrays.values())
    if size > MOST_BYTES:
        raise OutputError(f"{path}: the network is above the limit of {MOST_BYTES >> 30} GiB; use a reduced one")
    with publishing(path, overwrite, size) as scratch:
        write_network(scratch, arrays)
