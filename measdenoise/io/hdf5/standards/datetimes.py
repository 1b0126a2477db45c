"""NumPy's dates and durations, as h5py stores them in an opaque type, or DASCore as integers with a mark."""

from __future__ import annotations

import numpy as np
from h5py import h5t

from measdenoise.io.hdf5.node import Node, Statement

_UNITS = {"D": "days", "h": "h", "m": "min", "s": "s", "ms": "ms", "us": "us", "ns": "ns", "ps": "ps"}


def read(node: Node) -> Statement | None:
    if not node.is_integer:
        return None
    if node.type_class == h5t.OPAQUE:
        dtype = node.open().dtype
        for name in node.location.field:
            dtype = dtype[name]
    elif any(node.numbers("isdatetime64")):
        dtype = np.dtype("datetime64[ns]")
    else:
        return None
    code, multiple = np.datetime_data(dtype.base)
    units = _UNITS.get(code, "") if multiple == 1 else ""
    epoch = " since 1970-01-01" if units and dtype.base.kind == "M" else ""
    return Statement("its type", skip="a time axis", units=units + epoch)
