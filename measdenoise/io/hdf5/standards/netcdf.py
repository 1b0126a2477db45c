"""netCDF: what its library makes of an HDF5 file, and its CF conventions.

CF's units, packing and fill values are rows of `conventions`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import h5py
import numpy as np

from measdenoise.io.hdf5.node import Node, Statement
from measdenoise.io.hdf5.opening import HDF5_FAILURES

_FLOAT_FILL = 15 * 2.0**119
_DEFAULT_FILLS = {
    **{"i2": -(2**15) + 1, "i4": -(2**31) + 1, "i8": -(2**63) + 2},
    **{"u2": 2**16 - 1, "u4": 2**32 - 1, "u8": 2**64 - 2},
    **{"f4": _FLOAT_FILL, "f8": _FLOAT_FILL},
}
_MODIFIERS = {
    "status_flag": "flags",
    "quality_flag": "flags",
    "standard_error": "uncertainties",
    "number_of_observations": "a counter or index",
}


def read(node: Node) -> Statement | None:
    if node.attribute("instancedimension") or node.attribute("sampledimension") or node.attribute("cfrole"):
        return Statement(skip="an index")
    kind = _MODIFIERS.get((node.text("standardname") or "").rpartition(" ")[2])
    return Statement(skip=kind) if kind else None


def is_ragged(node: Node) -> bool:
    """True if it holds the samples of several features, such as stations or tracks, in one series."""
    return not node.location.field and not _ragged_lengths(node.group).isdisjoint(node.shape or ())


def coordinates_of(node: Node) -> list[Node]:
    """The variables that this one names as its auxiliary coordinates or its cells' bounds."""
    names = node.names("coordinates") + node.names("bounds") + node.names("climatology")
    found = (next(filter(None, (holder.find(name) for holder in node.group.lineage())), None) for name in names)
    return [other for other in found if other and other is not node]


@lru_cache(1)
def _ragged_lengths(group: Node) -> set[int]:
    """The lengths of the dimensions along which several features take turns, or follow each other."""
    lengths = set()
    for member in (member for member in group.members.values() if member.is_vector):
        if member.attribute("instancedimension"):
            lengths.add(member.size)
        elif name := member.text("sampledimension"):
            stored = member.read()
            counts = np.ones(2, int) if stored is None else stored[stored > 0]
            if counts.size > 1:
                dimension = next(filter(None, (holder.find(name) for holder in group.lineage())), None)
                lengths.add(dimension.size if dimension else int(counts.sum()))
    return lengths


@lru_cache(1)
def is_netcdf(root: Node) -> bool:
    """True if the netCDF library wrote the file. Older ones are marked only on their dimensions."""
    marks = ("ncproperties", "netcdf4dimid")
    return any(mark in node.attribute_names for node in (root, *root.members.values()) for mark in marks)


def is_unsigned(node: Node) -> bool:
    """True for unsigned integers that are kept in a signed type."""
    return node.dtype is not None and node.dtype.kind == "i" and (node.text("unsigned") or "").lower() == "true"


def default_fill(node: Node) -> list[float]:
    """The library's mark for missing values, whatever the fill mode. Bytes have none, as any may be a reading."""
    if node.dtype is None or node.location.field or node.attribute("fillvalue"):
        return []
    return [_DEFAULT_FILLS[kind]] if (kind := node.dtype.str[1:]) in _DEFAULT_FILLS else []


def extend_to_dimensions(root: Node, arrays: Iterable[Node], node_of: Callable[[Node, Any], Node | None]) -> None:
    """Give each variable the length of its unlimited dimensions, which is that of their longest variable.

    A variable is stored only as far as it was written, and the rest of it is missing.
    """
    if not is_netcdf(root):
        return
    users: dict[Node, list[tuple[Node, int]]] = {}
    for node in arrays:
        with suppress(*HDF5_FAILURES):  # Damage is reported when the dataset is described.
            dataset = h5py.Dataset(node.open(), readonly=True)
            for axis in (axis for axis, limit in enumerate(dataset.maxshape or ()) if limit is None):
                scales = [dataset] if dataset.is_scale and axis == 0 else dataset.dims[axis].values()
                if scales and (dimension := node_of(node, scales[0].id)):
                    users.setdefault(dimension, []).append((node, axis))
    for sharing in users.values():
        length = max((node.shape or ())[axis] for node, axis in sharing)
        for node, axis in sharing:
            if node.shape and node.shape[axis] < length:
                node.resize((*node.shape[:axis], length, *node.shape[axis + 1 :]))
                node.location = replace(node.location, ends_early=True)
