"""Listing the channels of a file, and what was left out and why."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from measdenoise.data.time_choice import TimeChoices
from measdenoise.io.hdf5.channel import Channel
from measdenoise.io.hdf5.discovery.sorting import Survey
from measdenoise.io.hdf5.opening import OpenFiles, reporting_damage
from measdenoise.io.hdf5.records import Skipped, Source
from measdenoise.io.hdf5.tree import Tree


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


def read_contents(
    path: str | os.PathLike[str], choices: TimeChoices | None = None, follow_links: bool = False
) -> Contents:
    """The channels of a file, and everything else in it with the reason why it is no channel."""
    path = Path(path)
    with OpenFiles() as files, reporting_damage(path, "its list of contents"):
        tree = Tree(files, path, follow_links)
        channels, skipped = Survey(path.absolute(), tree, choices or TimeChoices({}, {})).sort_out()
    return Contents(path, channels, sorted(skipped, key=lambda entry: entry.name), list(tree.links.linked_files))
