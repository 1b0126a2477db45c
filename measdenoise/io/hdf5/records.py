"""Where an HDF5 file keeps samples and times, and how it encodes them. These records hold no open handle."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from measdenoise.data.channel_layout import ChannelLayout
from measdenoise.data.channels import ChannelGroup
from measdenoise.data.time_base import Timestamps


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
class Segments:
    """Even sampling with pauses. Each segment begins at one of the ascending `samples`, so many `seconds` in."""

    hertz: float
    samples: tuple[int, ...]
    seconds: tuple[float, ...]

    def times(self, start: int, stop: int) -> NDArray[np.float64]:
        numbers = np.arange(start, stop)
        segment = np.searchsorted(self.samples, numbers, "right") - 1
        return np.asarray(np.take(self.seconds, segment) + (numbers - np.take(self.samples, segment)) / self.hertz)


@dataclass(frozen=True, kw_only=True)
class Hdf5Timestamps(Timestamps):
    """A dataset that gives the time of each sample or, with `edges`, the borders of each sample's bin."""

    location: Location
    layout: ChannelLayout
    encoding: Encoding = Encoding()
    edges: bool = False
    column: int = 0
    given: bool = False  # named by the user
    segments: Segments | None = None  # the times follow from these, which `dataset` lists

    @property
    def name(self) -> str:
        return self.layout.channel_name("/".join((self.dataset, *self.location.field)), self.column)


@dataclass(frozen=True, kw_only=True)
class Hdf5Group(ChannelGroup):
    """The channels of a dataset, or of one field of it.

    Attributes:
        hdf5_path: The dataset's absolute path as seen from `file`. A field's `name` goes on below it.
        location: Where that path leads, with any links resolved.
    """

    hdf5_path: str
    location: Location
    encoding: Encoding = Encoding()
    timestamps: Hdf5Timestamps | None = None

    __hash__ = ChannelGroup.__hash__

    @property
    def dataset(self) -> str:
        return self.hdf5_path

    @property
    def field(self) -> str | None:
        return "/".join(self.location.field) or None

    @property
    def stored_in(self) -> Path:
        return self.location.file
