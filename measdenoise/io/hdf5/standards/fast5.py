"""Oxford Nanopore's fast5, with one read or many: pA = (stored + offset) * range / digitisation."""

from __future__ import annotations

from measdenoise.io.hdf5.node import Node, Statement

_KEYS = ("range", "digitisation", "offset", "samplingrate")


def read(node: Node) -> Statement | None:
    if not node.root.attribute("fileversion"):
        return None
    places = (holder.find(name) for holder in node.lineage() for name in ("channel_id", "UniqueGlobalKey/channel_id"))
    channel = next(filter(None, places), None)
    numbers = [number for key in _KEYS for number in channel.numbers(key)] if channel else []
    if not channel or len(numbers) != len(_KEYS) or min(numbers[1], numbers[3]) <= 0:
        return None
    if node.name != "Signal":
        return Statement(skip="the result of an analysis")
    span, levels, offset, rate = numbers
    [first_sample] = node.group.numbers("starttime")[:1] or [0]
    scale = span / levels
    return Statement(channel.path, rate=rate, start=first_sample / rate, units="pA", scale=scale, offset=offset * scale)
