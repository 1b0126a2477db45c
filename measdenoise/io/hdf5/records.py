"""What a file says about its samples. These records hold no open handle, so they can go to other processes."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from measdenoise.data.units import parse_date

GREGORIAN_REFORM = datetime(1582, 10, 15, tzinfo=UTC)


@dataclass(frozen=True)
class Location:
    """Where numbers are stored, with any links resolved. `field` leads into a compound or complex type."""

    file: Path
    dataset: str
    field: tuple[str, ...] = ()
    external: bool = False  # its samples lie in raw files
    source_chunk: int | None = None  # for a virtual dataset, the length of the shortest chunks behind it
    ends_early: bool = False  # it is stored shorter than it is described, and the rest is missing


@dataclass(frozen=True)
class Layout:
    """An array seen as channels by samples. Channels are numbered in C order over all axes but that of time."""

    shape: tuple[int, ...]
    axis: int

    @property
    def samples(self) -> int:
        return self.shape[self.axis]

    @property
    def channel_shape(self) -> tuple[int, ...]:
        return self.shape[: self.axis] + self.shape[self.axis + 1 :]

    @property
    def channels(self) -> int:
        return math.prod(self.channel_shape)

    @property
    def row_length(self) -> int:
        """Channels lie side by side in rows of this many; one slice cannot span two rows."""
        return self.channel_shape[-1] if self.channel_shape else 1

    @property
    def time_is_last(self) -> bool:
        return self.axis == len(self.shape) - 1

    def position(self, channel: int) -> list[int]:
        """The index of a channel along each axis but that of time."""
        indices = []
        for length in reversed(self.channel_shape):
            channel, index = divmod(channel, length)
            indices.append(index)
        return indices[::-1]

    def channel_at(self, indices: list[str]) -> int | None:
        """The channel that indices such as [":", "2"] name, if any."""
        if len(indices) != len(self.shape) or indices[self.axis] != ":":
            return None
        channel = 0
        for index, length in zip(indices[: self.axis] + indices[self.axis + 1 :], self.channel_shape, strict=True):
            if not (index.isdecimal() and len(index) < 20 and int(index) < length):
                return None
            channel = channel * length + int(index)
        return channel

    def channel_name(self, name: str, channel: int) -> str:
        """A dataset's name, with numpy's notation for the column if it has several: `imu[:,2]`."""
        if self.channels == 1:
            return name
        indices = [str(index) for index in self.position(channel)]
        indices.insert(self.axis, ":")
        return f"{name}[{','.join(indices)}]"

    def region(self, channels: range, start: int, stop: int) -> tuple[slice, ...]:
        """The slices that hold these samples of these channels, which must share a row."""
        corners = zip(self.position(channels[0]), self.position(channels[-1]), strict=True)
        slices = [slice(low, high + 1) for low, high in corners]
        slices.insert(self.axis, slice(start, stop))
        return tuple(slices)

    def with_samples(self, samples: int) -> Layout:
        return Layout((*self.shape[: self.axis], samples, *self.shape[self.axis + 1 :]), self.axis)


@dataclass(frozen=True)
class Companion:
    """An array that corrects a dataset. Each of its `axes` runs along that axis of the dataset, or has length 1."""

    role: str  # "offset", "scaling_factor", "mask" or "weights"
    location: Location
    axes: tuple[int | None, ...]


@dataclass(frozen=True)
class Encoding:
    """How stored numbers become values: fill and invalid numbers are masked, then value = stored * scale + offset."""

    scale: float | tuple[float, ...] = 1.0  # a tuple has one for each channel
    offset: float | tuple[float, ...] = 0.0
    fill: tuple[float, ...] = ()
    valid_range: tuple[float, float] | None = None
    unsigned: bool = False  # netCDF's way to keep unsigned integers in a signed type
    companions: tuple[Companion, ...] = ()

    @property
    def only_masks(self) -> bool:
        """True if every value that is not missing is the stored number."""
        return self == Encoding(fill=self.fill, valid_range=self.valid_range)

    def scaling_of(self, channel: int) -> tuple[float, float]:
        scale, offset = (each[channel] if isinstance(each, tuple) else each for each in (self.scale, self.offset))
        return scale, offset


@dataclass(frozen=True)
class Rate:
    """Even sampling: sample k is at `start` + k / `hertz` seconds. `origin` says where the file states it."""

    hertz: float
    start: float
    origin: str


@dataclass(frozen=True)
class Segments:
    """Even sampling with pauses. Each segment begins at one of the ascending `samples`, so many `seconds` in."""

    hertz: float
    samples: tuple[int, ...]
    seconds: tuple[float, ...]

    def times(self, start: int, stop: int) -> NDArray[np.float64]:
        numbers = np.arange(start, stop)
        segment = np.searchsorted(self.samples, numbers, "right") - 1
        return np.asarray(np.take(self.seconds, segment) + (numbers - np.take(self.samples, segment)) / self.hertz)


@dataclass(frozen=True)
class Timestamps:
    """A dataset that gives the time of each sample or, with `edges`, the borders of each sample's bin."""

    dataset: str
    location: Location
    layout: Layout
    encoding: Encoding
    units: str | None
    seconds_per_unit: float | None
    edges: bool = False
    epoch: tuple[tuple[str, str], ...] = ()  # attributes that tie the times to a date, such as `calendar`
    column: int = 0
    given: bool = False  # named by the user
    segments: Segments | None = None  # the times follow from these, which `dataset` lists

    @property
    def name(self) -> str:
        return self.layout.channel_name("/".join((self.dataset, *self.location.field)), self.column)

    @property
    def date_of_zero(self) -> datetime | None:
        """The moment from which the times count, if the file states it in the ordinary calendar.

        A date with no zone is in UTC for CF. For NeXus it is local time at an unknown place, and has no `tzinfo`.
        """
        epoch = dict(self.epoch)
        calendar = epoch.get("calendar", "standard").lower()
        since, start = (self.units or "").lower().partition(" since ")[2], epoch.get("start", "")
        if not (date := parse_date(since or start)):
            return None
        # CF's standard calendar is Julian before the reform, and so days apart from Python's.
        if calendar != "proleptic_gregorian" and (calendar not in ("standard", "gregorian") or date < GREGORIAN_REFORM):
            return None
        lacks_zone = parse_date(f"{start}Z")  # No date has two zones.
        return date.replace(tzinfo=None) if lacks_zone and not since else date


