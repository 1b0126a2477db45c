"""Writing results as NeXus, one NXdata group for each source dataset."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from measdenoise.hdf5 import output_format
from measdenoise.hdf5.provenance import mirror_attributes, nexus_group, write_process
from measdenoise.hdf5.reading import SourceReader
from measdenoise.hdf5.records import Layout, Rate, Source
from measdenoise.result import DIAGNOSTIC_STEP, Flag, Result
from measdenoise.settings import NoiseProfile, Settings

TIME_BLOCK = 2**20
FLAG_CHUNK = 2**16
# The time axis counts from the source's start only if float64 then still resolves this share of a step.
TIME_RESOLUTION = 1e-3

_DIAGNOSTICS = ("noise", "dof", "bandwidth", "lam", "width")


@contextmanager
def create_result(path: Path, source_file: h5py.File, settings: Mapping[str, object]) -> Iterator[ResultWriter]:
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_V18, h5py.h5f.LIBVER_V18)  # the oldest that allows large attributes
    # With buffered samples, a full disk is noticed only on closing a dataset, and HDF5 then crashes at exit.
    access.set_cache(0, 1, 0, 0)
    access.set_sieve_buf_size(0)
    file = h5py.File(h5py.h5f.create(os.fsencode(path), fapl=access))
    try:
        yield ResultWriter(file, source_file, settings)
    except BaseException:
        with suppress(OSError, RuntimeError):  # the first failure is the one to report
            file.close()
        raise
    file.close()


def result_bytes(source: Source, channels: int, settings: Settings) -> int:
    """The least space that the result for so many of the source's channels takes."""
    return 8 * source.layout.samples * channels * (1 + settings.std + bool(settings.derivative))


class ResultWriter:
    """A result file in the making."""

    def __init__(self, file: h5py.File, source_file: h5py.File, settings: Mapping[str, object]) -> None:
        file.attrs.update(
            {
                "NX_class": "NXroot",
                "default": output_format.ENTRY,
                output_format.VERSION_ATTRIBUTE: output_format.VERSION,
            }
        )
        self._source_file = source_file
        self._entry = nexus_group(file, output_format.ENTRY, "NXentry")
        self._time_paths: dict[object, str] = {}
        write_process(self._entry, Path(source_file.filename).absolute(), settings)

    def add(self, reader: SourceReader, columns: Sequence[int], settings: Settings, batch: int) -> GroupWriter:
        """Start the group for these columns of a source, which will be written `batch` at a time."""
        source = reader.source
        attributes = mirror_attributes(self._source_file, source.dataset, self._entry)
        name = self._free_name(source.name)
        group = nexus_group(self._entry, name, "NXdata")
        group[output_format.SOURCE_ATTRIBUTES] = attributes
        if "default" not in self._entry.attrs:
            self._entry.attrs["default"] = name
        if source.has_time_base:
            self._add_time(group, reader)
        return GroupWriter(group, source, columns, settings, batch)

    def _free_name(self, source_name: str) -> str:
        """The source's path as a NeXus name: letters, digits and underscores, with no digit first."""
        stem = re.sub(r"^(?=\d)", "_", re.sub(r"[^A-Za-z0-9]+", "_", source_name).strip("_")) or "channel"
        name, number = stem, 1
        while name in self._entry:
            number += 1
            name = f"{stem}_{number}"
        return name

    def _add_time(self, group: h5py.Group, reader: SourceReader) -> None:
        """Write the time axis, or link to it if an earlier group has the same."""
        source, samples = reader.source, reader.source.layout.samples
        identity = source.timestamps or (source.rate and (source.rate.hertz, source.rate.start), samples)
        if identity in self._time_paths:
            group["time"] = group[self._time_paths[identity]]
            return
        time = group.create_dataset("time", (samples,), _times(reader, 0, 1).dtype)
        for start in range(0, samples, TIME_BLOCK):
            stop = min(start + TIME_BLOCK, samples)
            time[start:stop] = _times(reader, start, stop)
        if source.timestamps:
            _set_known(time, units=source.timestamps.units, source=source.timestamps.dataset)
            _set_known(time, **dict(source.timestamps.epoch))
        elif source.rate:
            _set_known(time, units="s", origin=source.rate.start - _axis_start(source.rate) or None)
        self._time_paths[identity] = time.name


