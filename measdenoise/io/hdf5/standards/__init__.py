"""Layouts that take more than a table of names. Each module's `read` gives None for a dataset that is not its own."""

from __future__ import annotations

from functools import cache

from measdenoise.io.formats import load_plugins
from measdenoise.io.hdf5.node import Convention, Node, Statement
from measdenoise.io.hdf5.standards import (
    asdf,
    columns,
    datetimes,
    fast5,
    lh5,
    matlab,
    mcs,
    netcdf,
    nexus,
    nwb,
    pandas,
    pymodaq,
    snirf,
    wavesurfer,
)

ENTRY_POINTS = "measdenoise.conventions"
_BUILT_IN = (
    datetimes.read, nwb.read, nexus.read, pandas.read, matlab.read, mcs.read, fast5.read, pymodaq.read, lh5.read,
    asdf.read, wavesurfer.read, snirf.read, netcdf.read, columns.read,
)  # fmt: skip


def statement_about(node: Node) -> Statement:
    """What the first convention that knows this dataset says about it. Plugins are asked first."""
    if node.statement is None:
        node.statement = next(filter(None, (read(node) for read in (*plugins(), *_BUILT_IN))), Statement())
    return node.statement


@cache
def plugins() -> list[Convention]:
    return load_plugins(ENTRY_POINTS)
