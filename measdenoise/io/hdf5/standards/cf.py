"""The CF conventions for netCDF. Their units, packing and fill values are rows of `conventions`."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from measdenoise.io.hdf5.node import Node
from measdenoise.io.hdf5.statement import Statement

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
