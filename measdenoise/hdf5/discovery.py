"""Listing the channels of a file, and what was left out and why."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from measdenoise.errors import InputError
from measdenoise.hdf5 import conventions, screening
from measdenoise.hdf5.channel import Channel
from measdenoise.hdf5.describing import choose_axis, describe, with_choice
from measdenoise.hdf5.opening import open_input, reporting_damage
from measdenoise.hdf5.output_format import SIGNAL, VERSION_ATTRIBUTE
from measdenoise.hdf5.records import Source
from measdenoise.hdf5.time_axes import TimeAxes, declared_coordinates
from measdenoise.hdf5.time_choice import TimeChoices
from measdenoise.hdf5.tree import Node, Tree


@dataclass(frozen=True)
class Skipped:
    """Something that is not denoised by default.

    Attributes:
        source: If there is one, it can still be asked for by name.
        fault: True if it may be a measurement that cannot be read, which a run reports as a failure.
    """

    name: str
    reason: str
    source: Source | None = None
    fault: bool = False


@dataclass(frozen=True)
class Contents:
    """What a file holds, and the other files that its links lead to."""

    file: Path
    channels: list[Channel]
    skipped: list[Skipped]
    linked_files: list[Path]

    @property
    def sources(self) -> list[Source]:
        """Everything that can be denoised, by default or on request."""
        listed = [channel.source for channel in self.channels]
        return list(dict.fromkeys(listed + [entry.source for entry in self.skipped if entry.source]))


def list_channels(
    path: str | os.PathLike[str],
    *,
    rate: float | None = None,
    axis: int | None = None,
    time: str | None = None,
    time_units: str | None = None,
    follow_links: bool = False,
) -> list[Channel]:
    """The measurement channels of an HDF5 file. Only metadata and the first samples of each dataset are read.

    Args:
        path: The file.
        rate: A sample rate in Hz, to use in place of any time base in the file.
        axis: The axis along which time runs in datasets of several channels.
        time: The dataset, field or column of timestamps, to use for every dataset of its length. A name without a
            leading slash is looked for beside each dataset, and then in each group above it.
        time_units: The unit of the timestamps, such as "ms", in place of what the file says.
        follow_links: Also follow links, virtual datasets and external storage that lead out of the file's folder.
    """
    choices = TimeChoices({"rate": rate, "axis": axis, "time": time, "time_units": time_units}, {})
    return read_contents(path, choices, follow_links).channels


def read_contents(
    path: str | os.PathLike[str], choices: TimeChoices | None = None, follow_links: bool = False
) -> Contents:
    """As `list_channels`, with everything else in the file and the reason why it is no channel."""
    with open_input(Path(path)) as file, reporting_damage(Path(path), "its list of contents"):
        survey = _Survey(Path(path).absolute(), Tree(file), choices or TimeChoices({}, {}))
        channels, skipped = survey.sort_out()
    return Contents(Path(path), channels, sorted(skipped, key=lambda entry: entry.name), [])


class _Survey:
    """Describes every dataset first, since whether one is a channel can depend on the others."""

    def __init__(self, path: Path, tree: Tree, choices: TimeChoices) -> None:
        self._choices = choices
        self._path, self._tree, self._time_axes = path, tree, TimeAxes(tree)
        self._unusable = dict(tree.unreachable)
        self._sources: dict[Node, Source] = {}
        for node in tree.datasets:
            found = screening.unusable_because(node) or self._describe(node, choices.for_dataset(node.path[1:]).axis)
            if isinstance(found, str):
                self._unusable[node.path] = found
            else:
                self._sources[node] = found
        if sum(source.layout.channels for source in self._sources.values()) > 10 * screening.MOST_CHANNELS:
            raise InputError(f"{path}: holds more than {10 * screening.MOST_CHANNELS:,} channels, which is the limit")
        self._coordinates = {other.identity for node in self._sources for other in declared_coordinates(node)}
        self._any_timed = any(source.has_time_base for source in self._sources.values())
        self._lengths_under: dict[Node, set[int]] = defaultdict(set)
        for node, source in self._sources.items():
            for group in node.lineage():
                self._lengths_under[group].add(source.layout.samples)

    def sort_out(self) -> tuple[list[Channel], list[Skipped]]:
        channels = []
        skipped = [Skipped(path.removeprefix("/"), reason) for path, reason in self._unusable.items()]
        listed: dict[int, str] = {}
        # Of several names for one dataset, that with a time base is listed.
        for node, source in sorted(self._sources.items(), key=lambda item: not item[1].has_time_base):
            if summary := self._summary_of_others(node, source):
                source = replace(source, rate=None)
            reason = listed.get(node.identity) or self._not_a_measurement(node, source) or summary
            first_reason = None if reason else screening.first_channel_looks_like(node, source)
            source = with_choice(source, node, self._choices.for_dataset(source.name))
            if reason:
                skipped.append(Skipped(source.name, reason, source))
                continue
            if first_reason:
                skipped.append(Skipped(source.channel_name(0), first_reason, source))
            channels += [Channel(source, column) for column in range(bool(first_reason), source.layout.channels)]
            listed[node.identity] = first_reason or f"another name for {source.name}"
        return sorted(channels, key=lambda channel: channel.dataset), skipped

    def _describe(self, node: Node, wanted_axis: int | None) -> Source | str:
        notes: list[str] = []
        axis = choose_axis(node, self._time_axes, wanted_axis, notes)
        if axis is None:
            return f"it is unclear which axis of {node.shape} is time; name it with --axis"
        source = describe(self._path, node, axis, self._time_axes, notes)
        if source.layout.samples < screening.FEWEST_SAMPLES:
            return f"fewer than {screening.FEWEST_SAMPLES} samples along axis {axis}"
        if source.layout.channels > screening.MOST_CHANNELS:
            return f"{source.layout.channels:,} channels, above the limit of {screening.MOST_CHANNELS:,}"
        return source

    def _not_a_measurement(self, node: Node, source: Source) -> str | None:
        if self._tree.root.fact(conventions.key(VERSION_ATTRIBUTE)):
            return None if node.name == SIGNAL else "part of a result"
        if self._time_axes.is_clock(node):
            return "a time axis"
        if mark := screening.marked_as(node) or screening.named_as(node, source):
            return mark
        if node.identity in self._coordinates:
            return "a coordinate"
        if source.has_time_base:
            return None
        if source.layout.samples < screening.FEWEST_SAMPLES_WITHOUT_TIME:
            return f"fewer than {screening.FEWEST_SAMPLES_WITHOUT_TIME} samples, and no time base"
        # A file that declares its axes would have declared time here too.
        dimension = self._time_axes.dimensions(node)[source.layout.axis]
        declared = dimension.coordinate or (node.parent and node.parent.text("nxclass"))
        return "does not run along time" if declared and self._any_timed and not dimension.is_time else None

    def _summary_of_others(self, node: Node, source: Source) -> str | None:
        """Catches decimated copies, which lie under the recording's rate without sharing it."""
        for holder in node.lineage():
            if count := holder.fact(*conventions.SAMPLE_COUNT):
                true_count = isinstance(count.value, int | float) and count.value in self._lengths_under[holder]
                if true_count and count.value != source.layout.samples:
                    return f"not the {count.value} samples that {count.origin} states for the recording"
                break
            if source.rate and source.rate.origin.rpartition("@")[0] == holder.path:
                break
        return None
