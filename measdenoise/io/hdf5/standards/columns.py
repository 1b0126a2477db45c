"""A 2-D array whose columns are named in an attribute, as home-made loggers write it."""

from __future__ import annotations

from dataclasses import replace

from measdenoise.data import conventions
from measdenoise.io.hdf5.node import Node, Statement


def read(node: Node) -> Statement | None:
    fact, shape = node.fact(*conventions.COLUMN_NAMES), node.shape or ()
    if not fact or len(shape) != 2:
        return None
    listed = fact.value.split(",") if isinstance(fact.value, str) else fact.value
    if not isinstance(listed, list) or shape.count(len(listed)) != 1:
        return None
    labels, axis = tuple(str(name).strip() for name in listed), 1 - shape.index(len(listed))
    statement = Statement(fact.origin, axis=axis, labels=labels, skip_columns=other_columns(node, labels))
    clocks = [column for column, label in enumerate(labels) if conventions.is_time_name(label)]
    if len(clocks) != 1:
        return statement
    return replace(statement, time=node, time_column=clocks[0], time_units=conventions.unit_in_name(labels[clocks[0]]))


def other_columns(node: Node, labels: tuple[str, ...]) -> dict[int, str]:
    """The columns whose names say that they are not measurements."""
    kinds = (
        "a time axis" if conventions.is_time_name(label) else node.is_integer and conventions.kind_by_name(label)
        for label in labels
    )
    return {column: kind for column, kind in enumerate(kinds) if kind}
