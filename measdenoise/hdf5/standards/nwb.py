"""NWB: a TimeSeries has time first, and value = data * conversion * channel_conversion + offset."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from measdenoise.hdf5.attributes import plain
from measdenoise.hdf5.node import Node
from measdenoise.hdf5.statement import Statement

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
    if node.name == "control" or (data and data.shape and node.shape and data.shape[0] != node.shape[0]):
        kind = "describes a TimeSeries"
    statement = Statement(series.path, skip=kind, axis=0, time=stamps, time_units="seconds")
    factors = series.members.get("channel_conversion")
    return _with_channel_conversion(statement, node, factors) if factors and node is data else statement


def _with_channel_conversion(statement: Statement, data: Node, factors: Node) -> Statement:
    shape = data.shape or ()
    if not factors.is_numeric or factors.size != (shape[1] if len(shape) > 1 else 1):
        return replace(statement, units="", note=f"{factors.path} does not fit the data, so the unit is unknown")
    [conversion], [offset] = data.numbers("conversion")[:1] or [1.0], data.numbers("offset")[:1] or [0.0]
    listed = plain(factors.read())
    each = listed if isinstance(listed, list) else [listed]
    scale = tuple(conversion * factor for factor in each for _ in range(math.prod(shape[2:])))
    return replace(statement, scale=scale, offset=float(offset))
