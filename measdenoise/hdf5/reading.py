"""Reading any slice of a source's samples and times."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from measdenoise.errors import InputError
from measdenoise.hdf5.opening import open_input, reporting_damage
from measdenoise.hdf5.records import Encoding, Layout, Source
from measdenoise.hdf5.storage import UnwrittenChunks, unreadable_because


class ArrayReader:
    """Decoded slices of one open dataset."""

    def __init__(self, file: h5py.File, dataset: str, layout: Layout, encoding: Encoding) -> None:
        self._path, self._name = Path(file.filename), dataset
        self._layout, self._encoding = layout, encoding
        with reporting_damage(self._path, dataset):
            self._dataset = file[dataset]
            if reason := unreadable_because(self._dataset):
                raise InputError(f"{self._path}: {dataset} is {reason}")
            self._unwritten = UnwrittenChunks(self._dataset)

    def read(self, channels: range, start: int, stop: int) -> NDArray[Any]:
        """Channels by samples. The type is the stored one unless scaling or missing values call for float64."""
        region = self._layout.region(channels, start, stop)
        with reporting_damage(self._path, f"samples {start} to {stop} of {self._name}"):
            stored = self._dataset[region]
        values = _decode(stored, self._encoding, self._unwritten.mask(region) if self._unwritten.exist else None)
        return np.moveaxis(values, self._layout.axis, -1).reshape(len(channels), stop - start)


class SourceReader:
    """The samples and times of one source in an open file."""

    def __init__(self, file: h5py.File, source: Source) -> None:
        self.source = source
        self._samples = ArrayReader(file, source.dataset, source.layout, source.encoding)
        stamps = source.timestamps
        self._stamps = stamps and ArrayReader(file, stamps.dataset, stamps.layout, stamps.encoding)

    def samples(self, channels: range, start: int, stop: int) -> NDArray[Any]:
        """Channels by samples, in the source's unit, with NaN for what is missing."""
        return self._samples.read(channels, start, stop)

    def timestamps(self, start: int, stop: int) -> NDArray[Any] | None:
        """The stored times of these samples, if there are any: int64 where that keeps them exact, else float64."""
        if not (self._stamps and self.source.timestamps):
            return None
        if self.source.timestamps.edges:
            edges = self._stamps.read(range(1), start, stop + 1)[0].astype(np.float64)
            return np.asarray((edges[:-1] + edges[1:]) / 2)
        times = self._stamps.read(range(1), start, stop)[0]
        return np.asarray(times, np.int64 if times.dtype.kind in "iu" else np.float64)


@contextmanager
def open_source(source: Source) -> Iterator[SourceReader]:
    with open_input(source.file) as file:
        yield SourceReader(file, source)


def _decode(stored: NDArray[Any], encoding: Encoding, missing: NDArray[np.bool_] | None) -> NDArray[Any]:
    """The result's type depends on the dataset alone, so that all of its slices agree."""
    if encoding == Encoding() and missing is None:
        return stored
    if missing is None:
        missing = np.zeros(stored.shape, dtype=bool)
    with np.errstate(over="ignore", invalid="ignore"):  # a fill value need not fit the stored type
        for fill in encoding.fill:
            missing |= stored == fill
        if encoding.unsigned:
            stored = stored.view(stored.dtype.str.replace("i", "u"))
        if encoding.valid_range:
            missing |= (stored < encoding.valid_range[0]) | (stored > encoding.valid_range[1])
        values = stored.astype(np.float64)
        values[missing] = np.nan
        values *= encoding.scale
        values += encoding.offset
    return values
