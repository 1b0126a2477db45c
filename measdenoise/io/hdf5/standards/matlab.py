"""MATLAB 7.3, in which text, logicals and sparse matrices all look like numbers."""

from __future__ import annotations

from measdenoise.io.hdf5.node import Node, Statement

_CLASSES = {"char": "text", "string": "text", "logical": "flags"}


def read(node: Node) -> Statement | None:
    if node.path.startswith(("/#refs#/", "/#subsystem#/")) or node.attribute("matlabobjectdecode"):
        return Statement(skip="MATLAB's own storage")
    if node.group.attribute("matlabsparse"):
        return Statement(skip="part of a sparse matrix")
    kind = _CLASSES.get(node.text("matlabclass") or "")
    return Statement(skip=kind) if kind else None
