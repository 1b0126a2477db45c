"""Filling one NXdata group of a result, whose size is known from the start."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from measdenoise.data.channel_layout import ChannelLayout
from measdenoise.data.result import Result
from measdenoise.data.settings import NoiseProfile
from measdenoise.io.results import schema
from measdenoise.io.results.creating import new_dataset, set_known
from measdenoise.io.results.nexus import lay_out_group

CHUNK_VALUES = 2**16
SHORTEST_CHUNK = 1024  # samples
ROWS_AT_A_TIME = 8


@dataclass(frozen=True)
class Storage:
    """What a result holds besides the denoised values, and how."""

    keep_raw: bool = False
    compress: bool = False


class GroupWriter:
    """Stores pieces of a group in any order. `positions` always says which of the group's channels a piece holds.

    Args:
        batch: How many channels are written at a time. The chunks are made that wide.
        fill_time: Writes the times of a range of samples; None if they are stored already, or there are none.
    """

    def __init__(
        self,
        group: h5py.Group,
        described: schema.GroupSchema,
        batch: int,
        compress: bool,
        fill_time: Callable[[range], None] | None,
    ) -> None:
        self.path: str = group.name
        self._group = group
        self._batch = batch
        self._compress = compress
        self._fill_time = fill_time
        self._first_sample = described.first_sample
        self._layout = ChannelLayout(described.shape, described.time_axis)
        self._diagnosed = schema.diagnosed_samples(described.samples)
        self._diagnostics_layout = self._layout.with_samples(len(self._diagnosed))
        self._datasets = lay_out_group(group, described, self._create)
        self._number_diagnostics(self._datasets.pop(schema.DIAGNOSED_SAMPLE))
        if self._layout.time_is_last:
            set_known(self._datasets[schema.SIGNAL], {"interpretation": "spectrum"})

    def write(self, positions: range, result: Result) -> None:
        """Store a result of channels by samples."""
        for name, block in schema.arrays_to_store(result).items():
            if name in self._datasets:
                _put(self._datasets[name], self._layout, positions, result.start - self._first_sample, block)
        if self._fill_time and positions.start == 0:
            self._fill_time(range(result.start, result.start + result.values.shape[-1]))
        if result.diagnostics.sample.size:
            entry = self._diagnosed.index(int(result.diagnostics.sample[0]))
            for name in schema.DIAGNOSTIC_ARRAYS:
                block = getattr(result.diagnostics, name)
                _put(self._datasets[name], self._diagnostics_layout, positions, entry, block)

    def write_raw(self, positions: range, start: int, raw: NDArray[Any]) -> None:
        _put(self._datasets[schema.RAW], self._layout, positions, start - self._first_sample, raw)

    def write_noise_profile(self, positions: range, profile: NoiseProfile) -> None:
        shape = (self._layout.channels, len(profile.spectra[0]))
        spectra = self._group.require_dataset(schema.NOISE_PROFILE, shape, np.float64)
        spectra[positions.start : positions.stop] = profile.spectra

    def _create(self, parent: h5py.Group, array: schema.ArraySchema) -> h5py.Dataset:
        return new_dataset(parent, array.name, array.shape, array.dtype, self._chunks(array), self._compress)

    def _chunks(self, array: schema.ArraySchema) -> tuple[int, ...] | None:
        """The shape of an array's chunks, or None where it is better stored in one piece."""
        if array.name == schema.DIAGNOSED_SAMPLE:
            return None
        layout = ChannelLayout(array.shape, self._layout.axis)
        # A few columns of a time-first array would be scattered over the whole file, unless chunks keep them together.
        scattered = not layout.time_is_last and self._batch < layout.channels
        sparse = array.name == schema.FLAGS  # Chunks without a flag are never written, so they take no space.
        if not (layout.samples and (scattered or sparse or self._compress)):
            return None
        width = min(self._batch, layout.row_length)
        count = math.ceil(layout.samples / max(CHUNK_VALUES // width, SHORTEST_CHUNK))
        length = math.ceil(layout.samples / count)  # With equal lengths, the last chunk wastes no space.
        return tuple(part.stop for part in layout.region(range(width), 0, length))

    def _number_diagnostics(self, sample: h5py.Dataset) -> None:
        for start in range(0, len(self._diagnosed), CHUNK_VALUES):
            part = self._diagnosed[start : start + CHUNK_VALUES]
            sample[start : start + CHUNK_VALUES] = np.arange(part.start, part.stop, part.step)


def _put(dataset: h5py.Dataset, layout: ChannelLayout, positions: range, start: int, block: NDArray[Any]) -> None:
    """Write a block of channels by samples, beginning at index `start` along the dataset's axis of time."""
    region = layout.region(positions, start, start + block.shape[-1])
    shape = tuple(part.stop - part.start for part in region)
    arranged = np.ascontiguousarray(block) if layout.time_is_last or len(block) == 1 else _transposed(block)
    selection = dataset.id.get_space()
    selection.select_hyperslab(tuple(part.start for part in region), shape)
    dataset.id.write(h5py.h5s.create_simple(shape), selection, arranged)


def _transposed(rows: NDArray[Any]) -> NDArray[Any]:
    """Transpose a few rows at a time, which suits the processor's cache and is up to five times as fast."""
    columns = np.empty(rows.shape[::-1], rows.dtype)
    step = ROWS_AT_A_TIME if len(rows) >= ROWS_AT_A_TIME else 1
    for row in range(0, len(rows), step):
        columns[:, row : row + step] = rows[row : row + step].T
    return columns
