"""Multi Channel Systems: the rows of the table InfoChannel describe those of ChannelData."""

from __future__ import annotations

import numpy as np

from measdenoise.hdf5.attributes import plain
from measdenoise.hdf5.node import Node
from measdenoise.hdf5.statement import Statement

MICROSECOND = 1e-6
_NEEDED = {"RowIndex", "Label", "Unit", "Exponent", "ADZero", "Tick", "ConversionFactor"}


def read(node: Node) -> Statement | None:
    table = node.group.members.get("InfoChannel")
    if not (table and table.dtype and set(table.dtype.names or ()) >= _NEEDED):
        return None
    if node.name != "ChannelData":
        return Statement(skip="describes a stream")
    info, shape = table.read(), node.shape or ()
    if info is None or len(shape) != 2 or sorted(info["RowIndex"].tolist()) != list(range(shape[0])):
        return None
    info = info[np.argsort(info["RowIndex"])]
    scale = info["ConversionFactor"] * 10.0 ** info["Exponent"]
    ticks, units = set(info["Tick"].tolist()), {plain(unit) for unit in info["Unit"]}
    rate = 1 / MICROSECOND / ticks.pop() if len(ticks) == 1 and min(ticks) > 0 else None
    segments = node.group.members.get("ChannelDataTimeStamps")
    rows = segments.read() if segments and segments.is_numeric and segments.size >= 3 else None
    return Statement(
        table.path,
        axis=1,
        rate=rate,
        start=0.0 if rows is None else float(rows.flat[0]) * MICROSECOND,
        units=units.pop() if len(units) == 1 and scale.all() and units != {"NoUnit"} else "",
        scale=tuple(scale.tolist()) if scale.all() else None,
        offset=tuple((0.0 - info["ADZero"] * scale).tolist()),
        labels=tuple(str(plain(label)) for label in info["Label"]),
        note="recorded in segments, whose pauses the time axis omits" if rows is not None and rows.size > 3 else None,
    )
