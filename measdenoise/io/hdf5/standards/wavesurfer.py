"""WaveSurfer: value = a cubic of the stored count, over the channel's scale. The header lists idle channels too."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from measdenoise.io.hdf5.node import Node, Statement

FULL_SCALE = 2.0**15
_LISTS = ("isaichannelactive", "aichannelnames", "aichannelunits", "aichannelscales")


def read(node: Node) -> Statement | None:
    header, shape = node.root.members.get("header"), node.shape or ()
    if node.name != "analogScans" or not header or len(shape) != 2:
        return None
    lists = [header.listed(key) for key in _LISTS]
    active = [channel for is_active, *channel in zip(*lists, strict=False) if is_active]
    if len(active) != shape[0]:
        return None
    names, units, scales = zip(*active, strict=True)
    statement = Statement(header.path, axis=1, labels=tuple(map(str, names)), units="")
    listed = header.listed("aiscalingcoefficients")
    numbers = all(isinstance(each, float) for each in (*listed, *scales))
    if not (node.is_integer and numbers and all(scales) and len(listed) == 4 * len(active)):
        return statement
    offset, gain, square, cube = np.reshape(listed, (-1, 4)).T
    if not np.all(abs(square) * FULL_SCALE**2 + abs(cube) * FULL_SCALE**3 < abs(gain)):
        return replace(statement, note="the calibration is a curve, which is not applied, so values are in counts")
    return replace(
        statement,
        units=str(units[0]) if len(set(units)) == 1 else "",
        scale=tuple((gain / scales).tolist()),
        offset=tuple((offset / scales).tolist()),
        note="the calibration's square and cubic terms are left out: they come to less than one count",
    )
