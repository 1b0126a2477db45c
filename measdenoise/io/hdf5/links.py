"""Following links, virtual datasets and external storage, within the input's folder unless asked otherwise.

Left to itself, HDF5 would open any path that a file names, and give zeros for what it cannot find.
"""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any

from h5py import h5d, h5l, h5o, h5s

from measdenoise.errors import InputError
from measdenoise.io.hdf5.opening import OpenFiles
from measdenoise.io.hdf5.records import Location
from measdenoise.io.hdf5.samples.absences import (
    Absences,
    chunk_shape_of,
    count_selected,
    hyperslab_of,
    unreadable_because,
)

MOST_HOPS = 16  # HDF5's own limit
DEEPEST_VIRTUAL = 8
MOST_LINKED_FILES = 4000
SPARE_DESCRIPTORS = 100


class Links:
    """Resolves links. What cannot be followed raises an `InputError`, whose reason needs no file name before it."""

    def __init__(self, files: OpenFiles, path: Path, follow_outside: bool) -> None:
        self._files, self._path, self._follow_outside = files, path, follow_outside
        self._sources: dict[Location, tuple[int, ...]] = {}
        self._chunk_lengths: dict[Location, int | None] = {}
        self.linked_files: dict[Path, None] = {}

    def resolve(self, start: Location) -> Location:
        """The place that a path leads to, as a path of hard links only."""
        file, reached, hops = start.file, list[str](), 0
        ahead = start.dataset.split("/")
        while ahead:
            name = ahead.pop(0)
            if name in ("", "."):
                continue
            group, key = h5o.open(self._open(file).id, ("/" + "/".join(reached)).encode()), name.encode()
            if not (hasattr(group, "links") and group.links.exists(key)):
                within = "" if file == self._path else f" in {file.name}"
                raise InputError(f"leads to /{'/'.join([*reached, name, *ahead])}{within}, which does not exist")
            kind = group.links.get_info(key).type
            if kind == h5l.TYPE_HARD:
                reached.append(name)
                continue
            if (hops := hops + 1) > MOST_HOPS:
                raise InputError(f"is circular, or takes more than {MOST_HOPS} links")
            target = group.links.get_val(key)
            if kind == h5l.TYPE_EXTERNAL:
                file, reached, target = self._find_file(file, os.fsdecode(target[0])), [], target[1]
            if target.startswith(b"/"):
                reached = []
            ahead[:0] = target.decode(errors="replace").split("/")
        self._open(file)
        return Location(file, "/" + "/".join(reached))

    def check_storage(self, file: Path, dataset: h5d.DatasetID, depth: int = 0) -> int | None:
        """Make sure that samples which are kept elsewhere are all there. Gives the `source_chunk` of its `Location`."""
        creation = dataset.get_create_plist()
        if creation.get_layout() == h5d.VIRTUAL:
            return self._check_virtual(file, dataset, creation, depth)
        if creation.get_external_count():
            needed = math.prod(dataset.shape) * dataset.get_type().get_size()
            for name, offset, size in map(creation.get_external, range(creation.get_external_count())):
                raw = self._find_file(file, os.fsdecode(name), by_name_alone=False)
                if needed > 0 and raw.stat().st_size < offset + min(size, needed):
                    raise InputError(f"leads to {raw.name}, which is truncated")
                needed -= size
        return None

    def _open(self, file: Path) -> Any:
        try:
            return self._files.open(file, Path(file.name))
        except InputError as error:
            raise InputError(f"leads to {error}") from error

    def _check_virtual(self, file: Path, dataset: h5d.DatasetID, creation: Any, depth: int) -> int | None:
        if depth >= DEEPEST_VIRTUAL:
            raise InputError(f"is circular, or nests more than {DEEPEST_VIRTUAL} deep")
        shapes = []
        for index in range(creation.get_virtual_count()):
            names = creation.get_virtual_filename(index), creation.get_virtual_dsetname(index)
            if any("%b" in name.replace("%%", "") for name in names):
                raise InputError("names its sources by a pattern, which is not supported; denoise those files")
            name, inner = (name.replace("%%", "%") for name in names)
            source = self.resolve(Location(file if name == "." else self._find_file(file, name), inner))
            shapes.append((source, self._shape_of_source(source, depth)))
        for index, (source, shape) in enumerate(shapes):  # only now, since asking for a shape can open the sources
            wanted, taken = hyperslab_of(creation.get_virtual_vspace(index)), creation.get_virtual_srcspace(index)
            whole = taken.get_select_type() == h5s.SEL_ALL
            held = None if whole else hyperslab_of(taken)
            if wanted is None or not (whole or held):
                raise InputError("has an irregular mapping, which is not supported; denoise its sources")
            if (count_selected(held, shape) if held else math.prod(shape)) < count_selected(wanted, dataset.shape):
                raise InputError(f"leads to {source.dataset} in {source.file.name}, which is shorter than its mapping")
        return min(filter(None, (self._chunk_lengths[source] for source, _ in shapes)), default=None)

    def _shape_of_source(self, source: Location, depth: int) -> tuple[int, ...]:
        if source not in self._sources:
            dataset = h5o.open(self._files[source.file].id, source.dataset.encode())
            place = f"leads to {source.dataset} in {source.file.name}, which is"
            if not isinstance(dataset, h5d.DatasetID):
                raise InputError(f"{place} not a dataset")
            if dataset.get_create_plist().get_external_count():  # HDF5 would look in the working folder
                raise InputError(f"{place} itself stored in raw files; denoise that dataset")
            chunks = chunk_shape_of(dataset, self.check_storage(source.file, dataset, depth + 1))
            self._chunk_lengths[source] = chunks[dataset.shape.index(max(dataset.shape))] if chunks else None
            if reason := unreadable_because(dataset):
                raise InputError(f"{place} {reason}")
            if not Absences(dataset).is_complete:
                raise InputError(f"{place} not fully written; denoise that dataset")
            self._sources[source] = dataset.shape
        return self._sources[source]

    def _find_file(self, holder: Path, written: str, by_name_alone: bool = True) -> Path:
        """Find a linked file as HDF5 does: relative to its holder, or beside that if an absolute path is stale."""
        found = holder.parent / written
        remote = written.startswith(("//", "\\\\")) and not self._follow_outside  # even a look would call that host
        if by_name_alone and os.path.isabs(written) and not remote and not os.path.exists(found):
            found = holder.parent / found.name if os.path.exists(holder.parent / found.name) else found
        found = found if remote else Path(os.path.realpath(found))
        if not (self._follow_outside or found.is_relative_to(self._path.parent)):
            raise InputError(f"leads to {written}, outside the input's folder; --follow-links allows that")
        if not os.path.isfile(found):
            raise InputError(f"leads to the file {written}, which is missing")
        if found != self._path and found not in self.linked_files:
            if len(self.linked_files) >= _most_linked_files():
                raise InputError(f"leads to more than {_most_linked_files():,} files, which is the limit")
            self.linked_files[found] = None
        return found


def _most_linked_files() -> int:
    """The most files to link. HDF5 holds each one open, and gives zeros for those that it cannot."""
    if not hasattr(os, "sysconf"):
        return MOST_LINKED_FILES
    return min(MOST_LINKED_FILES, os.sysconf("SC_OPEN_MAX") - SPARE_DESCRIPTORS)
