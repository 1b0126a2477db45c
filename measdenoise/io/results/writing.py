"""Writing results as NeXus, one NXdata group for each source dataset."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import h5py

from measdenoise.data.settings import Settings
from measdenoise.errors import InputError
from measdenoise.io.hdf5.opening import OpenFiles
from measdenoise.io.hdf5.records import Source
from measdenoise.io.hdf5.samples.absences import limit_metadata_cache
from measdenoise.io.hdf5.samples.reading import SourceReader
from measdenoise.io.results import schema
from measdenoise.io.results.creating import nexus_group, write_texts
from measdenoise.io.results.group_writing import GroupWriter, Storage
from measdenoise.io.results.provenance import AttributeMirror, to_json, write_process
from measdenoise.io.results.time_writing import TimeWriter
from measdenoise.io.results.verifying import verify


@dataclass(frozen=True, eq=False)
class Extract:
    """The part of a source that becomes one group of the result, and how it is denoised."""

    source: Source
    columns: Sequence[int]
    span: range
    settings: Settings
    batch: int  # how many columns are written at a time

    @property
    def samples(self) -> int:
        return len(self.columns) * len(self.span)

    def least_bytes(self, storage: Storage) -> int:
        arrays = 1 + self.settings.std + bool(self.settings.derivative) + storage.keep_raw
        return self.samples * arrays * (4 if storage.compress else 8)


def create_file(path: Path, growing: bool = False) -> h5py.File:
    """A `growing` file can be read while it is written, and never replaces another."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    limit_metadata_cache(access)
    version = h5py.h5f.LIBVER_V110 if growing else h5py.h5f.LIBVER_V18  # 1.8 is the oldest with large attributes
    access.set_libver_bounds(version, version)
    # With buffered samples, a full disk is noticed only on closing a dataset, and HDF5 then crashes at exit.
    access.set_cache(0, 1, 0, 0)
    access.set_sieve_buf_size(0)
    flags = h5py.h5f.ACC_EXCL | h5py.h5f.ACC_SWMR_WRITE if growing else h5py.h5f.ACC_TRUNC
    return h5py.File(h5py.h5f.create(os.fsencode(path), flags, fapl=access))


def start_entry(file: h5py.File) -> h5py.Group:
    file.attrs.update(NX_class="NXroot", default=schema.ENTRY)
    file.attrs[schema.VERSION_ATTRIBUTE] = schema.VERSION
    return nexus_group(file, schema.ENTRY, "NXentry")


class GroupNames:
    """Makes NeXus names, each once: letters, digits and underscores, with no digit first."""

    def __init__(self) -> None:
        self._taken = {schema.PROCESS, schema.SOURCE_ATTRIBUTES}
        self._stems: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        name = stem = re.sub(r"^(?=\d)", "_", re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_")) or "channel"
        while name in self._taken:
            self._stems[stem] += 1
            name = f"{stem}_{self._stems[stem] + 1}"
        self._taken.add(name)
        return name


@contextmanager
def create_result(
    path: Path, inputs: OpenFiles, source_file: Path, settings: Mapping[str, object], storage: Storage
) -> Iterator[ResultWriter]:
    file = create_file(path)
    try:
        yield ResultWriter(file, inputs, source_file, settings, storage)
    except BaseException:
        with suppress(OSError, RuntimeError):  # the first failure is the one to report
            file.close()
        raise
    try:
        file.close()
    except RuntimeError as error:  # h5py's type for a failure to write the last metadata
        raise OSError(str(error)) from error
    verify(path)


class ResultWriter:
    """A result file in the making."""

    def __init__(
        self, file: h5py.File, inputs: OpenFiles, source_file: Path, settings: Mapping[str, object], storage: Storage
    ) -> None:
        self._inputs, self._storage = inputs, storage
        self._entry = start_entry(file)
        self._process = write_process(self._entry, source_file, settings)
        self._mirror, self._times = AttributeMirror(inputs, self._entry), TimeWriter(storage.compress)
        self._group_names = GroupNames()
        self._names: dict[str, bool] = {}

    def prepare(self, extracts: Sequence[Extract]) -> None:
        """Call before reading starts: HDF5 cannot list attributes of a dataset while it is reading its raw files."""
        for extract in extracts:
            if extract.source.location.external:
                with suppress(InputError):  # it fails again, and is reported, when its group is added
                    self._mirror.copy(extract.source)

    def add(self, extract: Extract) -> GroupWriter:
        """Start the group for an extract."""
        source = extract.source
        name = self._group_names.claim(source.name)
        group = nexus_group(self._entry, name, "NXdata")
        self._names[name] = True
        try:
            group[schema.SOURCE_ATTRIBUTES] = self._mirror.copy(source)
            fill_time = None
            if source.has_time_base:
                fill_time = self._times.add(group, SourceReader(self._inputs, source), extract.span)
        except InputError:
            self.discard(name)
            raise
        return GroupWriter(
            group, source, extract.columns, extract.span, extract.settings, extract.batch, self._storage, fill_time
        )

    def discard(self, path: str) -> None:
        """Remove a group that cannot be completed."""
        name = path.rpartition("/")[2]
        self._names[name] = False
        self._times.forget(self._entry[name])
        del self._entry[name]

    def finish(self, record: Mapping[str, object]) -> None:
        """Store what a rerun needs to know, and point viewers at the first group."""
        write_texts(self._process, **{schema.RECORD: to_json(record)})
        self._entry.attrs["default"] = next(name for name, is_data in self._names.items() if is_data)
