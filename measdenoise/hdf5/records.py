"""What a file says about its samples. These records hold no open handle, so they can go to other processes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np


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
        return [int(index) for index in np.unravel_index(channel, self.channel_shape)]

    def region(self, channels: range, start: int, stop: int) -> tuple[slice, ...]:
        """The slices that hold these samples of these channels, which must share a row."""
        corners = zip(self.position(channels[0]), self.position(channels[-1]), strict=True)
        slices = [slice(low, high + 1) for low, high in corners]
        slices.insert(self.axis, slice(start, stop))
        return tuple(slices)

    def with_samples(self, samples: int) -> Layout:
        return Layout((*self.shape[: self.axis], samples, *self.shape[self.axis + 1 :]), self.axis)


@dataclass(frozen=True)
class Encoding:
    """How stored numbers become values: fill and invalid numbers are masked, then value = stored * scale + offset."""

    scale: float = 1.0
    offset: float = 0.0
    fill: tuple[float, ...] = ()
    valid_range: tuple[float, float] | None = None
    unsigned: bool = False  # netCDF's way to keep unsigned integers in a signed type


@dataclass(frozen=True)
class Rate:
    """Even sampling: sample k is at `start` + k / `hertz` seconds. `origin` says where the file states it."""

    hertz: float
    start: float
    origin: str


@dataclass(frozen=True)
class Timestamps:
    """A dataset that gives the time of each sample or, with `edges`, the borders of each sample's bin."""

    dataset: str
    layout: Layout
    encoding: Encoding
    units: str | None
    seconds_per_unit: float | None
    edges: bool = False
    epoch: tuple[tuple[str, str], ...] = ()  # attributes that tie the times to a date, such as `calendar`


@dataclass(frozen=True)
class Source:
    """A dataset of one or more channels on one time base. Timestamps, where given, count before the rate."""

    file: Path
    dataset: str
    layout: Layout
    dtype: str
    encoding: Encoding
    units: str | None
    rate: Rate | None
    timestamps: Timestamps | None
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.dataset.removeprefix("/")

    @property
    def has_time_base(self) -> bool:
        return bool(self.rate or self.timestamps)

    def channel_name(self, channel: int) -> str:
        """The dataset's name, with numpy's notation for the column if it has several: `imu[:,2]`."""
        if self.layout.channels == 1:
            return self.name
        indices = [str(index) for index in self.layout.position(channel)]
        indices.insert(self.layout.axis, ":")
        return f"{self.name}[{','.join(indices)}]"
