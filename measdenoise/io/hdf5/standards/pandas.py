"""pandas stores, in their fixed and table formats, and PyTables' time columns."""

from __future__ import annotations

import re
from dataclasses import replace

from h5py import h5t

from measdenoise.data import conventions
from measdenoise.io.hdf5.attributes import plain
from measdenoise.io.hdf5.node import Node, Statement
from measdenoise.io.hdf5.standards.columns import other_columns

UNIX_EPOCH = " since 1970-01-01"
_TIME_KIND = re.compile(r"(datetime|timedelta)64(?:\[(\w+).*)?", re.DOTALL)
# Tables keep their names in pickles. Those are never loaded: only plain names are matched in them, as text.
_NAME = r"V([^\n\\]*)\np\d+\na"
_INDEX_NAME = re.compile(r"Vindex_name\np\d+\nV([^\n\\]*)\n")
_NAMES = re.compile(rf"\(lp\d+\n(?:{_NAME})*\.")


def read(node: Node) -> Statement | None:
    if node.type_class == h5t.TIME:
        return Statement("its type", skip="a time axis", units="seconds" + UNIX_EPOCH)
    if node.root.attribute("pytablesformatversion") and "/_i_" in node.path:
        return Statement(skip="an index")
    holder = node.group
    store = holder.group if holder.shape is not None else holder
    if not store.attribute("pandastype"):
        return None
    node = node.whole
    if units := _time_units(node):
        return Statement(store.path, skip="a time axis", units=units)
    blocks = [member for member in holder.members.values() if _is_block(member)]
    if node not in blocks:
        return Statement(skip="an index")
    if _kind(node) == "bool" or "category" in (holder.text(conventions.key(node.name) + "meta") or ""):
        return Statement(skip="flags")
    labels = _labels(node)
    statement = Statement(store.path, axis=0, labels=labels, skip_columns=other_columns(node, labels))
    return _with_time(statement, holder, blocks)


def _with_time(statement: Statement, holder: Node, blocks: list[Node]) -> Statement:
    """Add the time base: the index if it holds times, and otherwise the one column that does."""
    index = holder.members.get("index") or holder.members.get("axis1")
    if index and index.is_numeric:
        pickled = _INDEX_NAME.search(holder.group.text("info") or "")
        name = index.text("name") or (pickled[1] if pickled else "")
        if _time_units(index) or conventions.is_time_name(name):
            return replace(statement, time=index, time_units=_time_units(index) or conventions.unit_in_name(name))
    found = [
        (block, column, _time_units(block) or conventions.unit_in_name(label))
        for block in blocks
        for column, label in enumerate(_labels(block) or [""] * (block.size // max((block.shape or (1,))[0], 1)))
        if block.is_numeric and (_time_units(block) or conventions.is_time_name(label))
    ]
    if len(found) != 1:
        return statement
    block, column, units = found[0]
    return replace(statement, time=block, time_column=column if len(block.shape or ()) == 2 else None, time_units=units)


def _is_block(node: Node) -> bool:
    return node.name != "index" if node.location.field else bool(re.fullmatch(r"(block\d+_)?values", node.name))


def _kind(node: Node) -> str:
    if node.location.field:
        own = conventions.key(node.name)
        return node.group.text(own + "dtype", own + "kind") or ""
    return node.text("valuetype", "kind") or ""


def _time_units(node: Node) -> str | None:
    match = _TIME_KIND.fullmatch(_kind(node))
    return (match[2] or "ns") + UNIX_EPOCH * (match[1] == "datetime") if match else None


def _labels(block: Node) -> tuple[str, ...]:
    shape, names = block.shape or (), []
    if block.location.field:
        stored = block.group.text(conventions.key(block.name) + "kind") or ""
        names = re.findall(_NAME, stored) if _NAMES.fullmatch(stored) else []
    elif (items := block.group.members.get(block.name.replace("values", "items"))) and items.text("kind") == "string":
        listed = plain(items.read())
        names = listed if isinstance(listed, list) else [listed]
    return tuple(map(str, names)) if len(shape) == 2 and len(names) == shape[1] else ()