@dataclass(frozen=True)
class Source:
    """A dataset, or a field of one, with one or more channels on one time base. Timestamps count before the rate.

    Attributes:
        file, dataset: The file that was listed, and the dataset's absolute path as seen from it.
        units_from: Where the file states the unit.
        labels: The file's own names for the channels, if it has any.
        unreadable: What stops the samples from being decoded here, such as a missing filter.
        path: Where it is in the file's tree, if not at `dataset`: a field lies below its table.
    """

    file: Path
    dataset: str
    location: Location
    layout: Layout
    dtype: str
    encoding: Encoding
    units: str | None
    rate: Rate | None
    timestamps: Timestamps | None
    notes: tuple[str, ...] = ()
    units_from: str | None = None
    labels: tuple[str, ...] = ()
    unreadable: str | None = None
    path: str = ""

    def __hash__(self) -> int:
        return hash((self.dataset, self.location.field))  # the other fields can be as long as the list of channels

    @property
    def name(self) -> str:
        return (self.path or self.dataset).removeprefix("/")

    @property
    def has_time_base(self) -> bool:
        return bool(self.rate or self.timestamps)

    @property
    def time_base(self) -> object:
        """Equal for sources whose samples lie at the same times."""
        return self.timestamps or (self.rate and (self.rate.hertz, self.rate.start), self.layout.samples)

    @property
    def bandwidth_unit(self) -> str:
        """As in `Diagnostics`."""
        if self.timestamps:
            return "Hz" if self.timestamps.seconds_per_unit else "1/t"
        return "Hz" if self.rate else "1/sample"

    def channel_name(self, channel: int) -> str:
        return self.layout.channel_name(self.name, channel)


@dataclass(frozen=True)
class Skipped:
    """Something that is not denoised by default.

    Attributes:
        source: If there is one, it can still be asked for by name.
        fault: True if it may be a measurement that cannot be read, which a run reports as a failure.
        undecided: True if it may be a measurement, but its time axis is open to doubt. A run names it.
    """

    name: str
    reason: str
    source: Source | None = None
    fault: bool = False
    undecided: bool = False


def file_stamp(path: str | os.PathLike[str]) -> list[int] | None:
    """A file's size and time of change; None if it is not there."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns]
