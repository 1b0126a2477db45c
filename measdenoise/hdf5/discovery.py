"""Listing the channels of a file, and what was left out and why."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from measdenoise.hdf5.channel import Channel
from measdenoise.hdf5.opening import OpenFiles, reporting_damage
from measdenoise.hdf5.records import Skipped, Source
from measdenoise.hdf5.survey import Survey
from measdenoise.hdf5.time_choice import TimeChoices
from measdenoise.hdf5.tree import Tree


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
    path = Path(path)
    with OpenFiles() as files, reporting_damage(path, "its list of contents"):
        tree = Tree(files, path, follow_links)
        channels, skipped = Survey(path.absolute(), tree, choices or TimeChoices({}, {})).sort_out()
    return Contents(path, channels, sorted(skipped, key=lambda entry: entry.name), list(tree.links.linked_files))
