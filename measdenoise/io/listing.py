"""The contents of a file as plain data, which `info` fetches from an isolated process."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from measdenoise.data.channels import Channel, OpenInputs
from measdenoise.data.time_choice import TimeChoices
from measdenoise.io.opening import open_file

_PROPERTIES = ("name", "dataset", "samples", "rate", "time", "units", "time_units", "field", "column", "label")


def listing(path: Path, about_time: Mapping[str, Any], follow_links: bool) -> dict[str, Any]:
    """The contents of a file, in the form that `info --json` prints."""
    contents = open_file(path, TimeChoices(about_time, {}), follow_links)
    with OpenInputs() as inputs:
        channels = [_describe(channel, inputs) for channel in contents.channels]
    return {
        "file": str(contents.file),
        "channels": channels,
        "skipped": [{"name": entry.name, "reason": entry.reason, "fault": entry.fault} for entry in contents.skipped],
    }


def _describe(channel: Channel, inputs: OpenInputs) -> dict[str, object]:
    group, stamps = channel.group, channel.group.timestamps
    scale, offset = (each if math.isfinite(each) else None for each in inputs.reader(group).scaling(channel.column))
    return {name: getattr(channel, name) for name in _PROPERTIES} | {
        "shape": group.layout.shape,
        "time_axis": group.layout.axis,
        "dtype": group.dtype,
        "scale": scale,
        "offset": offset,
        "start": group.rate.start if group.rate and not stamps else None,
        "rate_from": group.rate.origin if group.rate else None,
        "time_from": stamps.name if stamps else None,
        "units_from": group.units_from,
        "notes": group.notes,
    }