class GroupWriter:
    """One NXdata group. Its arrays keep the source's orientation, less any axes of length 1."""

    def __init__(self, group: h5py.Group, source: Source, columns: Sequence[int], settings: Settings, batch: int):
        self._group, self._source = group, source
        self._layout = layout = _result_layout(source.layout, len(columns))
        self.path: str = group.name
        self._values = self._create(output_format.SIGNAL, batch, source.units)
        self._std = self._create(f"{output_format.SIGNAL}_errors", batch, source.units) if settings.std else None
        self._derivative = None
        if settings.derivative:
            self._derivative = self._create("derivative", batch, _derivative_units(source, settings.derivative))
            self._derivative.attrs["order"] = settings.derivative
        # Chunks without a flag are never written, so they take no space.
        self._flags = group.create_dataset("flags", layout.shape, np.uint8, chunks=self._chunks(batch, FLAG_CHUNK))
        self._flags.attrs["flag_masks"] = np.array(list(Flag), np.uint8)
        self._flags.attrs["flag_meanings"] = " ".join(name.lower() for name in Flag.__members__)
        self._coarse = layout.with_samples(math.ceil(layout.samples / DIAGNOSTIC_STEP))
        self._diagnostics = self._create_diagnostics()
        self._label(columns)

    def write(self, positions: range, result: Result) -> None:
        """Store a channels-by-samples result, for the channels at these positions in the group."""
        arrays = [(self._values, result.values), (self._std, result.std), (self._derivative, result.derivative)]
        for dataset, block in arrays:
            if dataset is not None and block is not None:
                _put(dataset, self._layout, positions, result.start, block)
        if result.flags.any():
            _put(self._flags, self._layout, positions, result.start, result.flags)
        sample = result.diagnostics.sample
        if sample.size:
            start = int(sample[0]) // DIAGNOSTIC_STEP
            self._diagnostics["sample"][start : start + sample.size] = sample
            for name in _DIAGNOSTICS:
                _put(self._diagnostics[name], self._coarse, positions, start, getattr(result.diagnostics, name))
            if start == positions.start == 0:
                self._diagnostics["bandwidth"].attrs["units"] = result.diagnostics.bandwidth_unit

    def write_noise_profile(self, positions: range, profile: NoiseProfile) -> None:
        shape = (self._layout.channels, len(profile.spectra[0]))
        spectra = self._group.require_dataset("noise_profile", shape, np.float64)
        spectra[positions.start : positions.stop] = profile.spectra

    def _create(self, name: str, batch: int, units: str | None) -> h5py.Dataset:
        # A few columns of a time-first array would be scattered over the whole file, unless chunks keep them together.
        scattered = not self._layout.time_is_last and batch < self._layout.channels
        chunks = self._chunks(batch, FLAG_CHUNK // 8) if scattered else None
        dataset = self._group.create_dataset(name, self._layout.shape, np.float64, chunks=chunks)
        _set_known(dataset, units=units)
        return dataset

    def _chunks(self, batch: int, size: int) -> tuple[int, ...]:
        width = min(batch, self._layout.row_length)
        region = self._layout.region(range(width), 0, min(self._layout.samples, max(size // width, 1024)))
        return tuple(part.stop for part in region)

    def _create_diagnostics(self) -> h5py.Group:
        diagnostics = nexus_group(self._group, "diagnostics", "NXcollection")
        diagnostics.create_dataset("sample", (self._coarse.samples,), np.int64)
        for name in _DIAGNOSTICS:
            diagnostics.create_dataset(name, self._coarse.shape, np.float64)
        _set_known(diagnostics["noise"], units=self._source.units)
        return diagnostics

    def _label(self, columns: Sequence[int]) -> None:
        source, layout, group = self._source, self._layout, self._group
        title = source.channel_name(columns[0]) if len(columns) == 1 else source.name
        axes = ["."] * len(layout.shape)
        if source.has_time_base:
            axes[layout.axis] = "time"
            group.attrs["time_indices"] = layout.axis
        group.attrs.update(signal=output_format.SIGNAL, axes=axes, source=source.dataset)
        group["title"] = title
        if source.layout.channels > 1:
            group["columns"] = np.array(columns, np.int64)
        _set_known(
            self._values,
            long_name=f"{title} ({source.units})" if source.units else title,
            interpretation="spectrum" if layout.time_is_last else None,
            sampling_rate=source.rate.hertz if source.rate else None,
        )


def _result_layout(source: Layout, channels: int) -> Layout:
    if channels == source.channels:
        kept = [axis for axis, length in enumerate(source.shape) if length > 1]
        return Layout(tuple(source.shape[axis] for axis in kept), kept.index(source.axis))
    if channels == 1:
        return Layout((source.samples,), 0)
    return Layout((source.samples, channels), 0) if source.axis == 0 else Layout((channels, source.samples), 1)


def _put(dataset: h5py.Dataset, layout: Layout, positions: range, start: int, block: NDArray[Any]) -> None:
    region = layout.region(positions, start, start + block.shape[-1])
    lengths = [part.stop - part.start for part in region]
    lengths.append(lengths.pop(layout.axis))
    dataset[region] = np.moveaxis(block.reshape(lengths), -1, layout.axis)


def _times(reader: SourceReader, start: int, stop: int) -> NDArray[Any]:
    rate = reader.source.rate
    if rate and not reader.source.timestamps:
        return _axis_start(rate) + np.arange(start, stop) / rate.hertz
    return np.asarray(reader.timestamps(start, stop))


def _axis_start(rate: Rate) -> float:
    return rate.start if math.ulp(rate.start) * rate.hertz <= TIME_RESOLUTION else 0.0


def _derivative_units(source: Source, order: int) -> str | None:
    stamps = source.timestamps
    per = "sample" if not source.has_time_base else "s" if not stamps or stamps.seconds_per_unit else None
    if not (source.units and per):
        return None
    units = source.units if source.units.isalnum() else f"({source.units})"
    return f"{units}/{per}" + ("^2" if order == 2 else "")


def _set_known(target: Any, **attributes: object) -> None:
    target.attrs.update({name: value for name, value in attributes.items() if value is not None})
