"""NeXus: NXdata, with its signal and axes named on the group or, in the old style, on the datasets; and NXlog."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from measdenoise.hdf5 import conventions
from measdenoise.hdf5.node import Node
from measdenoise.hdf5.statement import Statement
from measdenoise.hdf5.units import split_quantity

_LOGGED = ("value", "raw_value")


def read(node: Node) -> Statement | None:
    group, name = node.group, node.whole.name
    nexus_class = group.text("nxclass")
    if not nexus_class:
        return None
    if nexus_class == "NXevent_data":
        return Statement(skip="a list of events")
    statement = Statement(group.path)
    if name == "errors" or name.endswith("_errors"):
        statement = Statement(skip="uncertainties")
    elif nexus_class == "NXlog" and name.startswith("cue_"):
        statement = Statement(skip="an index")
    elif nexus_class == "NXlog" and name in _LOGGED and (time := group.members.get("time")):
        statement = Statement(group.path, axis=0 if node.shape and node.shape[0] == time.size else None, time=time)
    elif not is_signal(node) and (node.attribute("axis") or group.attribute(conventions.key(name) + "indices")):
        statement = Statement(skip="an axis")
    return _with_scaling(statement, node)


def is_signal(node: Node) -> bool:
    group = node.group
    if not group.text("nxclass"):
        return False
    return bool(node.attribute("signal")) or node.whole.name in (group.text("signal"), *group.names("auxiliarysignals"))


def axes_of(node: Node) -> list[list[Node]]:
    """For each axis of a dataset, the coordinates that its group declares, with the default one first."""
    group, shape = node.group, node.shape or ()
    axes: list[list[Node]] = [[] for _ in shape]
    signal = group.members.get(group.text("signal") or "")
    if not (is_signal(node) or (signal and signal.shape == shape)):
        return axes
    named = group.names("axes")
    for member in (member for member in _declared_axes(group) if member is not node):
        possible = [axis for axis, length in enumerate(shape) if member.size - length in (0, 1)]
        stated = [int(axis) for axis in group.numbers(conventions.key(member.name) + "indices")]
        if not stated and member.name in named:
            stated = [named.index(member.name)] if len(named) == len(shape) else possible
        elif not stated and (old := member.attribute("axis")):
            # Counted from 1 at the last axis, but writers differ, so a length that fits only one axis counts first.
            number = split_quantity(old.value)[0]
            stated = possible if len(possible) == 1 else [axis for axis in possible if axis == len(shape) - number]
        if len(stated) == 1 and stated[0] in possible:
            axes[stated[0]].append(member)
    return axes


@lru_cache(1)
def _declared_axes(group: Node) -> list[Node]:
    named = group.names("axes")
    found = (
        member
        for name, member in group.members.items()
        if member.is_vector
        and (name in named or member.attribute("axis") or group.attribute(conventions.key(name) + "indices"))
    )
    return sorted(found, key=lambda member: (member.name not in named, not member.attribute("primary")))


def _with_scaling(statement: Statement, node: Node) -> Statement:
    """Unlike in CF, the offset is added before scaling."""
    own, group = conventions.key(node.whole.name), node.group
    prefixes = [] if group.text("nxclass") != "NXdata" else [own, ""] if is_signal(node) else [own]
    for holder, prefix in [*((group, prefix) for prefix in prefixes), (node, "")]:
        scale, offset = holder.numbers(prefix + "scalingfactor"), holder.numbers(prefix + "offset")
        # On a dataset, `offset` alone belongs to a transformation.
        if len(scale) <= 1 and len(offset) <= 1 and (scale or (offset and holder is group)):
            factor = float(scale[0] if scale else 1)
            return replace(statement, scale=factor, offset=factor * (offset[0] if offset else 0))
    return statement
