"""Listing the channels of a file that may be damaged."""

from __future__ import annotations

import os

from measdenoise.data.time_choice import TimeChoices
from measdenoise.io.guard import vet
from measdenoise.io.hdf5.channel import Channel
from measdenoise.io.hdf5.contents import read_contents
from measdenoise.io.isolation import STALL_SECONDS


def list_channels(
    path: str | os.PathLike[str],
    *,
    rate: float | None = None,
    axis: int | None = None,
    time: str | None = None,
    time_units: str | None = None,
    follow_links: bool = False,
    timeout: float | None = STALL_SECONDS,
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
        timeout: Another process reads the metadata first. The file is refused if that dies, or if one of its calls
            into HDF5 takes this many seconds. None leaves this out.
    """
    choices = TimeChoices({"rate": rate, "axis": axis, "time": time, "time_units": time_units}, {})
    vet(path, follow_links, timeout)
    return read_contents(path, choices, follow_links).channels
