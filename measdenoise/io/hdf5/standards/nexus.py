"""NeXus: NXdata, with its signal and axes named on the group or, in the old style, on the datasets; and NXlog."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from measdenoise.data import conventions
from measdenoise.data.units import split_quantity
from measdenoise.io.hdf5.node import Node, Statement
from measdenoise.io.hdf5.records import Companion

_LOGGED = ("value", "raw_value")
# The endings of the fields that correct another, as in `voltage_offset`.
_ROLES = ("offset", "scaling_factor", "mask", "weights")
_SCALING = {"offset", "scaling_factor"}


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
    elif _corrects_another(node):
        statement = Statement(skip="corrects another field")
    elif nexus_class == "NXlog" and name.startswith("cue_"):
        statement = Statement(skip="an index")
    elif nexus_class == "NXlog" and name in _LOGGED and (time := group.members.get("time")):
        statement = Statement(group.path, axis=0 if node.shape and node.shape[0] == time.size else None, time=time)
    elif not is_signal(node) and (node.attribute("axis") or group.attribute(conventions.key(name) + "indices")):
        statement = Statement(skip="an axis")
    return _with_corrections(statement, node)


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


def companions_of(node: Node) -> tuple[Companion, ...]:
    """The arrays beside a field that correct it, in the order in which they apply, but for any that do not fit."""
    companions = []
    for role in _ROLES if node.group.text("nxclass") else ():
        if isinstance(array := _correction(node, role), Node) and (axes := _matching_axes(array, node)):
            companions.append(Companion(role, array.location, axes))
    return tuple(companions)


def _with_corrections(statement: Statement, node: Node) -> Statement:
    """Add a field's offset and factor, unless they are arrays. Unlike in CF, the offset comes before the factor."""
    stated = {role: found for role in _ROLES if (found := _correction(node, role))}
    numbers = {role: found[0] for role, found in stated.items() if isinstance(found, list) and len(found) == 1}
    if stated.keys() & _SCALING:
        factor = float(numbers.get("scaling_factor", 1))
        statement = replace(statement, scale=factor, offset=factor * numbers.get("offset", 0))
    if misfits := stated.keys() - (numbers.keys() & _SCALING) - {each.role for each in companions_of(node)}:
        note = f"its {' and '.join(sorted(misfits))} cannot be matched to its shape, and so cannot be applied"
        statement = replace(statement, note=note, units="" if misfits & _SCALING else None)
    return statement


def _correction(node: Node, role: str) -> Node | list[float]:
    """The array or the numbers that a field has in this role."""
    group, names = node.group, [f"{node.whole.name}_{role}"]
    if role in _SCALING and group.text("nxclass") == "NXdata" and is_signal(node):
        names.append(role)
    for name in names:
        member = group.members.get(name)
        if member and member.size > 1 and not _is_plotted(member):
            return member
        if numbers := group.numbers(conventions.key(name)):
            return numbers
    # On a dataset, `offset` alone belongs to a transformation.
    return node.numbers(conventions.key(role)) if role in _SCALING and node.numbers("scalingfactor") else []


def _corrects_another(node: Node) -> bool:
    members = node.group.members
    signal = members.get(node.group.text("signal") or "")
    fields = ((members.get(node.name.removesuffix(f"_{role}")), role) for role in _ROLES)
    candidates = [*fields, *((signal, role) for role in _SCALING)]
    return any(field and node.name.endswith(role) and _correction(field, role) is node for field, role in candidates)


def _is_plotted(node: Node) -> bool:
    """True for a signal or an axis, which corrects nothing: a scan may move `energy_offset` beside `energy`."""
    return is_signal(node) or node.name in node.group.names("axes")


def _matching_axes(array: Node, field: Node) -> tuple[int | None, ...] | None:
    """For each axis of `array`, the field's axis that it runs along. Of two that fit, the later counts, as in numpy."""
    if array.dtype is None or array.dtype.kind not in "biuf":
        return None
    own, shape = array.open().shape, field.open().shape  # These are as stored, also while a file grows.
    axes: list[int | None] = []
    free = list(range(len(shape)))
    for position, length in reversed(list(enumerate(own))):
        fitting = [axis for axis in free if shape[axis] == length and (axis == position or len(own) != len(shape))]
        if length > 1 and not fitting:
            return None
        axes.insert(0, fitting[-1] if length > 1 else None)
        free = free[: axes[0]]
    return tuple(axes)
