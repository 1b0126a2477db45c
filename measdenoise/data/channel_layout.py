"""How an array of any shape is seen as channels by samples."""

from __future__ import annotations

import math
from dataclasses import dataclass

LONGEST_INDEX = 19  # digits; no array is longer, and Python refuses to convert a huge number


@dataclass(frozen=True)
class ChannelLayout:
    """The `shape` of an array, and the `axis` along which time runs. Channels are numbered in C order."""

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
            if not (index.isdecimal() and len(index) <= LONGEST_INDEX and int(index) < length):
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

    def with_samples(self, samples: int) -> ChannelLayout:
        return ChannelLayout((*self.shape[: self.axis], samples, *self.shape[self.axis + 1 :]), self.axis)
