"""PyMoDAQ, whose attributes are JSON around a Python repr, and whose axes state the dimension that they belong to."""

from __future__ import annotations

import json

from measdenoise.data.units import seconds_per
from measdenoise.io.hdf5.node import Node, Statement


def read(node: Node) -> Statement | None:
    kind = _attribute(node, "datatype")
    if not kind:
        return None
    units = _attribute(node, "units")
    if "axis" in kind or "error" in kind:
        return Statement(node.path, skip="an axis" if "axis" in kind else "uncertainties", units=units)
    shape = node.shape or ()
    scanned = next(filter(None, (holder.members.get("NavAxes") for holder in node.lineage())), None)
    candidates = []
    for own, group in enumerate((scanned, node.group)):
        for axis in group.members.values() if group else ():
            index = _attribute(axis, "index")
            is_axis = "axis" in _attribute(axis, "datatype") and axis.is_vector
            if is_axis and index in map(str, range(len(shape))) and axis.size == shape[int(index)]:
                is_time = bool(seconds_per(_attribute(axis, "units")))
                candidates.append(((is_time, own, axis.size), int(index), axis))
    if not candidates:
        return Statement(node.path, units=units)
    _, along, axis = max(candidates, key=lambda candidate: candidate[0])
    return Statement(node.path, axis=along, time=axis, units=units)


def _attribute(node: Node, key: str) -> str:
    """An attribute's Python repr as text, without its quotes. It is never evaluated."""
    stored = node.text(key) or ""
    if not stored.startswith('{"module"'):
        return ""
    try:
        text = str(json.loads(stored)["data"])
    except (ValueError, KeyError, RecursionError):
        return ""
    return "" if text == "None" else text.strip("'\"")
