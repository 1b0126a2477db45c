"""Reading any slice of a source's samples and times."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measdenoise.errors import InputError
from measdenoise.hdf5.fields import FieldReader
from measdenoise.hdf5.inflating import Inflater
from measdenoise.hdf5.opening import HDF5_FAILURES, OpenFiles, reporting_damage
from measdenoise.hdf5.records import Encoding, Layout, Location, Source
from measdenoise.hdf5.regions import Region, pieces_of, place_in, shape_of
from measdenoise.hdf5.storage import Absences, open_dataset, unreadable_because


class ArrayReader:
    """Decoded slices of one dataset, or of one field of it."""

    def __init__(self, files: OpenFiles, location: Location, layout: Layout, encoding: Encoding) -> None:
        self._location, self._layout, self._encoding = location, layout, encoding
        with reporting_damage(location.file, location.dataset):
            dataset = open_dataset(files, location)
            if reason := unreadable_because(dataset):
                raise InputError(f"{location.file}: {location.dataset} is {reason}")
            self._field = FieldReader(dataset, location.field, location.source_chunk)
            self._absences = Absences(dataset)
            self._inflater = None if self._absences.exist else Inflater.of(dataset)

    def read(self, channels: range, start: int, stop: int, damaged: set[int] | None = None) -> NDArray[Any]:
        """Channels by samples. The type is the stored one unless scaling or missing values call for float64.

        If a set is given as `damaged`, chunks that cannot be read become NaN, and their channels are added to it.
        """
        if stop <= start:
            return np.empty((len(channels), 0), self._field.dtype)
        region = self._layout.region(channels, start, stop)
        missing = None
        with reporting_damage(self._location.file, f"samples {start} to {stop} of {self._location.dataset}"):
            try:
                inflated = self._inflater.read(region, self._layout.axis) if self._inflater else None
                stored = self._field.read(region) if inflated is None else inflated
            except HDF5_FAILURES:
                if damaged is None or not self._absences.chunk_shape:
                    raise
                stored, lost = self._salvage(region)
                missing = self._as_rows(lost)
                damaged.update(channels[row] for row in np.flatnonzero(missing.any(axis=1)))
        if self._absences.exist:
            absent = self._as_rows(self._absences.mask(region))
            missing = absent if missing is None else missing | absent
        return decode(self._as_rows(stored), self._encoding, channels, missing)

    def storage_block(self) -> tuple[int, int]:
        """How many neighbouring channels, and how many of their samples, are stored together."""
        layout, chunks = self._layout, self._absences.chunk_shape
        if not chunks:
            return 1 if layout.time_is_last else layout.row_length, 1
        block = Layout((*chunks, *layout.shape[len(chunks) :]), layout.axis)
        return block.row_length, block.samples

    def _as_rows(self, block: NDArray[Any]) -> NDArray[Any]:
        return as_rows(block, self._layout.axis)

    def _salvage(self, region: Region) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Read chunk by chunk; gives the samples, and where they are lost."""
        stored = np.zeros(shape_of(region), self._field.dtype)
        lost = np.zeros(stored.shape, bool)
        for chunk in pieces_of(region, self._absences.chunk_shape, most_chunks=1):
            place = place_in(region, chunk)
            try:
                stored[place] = self._field.read(chunk)
            except HDF5_FAILURES:
                lost[place] = True
        return stored, lost


class SourceReader:
    """The samples and times of one source. Threads may share it."""

    def __init__(self, files: OpenFiles, source: Source) -> None:
        self.source, self._files = source, files
        self._stamps: ArrayReader | None = None

    def samples(self, channels: range, start: int, stop: int, damaged: set[int] | None = None) -> NDArray[Any]:
        """Channels by samples, in the source's unit, with NaN for what is missing."""
        return self._samples.read(channels, start, stop, damaged)

    def all_samples(self, start: int, stop: int) -> NDArray[Any]:
        layout = self.source.layout
        rows = (range(first, first + layout.row_length) for first in range(0, layout.channels, layout.row_length))
        return np.concatenate([self.samples(row, start, stop) for row in rows])

    def storage_block(self) -> tuple[int, int]:
        return self._samples.storage_block()

    @cached_property
    def _samples(self) -> ArrayReader:
        return ArrayReader(self._files, self.source.location, self.source.layout, self.source.encoding)

    def timestamps(self, start: int, stop: int) -> NDArray[Any] | None:
        """The stored times of these samples, if there are any: int64 where that keeps them exact, else float64."""
        if not (stamps := self.source.timestamps):
            return None
        if stamps.segments:
            return stamps.segments.times(start, stop)
        self._stamps = self._stamps or ArrayReader(self._files, stamps.location, stamps.layout, stamps.encoding)
        times = self._stamps.read(range(stamps.column, stamps.column + 1), start, stop + stamps.edges)[0]
        if stamps.edges:
            edges = times.astype(np.float64)
            return np.asarray((edges[:-1] + edges[1:]) / 2)
        return np.asarray(times, np.int64 if times.dtype.kind in "iu" else np.float64)

    def times(self, start: int, stop: int) -> NDArray[Any]:
        """The timestamps; else seconds, from the rate; else the samples' numbers."""
        if (stamps := self.timestamps(start, stop)) is not None:
            return stamps
        numbers, rate = np.arange(start, stop), self.source.rate
        return rate.start + numbers / rate.hertz if rate else numbers


@contextmanager
def open_source(source: Source) -> Iterator[SourceReader]:
    with OpenFiles() as files:
        yield SourceReader(files, source)


def as_rows(block: NDArray[Any], axis: int) -> NDArray[Any]:
    return np.moveaxis(block, axis, -1).reshape(-1, block.shape[axis])


def decode(
    stored: NDArray[Any], encoding: Encoding, channels: range, missing: NDArray[np.bool_] | None
) -> NDArray[Any]:
    if encoding == Encoding() and missing is None:
        return stored
    masks = [] if missing is None else [missing]
    with np.errstate(over="ignore", invalid="ignore"):  # a fill value need not fit the stored type
        masks += [stored == fill for fill in encoding.fill]
        if encoding.unsigned:
            stored = stored.view(stored.dtype.str.replace("i", "u"))
        if encoding.valid_range:
            masks += [stored < encoding.valid_range[0], stored > encoding.valid_range[1]]
        scales, offsets = np.array([encoding.scaling_of(channel) for channel in channels], np.float64).T
        values: NDArray[np.float64] = np.multiply(stored, scales[:, None], dtype=np.float64, order="C")
        values += offsets[:, None]
    for mask in masks:
        values[mask] = np.nan
    return values
