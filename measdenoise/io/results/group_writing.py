"""One NXdata group of a result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from measdenoise.data.result import DIAGNOSTIC_STEP, Flag, Result
from measdenoise.data.settings import NoiseProfile, Settings
from measdenoise.io.hdf5.records import Layout, Source
from measdenoise.io.results.creating import new_dataset, nexus_group, set_known, write_texts
from measdenoise.io.results.provenance import describe_settings, to_json
from measdenoise.io.results.schema import DERIVATIVE, DIAGNOSTICS, ERRORS, FLAGS, RAW, SIGNAL

CHUNK = 2**16  # elements
ROWS_AT_A_TIME = 8


@dataclass(frozen=True)
class Storage:
    """What a result holds besides the denoised values, and how."""

    keep_raw: bool = False
    compress: bool = False


class GroupWriter:
    """Its arrays keep the source's orientation, less any axes of length 1."""

    def __init__(
        self,
        group: h5py.Group,
        source: Source,
        columns: Sequence[int],
        span: range,
        settings: Settings,
        batch: int,
        storage: Storage,
        fill_time: Callable[[range], None] | None,
    ) -> None:
        self._fill_time = fill_time
        self._group, self._source, self._span, self._batch, self._storage = group, source, span, batch, storage
        self._layout = _result_layout(source.layout, len(columns), len(span))
        self.path: str = group.name
        self._values = self._create(group, SIGNAL, self._layout, source.units)
        self._std = self._create(group, ERRORS, self._layout, source.units) if settings.std else None
        self._raw = self._create(group, RAW, self._layout, source.units) if storage.keep_raw else None
        self._derivative = None
        if order := settings.derivative:
            self._derivative = self._create(
                group, DERIVATIVE, self._layout, derivative_units(source.units, source.bandwidth_unit, order)
            )
            set_known(self._derivative, order=order)
        # Chunks without a flag are never written, so they take no space.
        self._flags = new_dataset(
            group, FLAGS, self._layout.shape, np.uint8, self._chunks(self._layout), storage.compress
        )
        label_flags(self._flags)
        self._described = range(span.start + -span.start % DIAGNOSTIC_STEP, span.stop, DIAGNOSTIC_STEP)
        self._coarse = self._layout.with_samples(len(self._described))
        self._diagnostics = self._create_diagnostics()
        self._label(columns, settings)

    def write(self, positions: range, result: Result) -> None:
        """Store a channels-by-samples result, for the channels at these positions in the group."""
        arrays: list[tuple[Any, Any]] = [(self._values, result.values), (self._std, result.std)]
        arrays += [(self._derivative, result.derivative), (self._flags, result.flags if result.flags.any() else None)]
        for dataset, block in arrays:
            if dataset is not None and block is not None:
                _put(dataset, self._layout, positions, result.start - self._span.start, block)
        if self._fill_time and positions.start == 0:
            self._fill_time(range(result.start, result.start + result.values.shape[-1]))
        if result.diagnostics.sample.size:
            start = self._described.index(int(result.diagnostics.sample[0]))
            for name, dataset in self._diagnostics.items():
                _put(dataset, self._coarse, positions, start, getattr(result.diagnostics, name))

    def write_raw(self, positions: range, start: int, raw: NDArray[Any]) -> None:
        _put(self._raw, self._layout, positions, start - self._span.start, raw)

    def write_noise_profile(self, positions: range, profile: NoiseProfile) -> None:
        shape = (self._layout.channels, len(profile.spectra[0]))
        spectra = self._group.require_dataset("noise_profile", shape, np.float64)
        spectra[positions.start : positions.stop] = profile.spectra

    def _create(self, group: h5py.Group, name: str, layout: Layout, units: str | None) -> h5py.Dataset:
        # A few columns of a time-first array would be scattered over the whole file, unless chunks keep them together.
        scattered = not layout.time_is_last and self._batch < layout.channels
        chunks = self._chunks(layout) if layout.samples and (scattered or self._storage.compress) else None
        dataset = new_dataset(group, name, layout.shape, np.float64, chunks, self._storage.compress)
        set_known(dataset, units=units)
        return dataset

    def _chunks(self, layout: Layout) -> tuple[int, ...]:
        width = min(self._batch, layout.row_length)
        pieces = -(-layout.samples // max(CHUNK // width, 1024))  # of equal length, so that the last wastes no space
        return tuple(part.stop for part in layout.region(range(width), 0, -(-layout.samples // pieces)))

    def _create_diagnostics(self) -> dict[str, h5py.Dataset]:
        group, source = nexus_group(self._group, "diagnostics", "NXcollection"), self._source
        sample = new_dataset(group, "sample", (len(self._described),), np.int64)
        for start in range(0, len(self._described), CHUNK):
            part = self._described[start : start + CHUNK]
            sample[start : start + CHUNK] = np.arange(part.start, part.stop, part.step)
        units = {"noise": source.units, "bandwidth": source.bandwidth_unit}
        return {name: self._create(group, name, self._coarse, units.get(name)) for name in DIAGNOSTICS}

    def _label(self, columns: Sequence[int], settings: Settings) -> None:
        source, layout, group = self._source, self._layout, self._group
        title = source.channel_name(columns[0]) if len(columns) == 1 else source.name
        origin = {"name": source.name, "shape": source.layout.shape, "axis": source.layout.axis}
        set_known(
            group,
            signal=SIGNAL,
            auxiliary_signals=[RAW] if self._raw is not None else None,
            source=source.dataset,
            source_layout=to_json(origin),
            first_sample=self._span.start,
            settings=to_json(describe_settings(settings)),
        )
        write_texts(group, title=title)
        if source.layout.channels > 1:
            group["columns"] = np.array(columns, np.int64)
        name_axes(group, layout, source.has_time_base)
        if source.labels:
            write_texts(group, labels=[source.labels[column] for column in columns])
        set_known(
            self._values,
            long_name=f"{title} ({source.units})" if source.units else title,
            interpretation="spectrum" if layout.time_is_last else None,
            sampling_rate=source.rate.hertz if source.rate else None,
            time_axis=layout.axis,
        )


def _result_layout(source: Layout, channels: int, samples: int) -> Layout:
    if channels == source.channels:
        kept = [axis for axis, length in enumerate(source.shape) if length > 1]
        return Layout(tuple(source.shape[axis] for axis in kept), kept.index(source.axis)).with_samples(samples)
    if channels == 1:
        return Layout((samples,), 0)
    return Layout((samples, channels), 0) if source.axis == 0 else Layout((channels, samples), 1)


def _put(dataset: h5py.Dataset, layout: Layout, positions: range, start: int, block: NDArray[Any]) -> None:
    region = layout.region(positions, start, start + block.shape[-1])
    shape = tuple(part.stop - part.start for part in region)
    arranged = np.ascontiguousarray(block) if layout.time_is_last or len(block) == 1 else _transposed(block)
    selection = dataset.id.get_space()
    selection.select_hyperslab(tuple(part.start for part in region), shape)
    dataset.id.write(h5py.h5s.create_simple(shape), selection, arranged)


def _transposed(rows: NDArray[Any]) -> NDArray[Any]:
    """A few rows at a time, which suits the processor's cache: up to five times as fast as in one go."""
    columns = np.empty(rows.shape[::-1], rows.dtype)
    step = ROWS_AT_A_TIME if len(rows) >= ROWS_AT_A_TIME else 1
    for row in range(0, len(rows), step):
        columns[:, row : row + step] = rows[row : row + step].T
    return columns


def name_axes(group: h5py.Group, layout: Layout, timed: bool) -> None:
    """With a time base every axis is named, since silx cannot draw uneven times against an axis without a name."""
    rank = len(layout.shape)
    if not timed:
        set_known(group, axes=["."] * rank)
        return
    names = ["time" if axis == layout.axis else "columns" if rank == 2 else f"index_{axis}" for axis in range(rank)]
    for name, length in zip(names, layout.shape, strict=True):
        if name.startswith("index_"):
            group[name] = np.arange(length)
    set_known(group, axes=names, **{f"{name}_indices": axis for axis, name in enumerate(names)})


def label_flags(flags: h5py.Dataset) -> None:
    meanings = " ".join(name.lower() for name in Flag.__members__)
    set_known(flags, flag_masks=np.array(list(Flag), np.uint8), flag_meanings=meanings)


def derivative_units(units: str | None, bandwidth_unit: str, order: int) -> str | None:
    per = {"Hz": "s", "1/sample": "sample"}.get(bandwidth_unit)
    if not (units and per):
        return None
    return f"{units if units.isalnum() else f'({units})'}/{per}" + ("^2" if order == 2 else "")
