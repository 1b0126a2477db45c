"""A result that grows. HDF5's single-writer mode keeps it readable at every moment, so also after a crash."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from measdenoise.data.result import DIAGNOSTIC_STEP, Result
from measdenoise.data.settings import Settings
from measdenoise.errors import cannot_write
from measdenoise.io.hdf5.records import Layout
from measdenoise.io.results.creating import nexus_group, set_known, write_texts
from measdenoise.io.results.group_writing import derivative_units, label_flags, name_axes
from measdenoise.io.results.provenance import describe_settings, to_json, write_process
from measdenoise.io.results.schema import DERIVATIVE, DIAGNOSTICS, ERRORS, FLAGS, RAW, RECORD, SIGNAL
from measdenoise.io.results.writing import GroupNames, create_file, start_entry

if TYPE_CHECKING:
    from measdenoise.live.source import Group

CHUNK_VALUES, SHORTEST_CHUNK, LONGEST_CHUNK = 2**16, 16, 2**12


class Recording:
    """Close it by leaving its `with` block."""

    def __init__(self, path: Path, overwrite: bool, source: str, settings: Settings) -> None:
        self._path, self._settings, self._names = path, settings, GroupNames()
        self._groups: list[RecordedGroup] = []
        with self._reporting():
            if overwrite:
                path.unlink(missing_ok=True)  # whoever is reading the old one keeps it
            self._file = create_file(path, growing=True)
            self._entry = start_entry(self._file)
            process = write_process(self._entry, path, describe_settings(settings))
            write_texts(process, **{RECORD: to_json({"live_source": source})})
            self._file.flush()

    def add(self, group: Group) -> RecordedGroup:
        """Channels of one unit share an NXdata group."""
        by_unit: dict[str | None, list[int]] = {}
        for row, unit in enumerate(group.units):
            by_unit.setdefault(unit, []).append(row)
        parts: list[_Part] = []
        for rows in by_unit.values():
            name = group.channels[rows[0]] if len(rows) == 1 else group.name
            name += f"_{len(parts) + 1}" if len(rows) > 1 and len(by_unit) > 1 else ""
            data = nexus_group(self._entry, self._names.claim(name), "NXdata")
            parts.append(_Part(data, name, group, rows, self._settings))
            if "default" not in self._entry.attrs:
                set_known(self._entry, default=data.name.rpartition("/")[2])
        self._groups.append(RecordedGroup(group, parts))
        return self._groups[-1]

    def flush(self) -> None:
        """A reader goes by the length of `denoised`, so that grows last."""
        self._file.flush()
        if [group for group in self._groups if group.show_new_rows()]:
            self._file.flush()

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        with self._reporting():
            if error:
                with suppress(OSError, RuntimeError):  # the first failure is the one to report
                    self._file.close()
                raise error
            self._file.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:
            raise cannot_write(self._path, error) from error


class RecordedGroup:
    def __init__(self, group: Group, parts: list[_Part]) -> None:
        self._group, self._parts = group, parts
        self._time: _Growing | None = None
        self._length = self._shown = 0

    def write_raw(self, start: int, values: NDArray[Any], t: NDArray[Any] | None) -> None:
        self._length = start + values.shape[1]
        if t is None and self._group.rate:
            t = np.arange(start, self._length) / self._group.rate
        if t is not None:
            self._time_axis(t).put(start, t[None])
        for part in self._parts:
            part.make_room(self._length)
            part.arrays[RAW].put(start, values[part.rows])

    def write_final(self, result: Result, t: NDArray[Any] | None) -> None:
        """Its times include those given to lost samples."""
        if t is None and self._group.rate:
            t = np.arange(result.start, result.start + result.values.shape[1]) / self._group.rate
        if t is not None and result.flags.any():
            self._time_axis(t).put(result.start, t[None])
        named = {SIGNAL: result.values, ERRORS: result.std, DERIVATIVE: result.derivative}
        named[FLAGS] = result.flags if result.flags.any() else None  # type: ignore[assignment]
        for part in self._parts:
            for name, array in named.items():
                if array is not None:
                    part.arrays[name].put(result.start, array[part.rows])
            if len(samples := result.diagnostics.sample):
                entry = samples[0] // DIAGNOSTIC_STEP
                part.described.put(entry, samples[None])
                for name, dataset in part.diagnostics.items():
                    dataset.put(entry, getattr(result.diagnostics, name)[part.rows])

    def show_new_rows(self) -> bool:
        grown, self._shown = self._length > self._shown, self._length
        for part in self._parts if grown else ():
            part.arrays[SIGNAL].grow(self._length)
        return grown

    def _time_axis(self, t: NDArray[Any]) -> _Growing:
        if self._time is None:
            group, unknown = self._group, np.nan if t.dtype.kind == "f" else np.iinfo(np.int64).min
            self._time = _Growing(self._parts[0].data, "time", 1, t.dtype, unknown)
            units = group.time_units if group.timed else "s"
            set_known(self._time.dataset, units=units, source=group.name if group.timed else None)
            for part in self._parts[1:]:
                part.data["time"] = self._time.dataset
        return self._time


class _Part:
    """One NXdata group, with time along its first axis. What has not been written reads as NaN."""

    def __init__(self, data: h5py.Group, name: str, group: Group, rows: list[int], settings: Settings) -> None:
        self.data = data
        self.rows = rows if len(rows) < len(group.channels) else slice(None)  # which copies nothing
        labels, units = [group.channels[row] for row in rows], group.units[rows[0]]
        timed = bool(group.timed or group.rate)
        count, per_time = len(labels), "Hz" if group.rate or group.time_unit else "1/t" if timed else "1/sample"
        kinds = {RAW: units, SIGNAL: units} | ({ERRORS: units} if settings.std else {})
        kinds |= {DERIVATIVE: derivative_units(units, per_time, settings.derivative)} if settings.derivative else {}
        self.arrays = {kind: _Growing(data, kind, count, units=unit) for kind, unit in kinds.items()}
        self.arrays[FLAGS] = _Growing(data, FLAGS, count, np.dtype(np.uint8), 0)
        label_flags(self.arrays[FLAGS].dataset)
        if settings.derivative:
            set_known(self.arrays[DERIVATIVE].dataset, order=settings.derivative)
        coarse, coarse_units = nexus_group(data, "diagnostics", "NXcollection"), {"noise": units, "bandwidth": per_time}
        self.described = _Growing(coarse, "sample", 1, np.dtype(np.int64), -1)
        self.diagnostics = {kind: _Growing(coarse, kind, count, units=coarse_units.get(kind)) for kind in DIAGNOSTICS}
        write_texts(data, title=name)
        if count > 1:
            data["columns"] = np.arange(count)
            write_texts(data, labels=labels)
        name_axes(data, Layout(self.arrays[RAW].dataset.shape, 0), timed)
        long_name = f"{name} ({units})" if units else name
        set_known(self.arrays[SIGNAL].dataset, long_name=long_name, sampling_rate=group.rate, time_axis=0)
        set_known(
            data,
            signal=SIGNAL,
            auxiliary_signals=[RAW],
            source_layout=to_json({"name": name, "shape": self.arrays[RAW].dataset.shape, "axis": 0}),
            first_sample=0,
            settings=to_json(describe_settings(settings)),
            source=self.arrays[RAW].dataset.name,
        )

    def make_room(self, length: int) -> None:
        for name, dataset in self.arrays.items():
            if name != SIGNAL:
                dataset.grow(length)
        for dataset in (self.described, *self.diagnostics.values()):
            dataset.grow(-(-length // DIAGNOSTIC_STEP))


class _Growing:
    """A dataset with time along its first axis. h5py's low level costs far less, which tells on many groups."""

    def __init__(
        self,
        group: h5py.Group,
        name: str,
        channels: int,
        dtype: np.dtype[Any] | type = np.float64,
        fill: float = np.nan,
        units: str | None = None,
    ) -> None:
        across = self._across = (channels,) if channels > 1 else ()
        rows = min(max(CHUNK_VALUES // channels, SHORTEST_CHUNK), LONGEST_CHUNK)
        self.dataset = group.create_dataset(
            name, (0, *across), dtype, maxshape=(None, *across), chunks=(rows, *across), fillvalue=fill
        )
        self._length, self._dtype = 0, dtype
        set_known(self.dataset, units=units)

    def grow(self, length: int) -> None:
        if length > self._length:
            self.dataset.id.set_extent((length, *self._across))
            self._length = length

    def put(self, start: int, block: NDArray[Any]) -> None:
        """`block` is channels by samples."""
        shape = (block.shape[1], *self._across)
        self.grow(start + shape[0])
        region = self.dataset.id.get_space()
        region.select_hyperslab((start, 0)[: len(shape)], shape)
        self.dataset.id.write(h5py.h5s.create_simple(shape), region, np.ascontiguousarray(block.T, self._dtype))
