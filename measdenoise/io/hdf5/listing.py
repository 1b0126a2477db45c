"""What an isolated process is asked about a file."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from measdenoise.data.patterns import with_groups
from measdenoise.data.time_choice import TimeChoices
from measdenoise.io.hdf5.attributes import readable_attributes
from measdenoise.io.hdf5.channel import Channel
from measdenoise.io.hdf5.contents import read_contents
from measdenoise.io.hdf5.opening import HDF5_FAILURES, OpenFiles
from measdenoise.io.hdf5.samples.companions import whole_scaling

_PROPERTIES = ("name", "dataset", "samples", "rate", "time", "units", "time_units", "field", "column", "label")


def listing(path: Path, about_time: Mapping[str, Any], follow_links: bool) -> dict[str, Any]:
    """Its contents as plain data, in the form that `info --json` prints."""
    contents = read_contents(path, TimeChoices(about_time, {}), follow_links)
    with OpenFiles() as files:
        channels = [_describe(channel, files) for channel in contents.channels]
    return {
        "file": str(contents.file),
        "channels": channels,
        "skipped": [{"name": entry.name, "reason": entry.reason, "fault": entry.fault} for entry in contents.skipped],
    }


def read_all_metadata(path: Path, follow_links: bool) -> None:
    """Read all that listing the file and copying its attributes would, only to see whether HDF5 survives it."""
    sources = read_contents(path, None, follow_links).sources
    places = {(each.location.file, name) for each in sources for name in with_groups(each.location.dataset)}
    with OpenFiles() as files:
        for file, name in places:
            with suppress(*HDF5_FAILURES):
                list(readable_attributes(files[file][name or "/"].id))


def _describe(channel: Channel, files: OpenFiles) -> dict[str, object]:
    source, stamps = channel.source, channel.source.timestamps
    scale = offset = None
    with suppress(*HDF5_FAILURES):  # a damaged array of factors must not hide the other channels
        scale, offset = (each if math.isfinite(each) else None for each in whole_scaling(files, source, channel.column))
    return {name: getattr(channel, name) for name in _PROPERTIES} | {
        "shape": source.layout.shape,
        "time_axis": source.layout.axis,
        "dtype": source.dtype,
        "scale": scale,
        "offset": offset,
        "start": source.rate.start if source.rate and not stamps else None,
        "rate_from": source.rate.origin if source.rate else None,
        "time_from": stamps.name if stamps else None,
        "units_from": source.units_from,
        "notes": source.notes,
    }
