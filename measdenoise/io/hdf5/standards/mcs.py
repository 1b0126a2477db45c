"""Multi Channel Systems: the rows of the table InfoChannel describe those of ChannelData."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from measdenoise.io.hdf5.attributes import plain
from measdenoise.io.hdf5.node import Node, Statement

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
    listing = node.group.members.get("ChannelDataTimeStamps")
    rows = listing.read() if listing and listing.is_numeric and listing.size >= 3 else None
    segments = _segments(rows) if rows is not None and rows.size > 3 else ()
    if segments is None:
        rate = None
    return Statement(
        table.path,
        axis=1,
        rate=rate,
        start=0.0 if rows is None else float(rows.flat[0]) * MICROSECOND,
        units=units.pop() if len(units) == 1 and scale.all() and units != {"NoUnit"} else "",
        scale=tuple(scale.tolist()) if scale.all() else None,
        offset=tuple((0.0 - info["ADZero"] * scale).tolist()),
        labels=tuple(str(plain(label)) for label in info["Label"]),
        note="ChannelDataTimeStamps is not a list of segments, so time is unknown" if segments is None else None,
        time=listing if segments and rate else None,
        segments=segments or (),
    )


def _segments(rows: NDArray[Any]) -> tuple[tuple[int, float], ...] | None:
    """Where and when each segment starts, from rows of its time in microseconds and its first and last sample."""
    if rows.shape[1:] != (3,) or rows[0, 1] != 0 or not np.all(rows[1:, 1] > rows[:-1, 1]):
        return None
    return tuple((int(first), time * MICROSECOND) for time, first, _ in rows.tolist())
