"""Reading any slice of a source's samples and times."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measdenoise.engine.inputs import NOT_A_TIME
from measdenoise.errors import InputError
from measdenoise.io.hdf5.opening import HDF5_FAILURES, OpenFiles, reporting_damage
from measdenoise.io.hdf5.records import Encoding, Layout, Location, Source
from measdenoise.io.hdf5.samples.absences import Absences, open_dataset, unreadable_because
from measdenoise.io.hdf5.samples.companions import apply_companions
from measdenoise.io.hdf5.samples.fields import FieldReader
from measdenoise.io.hdf5.samples.gzip_chunks import Inflater
from measdenoise.io.hdf5.samples.regions import Region, as_rows, padded, pieces_of, place_in, shape_of, within


class ArrayReader:
    """Decoded slices of one dataset, or of one field of it."""

    def __init__(self, files: OpenFiles, location: Location, layout: Layout, encoding: Encoding) -> None:
        self._files, self._location, self._layout, self._encoding = files, location, layout, encoding
        with reporting_damage(location.file, location.dataset):
            dataset = open_dataset(files, location)
            if reason := unreadable_because(dataset):
                raise InputError(f"{location.file}: {location.dataset} is {reason}")
            self._field = FieldReader(dataset, location.field, location.source_chunk)
            self._absences, self._extent = Absences(dataset), dataset.shape
            self._inflater = None if self._absences.exist else Inflater.of(dataset)

    def read(self, channels: range, start: int, stop: int, damaged: set[int] | None = None) -> NDArray[Any]:
        """Channels by samples. The type is the stored one unless scaling or missing values call for float64.

        If a set is given as `damaged`, chunks that cannot be read become NaN, and their channels are added to it.
        """
        return self._read(channels, start, stop, damaged)[1]

    def read_stamps(self, column: int, start: int, stop: int) -> NDArray[Any]:
        """Whole numbers stay exact as int64, with `NOT_A_TIME` for missing ones. Others are float64."""
        [stored], [values] = self._read(range(column, column + 1), start, stop, None)
        if stored.dtype.kind not in "iu" or not self._encoding.only_masks:
            return np.asarray(values, np.float64)
        return np.where(np.isnan(values), NOT_A_TIME, stored.astype(np.int64))

    def storage_block(self) -> tuple[int, int]:
        """How many neighbouring channels, and how many of their samples, are stored together."""
        layout, chunks = self._layout, self._absences.chunk_shape
        if not chunks:
            return 1 if layout.time_is_last else layout.row_length, 1
        block = Layout((*chunks, *layout.shape[len(chunks) :]), layout.axis)
        return block.row_length, block.samples

    def _read(
        self, channels: range, start: int, stop: int, damaged: set[int] | None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The stored numbers and their values, both as channels by samples."""
        if stop <= start:
            return (np.empty((len(channels), 0), self._field.dtype),) * 2
        region, axis = self._layout.region(channels, start, stop), self._layout.axis
        held = within(region, self._extent) if self._location.ends_early else region
        masks = []
        with reporting_damage(self._location.file, f"samples {start} to {stop} of {self._location.dataset}"):
            try:
                inflated = self._inflater.read(held, axis) if self._inflater else None
                stored = self._field.read(held) if inflated is None else inflated
            except HDF5_FAILURES:
                if damaged is None or not self._absences.chunk_shape:
                    raise
                stored, lost = self._salvage(held)
                masks.append(as_rows(padded(lost, region, False), axis))
                damaged.update(channels[row] for row in np.flatnonzero(masks[0].any(axis=1)))
            if self._absences.exist or self._location.ends_early:
                absent = self._absences.mask(held) if self._absences.exist else np.zeros(stored.shape, bool)
                masks.append(as_rows(padded(absent, region, True), axis))
            stored = as_rows(padded(stored, region, 0), axis)
            values = decode(stored, self._encoding, channels, np.any(masks, axis=0) if masks else None)
            apply_companions(self._files, self._encoding, values, region, axis)
        return stored, values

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
        """The stored times of these samples, if there are any, as the engine takes them; see `read_stamps`."""
        if not (stamps := self.source.timestamps):
            return None
        if stamps.segments:
            return stamps.segments.times(start, stop)
        self._stamps = self._stamps or ArrayReader(self._files, stamps.location, stamps.layout, stamps.encoding)
        times = self._stamps.read_stamps(stamps.column, start, stop + stamps.edges)
        if stamps.edges:
            edges = _with_nan(times).astype(np.float64)
            return np.asarray((edges[:-1] + edges[1:]) / 2)
        return times

    def times(self, start: int, stop: int) -> NDArray[Any]:
        """The timestamps, with NaN for missing ones; else seconds, from the rate; else the samples' numbers."""
        if (stamps := self.timestamps(start, stop)) is not None:
            return _with_nan(stamps)
        numbers, rate = np.arange(start, stop), self.source.rate
        return rate.start + numbers / rate.hertz if rate else numbers


@contextmanager
def open_source(source: Source) -> Iterator[SourceReader]:
    with OpenFiles() as files:
        yield SourceReader(files, source)


def _with_nan(stamps: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers become float64 only if one is missing. pandas stores NaT as `NOT_A_TIME` too."""
    missing = stamps == NOT_A_TIME
    return np.where(missing, np.nan, stamps) if missing.any() else stamps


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
