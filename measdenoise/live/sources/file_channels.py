"""A file's channels as groups, for the two sources that read files."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from measdenoise.data.time_choice import TIME_KEYS
from measdenoise.io.hdf5.channel import Channel
from measdenoise.io.hdf5.records import Source
from measdenoise.live.source import LONGEST_NAME, Group, SourceOptions


def time_keywords(options: SourceOptions) -> dict[str, Any]:
    return {key: getattr(options, key) for key in TIME_KEYS}


def columns_by_dataset(channels: Iterable[Channel]) -> dict[Source, list[int]]:
    columns: dict[Source, list[int]] = {}
    for channel in channels:
        columns.setdefault(channel.source, []).append(channel.column)
    return columns


def group_of(source: Source, columns: list[int]) -> Group:
    """As in a batch run, timestamps count before the rate."""
    names = tuple((source.labels and source.labels[at]) or source.channel_name(at) for at in columns)
    name, units = source.name[-LONGEST_NAME:], (source.units and source.units[:LONGEST_NAME],) * len(columns)
    names = tuple(each[-LONGEST_NAME:] for each in names)
    if stamps := source.timestamps:
        return Group(name, names, units, None, True, stamps.units)
    return Group(name, names, units, source.rate.hertz if source.rate else None)
