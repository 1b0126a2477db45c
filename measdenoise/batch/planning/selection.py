"""Turning channel names into the columns to denoise."""

from __future__ import annotations

import difflib
from collections import Counter

from measdenoise.data.channels import Channel, ChannelGroup, Contents, Skipped
from measdenoise.data.patterns import Patterns, split_column, tidy, with_groups
from measdenoise.errors import ChannelError, InputError

SUGGESTIONS = 5


def select(contents: Contents, names: list[str] | None) -> tuple[list[Channel], list[Skipped]]:
    """The channels that `names` ask for, and the faults that they run into. None asks for every measurement."""
    faults = [entry for entry in contents.skipped if entry.fault]
    if names is None:
        if not (contents.channels or faults):
            raise InputError(f"{contents.file}: no channel to denoise; {_what_it_holds(contents)}")
        return contents.channels, faults
    if not names:
        raise ChannelError("channels is empty; name at least one, or pass None for all")
    index, patterns = _Index(contents), Patterns(names)
    faults = [entry for entry in faults if not entry.group and patterns.matching(with_groups(entry.name))]
    met = {position for entry in faults for position in patterns.matching(with_groups(entry.name))}
    columns: dict[ChannelGroup, set[int]] = {}
    for position, name in enumerate(names):
        found = index.find(name)
        if not found and position not in met:
            raise index.refusal(name)
        for channel in found:
            columns.setdefault(channel.group, set()).add(channel.column)
    return [Channel(group, column) for group, chosen in columns.items() for column in sorted(chosen)], faults


class _Index:
    """Finds channels by name. An exact name counts first, and reaches what is skipped by default too."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._listed: dict[str, list[Channel]] = {}
        for channel in contents.channels:
            self._listed.setdefault(channel.group.name, []).append(channel)
        self._groups = {group.name: group for group in contents.groups}

    def find(self, written: str) -> list[Channel]:
        name = written.strip("/")
        if group := self._groups.get(name):
            return self._listed.get(name) or group.channels()
        dataset, indices = split_column(name)
        if (group := self._groups.get(dataset)) and (column := group.layout.channel_at(indices)) is not None:
            return [Channel(group, column)]
        pattern = Patterns([written])
        return [channel for channel in self._contents.channels if pattern.matching(channel.aliases)]

    def refusal(self, written: str) -> ChannelError:
        name, file = tidy(written), self._contents.file
        if group := self._groups.get(split_column(name)[0]):
            span = " to ".join(dict.fromkeys((group.channel_name(0), group.channel_name(group.layout.channels - 1))))
            return ChannelError(f"{file}: no channel named {written!r}; that dataset holds {span}")
        for entry in self._contents.skipped:
            if entry.name in (name, split_column(name)[0]):
                return ChannelError(f"{file}: {written!r} cannot be denoised: {entry.reason}")
        return ChannelError(f"{file}: no channel named {written!r}; {self._alternatives(name)}")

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
