"""SNIRF: each `dataTimeSeries` is time by channels, and its neighbours give its times, unit and offsets."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from measdenoise.data.units import seconds_per
from measdenoise.io.hdf5.attributes import plain
from measdenoise.io.hdf5.node import Node, Statement


def read(node: Node) -> Statement | None:
    if not (node.path.startswith("/nirs") and "formatVersion" in node.root.members):
        return None
    if node.name != "dataTimeSeries":
        return None if node.name == "time" else Statement(skip="describes the recording")
    block, statement = node.group, _timing(node)
    if len(units := _units(block)) > 1:
        statement = replace(statement, units="", note="its channels differ in `dataUnit`, so no unit is given")
    elif units:
        statement = replace(statement, units=units.pop())
    if (offsets := block.members.get("dataOffset")) and offsets.is_numeric:
        statement = replace(statement, scale=1.0, offset=tuple(map(float, _values(offsets))))
    return statement


def _timing(node: Node) -> Statement:
    """The time base. The dataset `time` has either an entry for each sample, or only the start and the spacing."""
    block, time = node.group, node.group.members.get("time")
    unit = block.group.text("timeunit") or "s"
    if time and time.shape and time.size == (node.shape or (0,))[0]:
        return Statement(time.path, axis=0, time=time, time_units=unit)
    if not (time and time.is_numeric and time.size == 2):
        return Statement(block.path)
    (start, spacing), seconds = _values(time), seconds_per(unit)
    if not (seconds and spacing > 0):
        return Statement(time.path, axis=0, note=f"a spacing of {spacing} {unit} is no interval; give --rate")
    return Statement(time.path, axis=0, rate=1 / spacing / seconds, start=start * seconds)


def _units(block: Node) -> set[str]:
    """The units of a block's channels, with "" for one that has none. An auxiliary block states its own."""
    lists = [member for name, member in block.members.items() if name.startswith("measurementList")]
    stated = (holder.members.get("dataUnit") for holder in lists or [block])
    return {unit if isinstance(unit, str) else "" for each in stated for unit in (_values(each) if each else [""])}


def _values(node: Node) -> list[Any]:
    values = plain(node.read())
    return values if isinstance(values, list) else [values]
