"""LEGEND's LH5, in which a table has a row for each event, and only its waveforms run along time."""

from __future__ import annotations

from measdenoise.data import conventions
from measdenoise.io.hdf5.node import Node, Statement


def read(node: Node) -> Statement | None:
    if not node.attribute("datatype") or not any(map(_is_table, node.lineage())):
        return None
    if node.name == "values" and "dt" in node.group.members and len(node.shape or ()) == 2:
        return Statement(node.group.path, axis=1)
    if any(holder.name == "values" for holder in node.group.lineage()):
        return Statement(skip="waveforms that are encoded or of unequal lengths, which are not read")
    return Statement(skip=conventions.PER_EVENT)


def _is_table(node: Node) -> bool:
    return (node.text("datatype") or "").startswith("table{")
