"""NWB: a TimeSeries should have time first, and value = data * conversion * channel_conversion + offset."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from measdenoise.io.hdf5.attributes import plain
from measdenoise.io.hdf5.node import Node, Statement

WIDER = 2  # a matrix with this many times more columns than rows may well be transposed
_NOT_SIGNALS = (
    (r".*(Image|ImageMask|Photon|Optical)Series", "images"),
    (r"(Index|Interval|Annotation)Series", "flags"),
    (r"SpikeEventSeries|.*Events", "a list of events"),
)


def read(node: Node) -> Statement | None:
    series = node.group
    if not (series.text("neurodatatype") or node.root.fact("nwbversion")):
        return None
    stamps = series.members.get("timestamps")
    if node is stamps:
        return Statement("the NWB standard", skip="a time axis", units=node.text("unit") or "seconds")
    if not (stamps or "starting_time" in series.members):
        return None if "data" in series.members else Statement(skip="not part of a TimeSeries")
    kind = next((kind for name, kind in _NOT_SIGNALS if re.fullmatch(name, series.text("neurodatatype") or "")), None)
    if node.text("continuity") == "instantaneous":
        kind = "a list of events"
    data = series.members.get("data")
    axis = _time_axis(data, stamps) if data else 0
    samples = data.shape[axis or 0] if data and data.shape else None
    of_other_length = samples and node.shape and (axis is None or node.shape[0] != samples)
    if node is not data and (node.name == "control" or of_other_length):
        kind = "describes a TimeSeries"
    statement = Statement(series.path, skip=kind, axis=axis if node is data else 0, time=stamps, time_units="seconds")
    factors = series.members.get("channel_conversion")
    return _with_channel_conversion(statement, node, factors) if factors and node is data else statement


def _time_axis(data: Node, stamps: Node | None) -> int | None:
    """The axis that the lists of times and channels show to be time, if any. Writers allow a transposed matrix."""
    shape = data.shape or ()
    if len(shape) != 2:
        return 0
    if stamps and stamps.size in shape:
        return shape.index(stamps.size)
    for name in ("electrodes", "rois", "channel_conversion"):
        if (channels := data.group.members.get(name)) and channels.size in shape:
            return 0 if channels.size == shape[1] else 1
    return 0 if shape[1] < WIDER * shape[0] else None


def _with_channel_conversion(statement: Statement, data: Node, factors: Node) -> Statement:
    shape = (data.shape or ())[:: -1 if statement.axis == 1 else 1]
    if not factors.is_numeric or factors.size != (shape[1] if len(shape) > 1 else 1):
        return replace(statement, units="", note=f"{factors.path} does not fit the data, so the unit is unknown")
    [conversion], [offset] = data.numbers("conversion")[:1] or [1.0], data.numbers("offset")[:1] or [0.0]
    listed = plain(factors.read())
    each = listed if isinstance(listed, list) else [listed]
    scale = tuple(conversion * factor for factor in each for _ in range(math.prod(shape[2:])))
    return replace(statement, scale=scale, offset=float(offset))
