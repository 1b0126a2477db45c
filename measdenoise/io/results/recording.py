"""Writing a recording, which is a result that grows.

HDF5's single-writer mode keeps it readable at every moment, and so after a crash too.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from measdenoise.data.result import DIAGNOSTIC_STEP, Result
from measdenoise.data.settings import Settings
from measdenoise.data.time_base import NOT_A_TIME
from measdenoise.data.units import seconds_per
from measdenoise.errors import cannot_write
from measdenoise.io.results import schema
from measdenoise.io.results.creating import create_file, nexus_group, set_known, write_texts
from measdenoise.io.results.nexus import GroupNames, lay_out_group, start_entry
from measdenoise.io.results.provenance import describe_settings, to_json, write_process

CHUNK_VALUES = 2**16
SHORTEST_CHUNK = 16  # samples
LONGEST_CHUNK = 2**12  # samples
# What the arrays of whole numbers hold where nothing has been written. All other arrays hold NaN.
_UNWRITTEN = {schema.FLAGS: 0, schema.DIAGNOSED_SAMPLE: -1}


@dataclass(frozen=True)
class Clock:
    """How the samples of a live group are timed: by a rate in Hz, by timestamps in `time_units`, by both or neither."""

    rate: float | None
    has_timestamps: bool
    time_units: str | None

    @property
    def bandwidth_unit(self) -> str:
        if self.rate or seconds_per(self.time_units):
            return "Hz"
        return "1/t" if self.has_timestamps else "1/sample"


class Recording:
    """An open recording of the live source at the address `source`. Close it by leaving its `with` block."""

    def __init__(self, path: Path, overwrite: bool, source: str, settings: Settings) -> None:
        self._path = path
        self._settings = settings
        self._names = GroupNames()
        self._groups: list[RecordedGroup] = []
        with self._reporting():
            if overwrite:
                path.unlink(missing_ok=True)  # Whoever is reading the old file keeps it.
            self._file = create_file(path, growing=True)
            self._entry = start_entry(self._file)
            process = write_process(self._entry, path, describe_settings(settings))
            write_texts(process, {schema.RECORD: to_json({schema.LIVE_SOURCE: source})})
            self._file.flush()

    def add(self, name: str, channels: Sequence[str], units: Sequence[str | None], clock: Clock) -> RecordedGroup:
        """Start recording channels that are sampled together. Those of one unit share an NXdata group."""
        rows_by_unit: dict[str | None, list[int]] = {}
        for row, unit in enumerate(units):
            rows_by_unit.setdefault(unit, []).append(row)
        parts = []
        for number, (unit, rows) in enumerate(rows_by_unit.items(), 1):
            labels = [channels[row] for row in rows]
            numbered = f"{name}_{number}" if len(rows_by_unit) > 1 else name
            data, arrays = self._add_data(labels[0] if len(rows) == 1 else numbered, labels, unit, clock)
            parts.append(_Part(data, arrays, rows if len(rows_by_unit) > 1 else slice(None)))
        self._groups.append(RecordedGroup(name, clock, parts))
        return self._groups[-1]

    def flush(self) -> None:
        """Show readers all that is written. They go by the length of the denoised values, so that grows last."""
        self._file.flush()
        grown = [group.show_new_rows() for group in self._groups]
        if any(grown):
            self._file.flush()

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        with self._reporting():
            if error:
                with suppress(OSError, RuntimeError):  # The first failure is the one to report.
                    self._file.close()
                raise error
            self._file.close()

    def _add_data(
        self, title: str, labels: list[str], units: str | None, clock: Clock
    ) -> tuple[h5py.Group, dict[str, _GrowingArray]]:
        """Add an empty NXdata group with time along its first axis, and return it with its arrays."""
        name = self._names.claim(title)
        data = nexus_group(self._entry, name, "NXdata")
        several = len(labels) > 1
        shape = (0, len(labels)) if several else (0,)
        described = schema.GroupSchema(
            title=title,
            origin=schema.Origin(title, f"{data.name}/{schema.RAW}", shape, axis=0),
            shape=shape,
            time_axis=0,
            first_sample=0,
            columns=range(len(labels)) if several else None,
            labels=labels if several else (),
            units=units,
            rate=clock.rate,
            has_times=bool(clock.has_timestamps or clock.rate),
            bandwidth_unit=clock.bandwidth_unit,
            settings=self._settings,
            has_raw=True,
        )
        datasets = lay_out_group(data, described, _create_array)
        if "default" not in self._entry.attrs:
            set_known(self._entry, {"default": name})
        return data, {name: _GrowingArray(dataset) for name, dataset in datasets.items()}

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:
            raise cannot_write(self._path, error) from error


class RecordedGroup:
    """Channels that are sampled together. Their NXdata groups share one time axis."""

    def __init__(self, name: str, clock: Clock, parts: list[_Part]) -> None:
        self._name = name
        self._clock = clock
        self._parts = parts
        self._time: _GrowingArray | None = None
        self._length = 0
        self._shown_length = 0

    def write_raw(self, start: int, values: NDArray[Any], t: NDArray[Any] | None) -> None:
        self._length = start + values.shape[1]
        self._write_times(range(start, self._length), t)
        for part in self._parts:
            part.make_room(self._length)
            part.put(schema.RAW, start, values)

    def write_final(self, result: Result, t: NDArray[Any] | None) -> None:
        """Store the denoised values of samples whose raw values are written already."""
        arrays = schema.arrays_to_store(result)
        if schema.FLAGS in arrays:  # Lost samples are flagged, and only now get their times.
            self._write_times(range(result.start, result.start + result.values.shape[1]), t)
        for part in self._parts:
            for name, array in arrays.items():
                part.put(name, result.start, array)
            if len(diagnosed := result.diagnostics.sample):
                entry = diagnosed[0] // DIAGNOSTIC_STEP
                part.arrays[schema.DIAGNOSED_SAMPLE].put(entry, diagnosed[None])
                for name in schema.DIAGNOSTIC_ARRAYS:
                    part.put(name, entry, getattr(result.diagnostics, name))

    def show_new_rows(self) -> bool:
        """Lengthen the denoised values to match the raw ones, and return whether there were new samples."""
        grown = self._length > self._shown_length
        self._shown_length = self._length
        if grown:
            for part in self._parts:
                part.arrays[schema.SIGNAL].grow(self._length)
        return grown

    def _write_times(self, samples: range, t: NDArray[Any] | None) -> None:
        if t is None and self._clock.rate:
            t = np.arange(samples.start, samples.stop) / self._clock.rate
        if t is not None:
            self._time = self._time or self._create_time(t.dtype)
            self._time.put(samples.start, t[None])

    def _create_time(self, dtype: np.dtype[Any]) -> _GrowingArray:
        unknown = np.nan if dtype.kind == "f" else NOT_A_TIME
        time = _create_growing(self._parts[0].data, schema.TIME, (), dtype, unknown)
        if self._clock.has_timestamps:
            set_known(time, {"units": self._clock.time_units, schema.SOURCE: self._name})
        else:
            set_known(time, {"units": "s"})
        for part in self._parts[1:]:
            part.data[schema.TIME] = time
        return _GrowingArray(time)


@dataclass(frozen=True)
class _Part:
    """The NXdata group of the channels that have one unit. `rows` picks them, as a slice if possible to save a copy."""

    data: h5py.Group
    arrays: dict[str, _GrowingArray]
    rows: list[int] | slice

    def put(self, name: str, start: int, all_channels: NDArray[Any]) -> None:
        self.arrays[name].put(start, all_channels[self.rows])

    def make_room(self, length: int) -> None:
        """Lengthen every array but the denoised values, which `Recording.flush` lengthens."""
        entries = len(schema.diagnosed_samples(range(length)))
        for name, array in self.arrays.items():
            if name == schema.DIAGNOSED_SAMPLE or name in schema.DIAGNOSTIC_ARRAYS:
                array.grow(entries)
            elif name != schema.SIGNAL:
                array.grow(length)


class _GrowingArray:
    """A dataset with time along its first axis. It uses h5py's low level, which is far faster over many groups."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._handle = dataset.id
        self._dtype = dataset.dtype
        self._row_shape = dataset.shape[1:]
        self._length = 0

    def grow(self, length: int) -> None:
        if length > self._length:
            self._handle.set_extent((length, *self._row_shape))
            self._length = length

    def put(self, start: int, block: NDArray[Any]) -> None:
        """Write a block of channels by samples, and grow if it needs the room."""
        shape = (block.shape[1], *self._row_shape)
        self.grow(start + shape[0])
        region = self._handle.get_space()
        region.select_hyperslab((start, 0)[: len(shape)], shape)
        self._handle.write(h5py.h5s.create_simple(shape), region, np.ascontiguousarray(block.T, self._dtype))


def _create_array(parent: h5py.Group, array: schema.ArraySchema) -> h5py.Dataset:
    return _create_growing(parent, array.name, array.shape[1:], array.dtype, _UNWRITTEN.get(array.name, np.nan))


def _create_growing(parent: h5py.Group, name: str, row_shape: tuple[int, ...], dtype: Any, fill: float) -> h5py.Dataset:
    rows = min(max(CHUNK_VALUES // math.prod(row_shape), SHORTEST_CHUNK), LONGEST_CHUNK)
    return parent.create_dataset(
        name, (0, *row_shape), dtype, maxshape=(None, *row_shape), chunks=(rows, *row_shape), fillvalue=fill
    )
