"""The CF conventions for netCDF. Their units, packing and fill values are rows of `conventions`."""

from __future__ import annotations

from measdenoise.hdf5.node import Node
from measdenoise.hdf5.statement import Statement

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


def coordinates_of(node: Node) -> list[Node]:
    """The variables that this one names as its auxiliary coordinates or its cells' bounds."""
    names = node.names("coordinates") + node.names("bounds") + node.names("climatology")
    found = (next(filter(None, (holder.find(name) for holder in node.group.lineage())), None) for name in names)
    return [other for other in found if other and other is not node]


def interleaves_stations(node: Node) -> bool:
    """True for the index of a ragged array, along whose dimension several series take turns."""
    return bool(node.attribute("instancedimension"))
