"""A file's channels as groups, for the two sources that read files."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from measdenoise.data.channels import Channel, ChannelGroup
from measdenoise.data.time_choice import TIME_KEYS
from measdenoise.live.source import LONGEST_NAME, Group, SourceOptions


def time_keywords(options: SourceOptions) -> dict[str, Any]:
    return {key: getattr(options, key) for key in TIME_KEYS}


def columns_by_group(channels: Iterable[Channel]) -> dict[ChannelGroup, list[int]]:
    columns: dict[ChannelGroup, list[int]] = {}
    for channel in channels:
        columns.setdefault(channel.group, []).append(channel.column)
    return columns


def live_group(group: ChannelGroup, columns: list[int]) -> Group:
    """These columns as the monitor knows them. As in a batch run, timestamps count before the rate."""
    names = tuple(((group.labels and group.labels[at]) or group.channel_name(at))[-LONGEST_NAME:] for at in columns)
    name = group.name[-LONGEST_NAME:]
    units = (group.units and group.units[:LONGEST_NAME],) * len(columns)
    if stamps := group.timestamps:
        return Group(name, names, units, None, True, stamps.units)
    return Group(name, names, units, group.rate.hertz if group.rate else None)
