"""ASDF, the seismic format, whose waveforms start at a number of nanoseconds since 1970."""

from __future__ import annotations

from measdenoise.io.hdf5.node import Node, Statement


def read(node: Node) -> Statement | None:
    if not (node.path.startswith("/Waveforms/") and node.root.text("fileformat") == "ASDF"):
        return None
    rate, start = node.numbers("samplingrate"), node.numbers("starttime")
    return Statement(f"{node.path}@sampling_rate", rate=rate[0], start=start[0] / 1e9) if rate and start else None
