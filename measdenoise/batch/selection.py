"""Turning channel names into the columns to denoise."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterable

from measdenoise.errors import ChannelError, InputError
from measdenoise.hdf5.channel import Channel
from measdenoise.hdf5.discovery import Contents
from measdenoise.hdf5.records import Source

SUGGESTIONS = 5

Selection = dict[Source, list[int]]


def select(contents: Contents, names: Iterable[str | Channel] | str | Channel | None) -> Selection:
    """The columns of each source that `names` ask for; with None, every measurement channel."""
    if names is None:
        if not contents.channels:
            raise InputError(f"{contents.file}: no channel to denoise; {_what_it_holds(contents)}")
        channels = contents.channels
    else:
        index = _Index(contents)
        wanted = [names] if isinstance(names, str | Channel) else names
        channels = [found for name in wanted for found in index.find(name.name if isinstance(name, Channel) else name)]
        if not channels:
            raise ChannelError("channels is empty; name at least one, or pass None for all")
    columns: dict[Source, set[int]] = {}
    for channel in channels:
        columns.setdefault(channel.source, set()).add(channel.column)
    return {source: sorted(chosen) for source, chosen in columns.items()}


class _Index:
    """Finds a dataset or one column by its name. Names are taken literally, so brackets and colons are safe."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._listed: dict[str, list[Channel]] = {}
        for channel in contents.channels:
            self._listed.setdefault(channel.source.name, []).append(channel)
        self._sources = {entry.source.name: entry.source for entry in contents.skipped if entry.source}
        self._sources |= {name: channels[0].source for name, channels in self._listed.items()}

    def find(self, written: str) -> list[Channel]:
        name = written.removeprefix("/")
        if source := self._sources.get(name):
            return self._listed.get(name) or [Channel(source, column) for column in range(source.layout.channels)]
        parts = re.fullmatch(r"(.*)\[([\d:, ]{1,200})\]", name, re.DOTALL)
        if parts and (source := self._sources.get(parts[1])):
            return [self._column(source, parts[2].replace(" ", "").split(","), written)]
        for entry in self._contents.skipped:
            if entry.name == name:
                raise ChannelError(f"{self._contents.file}: {written!r} cannot be denoised: {entry.reason}")
        raise ChannelError(f"{self._contents.file}: no channel named {written!r}; {self._alternatives(name)}")

    def _column(self, source: Source, indices: list[str], written: str) -> Channel:
        layout = source.layout
        if len(indices) == len(layout.shape) and indices.pop(layout.axis) == ":":
            column = 0
            for index, length in zip(indices, layout.channel_shape, strict=True):
                if not index.isdecimal() or int(index) >= length:
                    break
                column = column * length + int(index)
            else:
                return Channel(source, column)
        span = " to ".join(dict.fromkeys((source.channel_name(0), source.channel_name(layout.channels - 1))))
        raise ChannelError(f"{self._contents.file}: no channel named {written!r}; that dataset holds {span}")

    def _alternatives(self, name: str) -> str:
        if not self._listed:
            return _what_it_holds(self._contents)
        close = [other for other in self._listed if name.lower() in other.lower()]
        if close := close or difflib.get_close_matches(name, self._listed, SUGGESTIONS):
            return f"did you mean {' or '.join(map(repr, close[:SUGGESTIONS]))}?"
        more = " and more, which `measdenoise info` lists" if len(self._listed) > SUGGESTIONS else ""
        return f"it has {', '.join(map(repr, list(self._listed)[:SUGGESTIONS]))}{more}"


def _what_it_holds(contents: Contents) -> str:
    if not contents.skipped:
        return "the file holds no datasets"
    reasons = Counter(entry.reason for entry in contents.skipped).most_common(SUGGESTIONS)
    return "skipped: " + ", ".join(f"{count} ({reason})" for reason, count in reasons)
