"""What a standard or a vendor's layout says about one dataset."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from measdenoise.io.hdf5.node import Node


@dataclass(frozen=True)
class Statement:
    """Whatever is None is looked for by its usual names instead.

    Attributes:
        origin: Where the file says so, for `info` to show.
        skip: What the dataset is, if not a measurement.
        skip_columns: The same for single channels of it.
        axis: The axis along which time runs.
        rate, start: The sample rate in Hz, and the first sample's time in seconds.
        time: The dataset of timestamps.
        time_column: Their column or row, if `time` is 2-D; its time axis is `axis`.
        segments: With `rate`, for a recording with pauses: the first sample of each stretch, and its time in seconds.
            `time` is then the dataset that lists them.
        time_units: Their unit, if not that of `time`.
        units: The unit after scaling; "" if there is none.
        scale, offset: value = stored * scale + offset. A tuple has one number for each channel.
        labels: A name for each channel.
        note: Something for `info` to point out.
    """

    origin: str = ""
    skip: str | None = None
    skip_columns: Mapping[int, str] | None = None
    axis: int | None = None
    rate: float | None = None
    start: float = 0.0
    time: Node | None = None
    time_column: int | None = None
    time_units: str | None = None
    units: str | None = None
    scale: float | tuple[float, ...] | None = None
    offset: float | tuple[float, ...] = 0.0
    labels: tuple[str, ...] = ()
    note: str | None = None
    segments: tuple[tuple[int, float], ...] = ()


Convention = Callable[[Node], Statement | None]
