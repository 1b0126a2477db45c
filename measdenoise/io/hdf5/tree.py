"""Every group, dataset and field that a file holds or links to."""

from __future__ import annotations

import os
import posixpath
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
from h5py import h5d, h5g, h5l, h5o, h5t

from measdenoise.data import conventions
from measdenoise.errors import InputError
from measdenoise.io.hdf5.attributes import attribute_names, decode
from measdenoise.io.hdf5.links import Links
from measdenoise.io.hdf5.node import Node
from measdenoise.io.hdf5.opening import HDF5_FAILURES, OpenFiles
from measdenoise.io.hdf5.records import Location
from measdenoise.io.hdf5.samples.fields import dtype_of, element_of, members_of
from measdenoise.io.hdf5.standards import netcdf

DEEPEST_NESTING = 64
MOST_OBJECTS = 200_000
MOST_CELLS = 10_000


class _LimitError(InputError):
    """Refuses the whole file, where other errors cost only one of its objects."""


class Tree:
    """All the objects of a file as nodes, listed once.

    Attributes:
        arrays: The datasets and fields that have no fields of their own, with stored names before links to them.
        faults: Why each remaining name could not be followed, by path.
        links: Knows the other files that were reached.
    """

    def __init__(self, files: OpenFiles, path: Path, follow_links: bool) -> None:
        real = Path(os.path.realpath(path))
        self._files, self._path = files, path
        handle = h5o.open(files.open(real, shown_as=path).id, b"/")
        self.links = Links(files, real, follow_links)
        self.root = Node(files, "", "/", "/", Location(real, "/"), None, (real, h5o.get_info(handle).addr))
        self.root.attribute_names = _attribute_keys(handle)
        self.arrays: list[Node] = []
        self.faults: dict[str, str] = {}
        self._by_identity = {self.root.identity: self.root}
        self._objects = 0
        self._groups, self._links, self._cells = deque[Node](), deque[tuple[Node, str]](), deque[Node]()
        self._list_members(self.root)
        while self._groups or self._links or self._cells:
            if self._groups:
                with self._guarding(self._groups[0].path, "a group that"):
                    self._list_members(self._groups.popleft())
            elif self._links:
                self._follow(*self._links.popleft())
            else:
                with self._guarding(self._cells[0].path, "a cell array that"):
                    self._open_cells(self._cells.popleft())
        netcdf.extend_to_dimensions(self.root, self.arrays, self.node_of)

    def node_of(self, near: Node, handle: Any) -> Node | None:
        """The node for an object that was reached by reference from `near`."""
        return self._by_identity.get((near.location.file, h5o.get_info(handle).addr))

    @contextmanager
    def _guarding(self, path: str, subject: str) -> Iterator[None]:
        try:
            yield
        except _LimitError:
            raise
        except InputError as error:
            self.faults[path] = f"{subject} {error}"
        except HDF5_FAILURES as error:
            self.faults[path] = f"{subject} is damaged ({error})"

    def _count(self, holder: Node, members: int) -> None:
        self._objects += members
        if self._objects > MOST_OBJECTS:
            raise _LimitError(f"{self._path}: holds more than {MOST_OBJECTS:,} objects, which is the limit")
        if holder.path.count("/") > DEEPEST_NESTING:
            raise _LimitError(f"{self._path}: groups nest more than {DEEPEST_NESTING} deep, which is the limit")

    def _list_members(self, group: Node) -> None:
        handle = group.open()
        self._count(group, handle.get_num_objs())
        entries: list[tuple[bytes, int, int]] = []
        handle.links.iterate(lambda name, info: entries.append((name, info.type, info.u)), info=True)
        for stored, kind, address in entries:
            name = decode(stored)
            path = posixpath.join(group.path, name)
            if name.encode() != stored:
                self.faults[path] = "its name is not UTF-8; rename it"
            elif kind != h5l.TYPE_HARD:
                self._links.append((group, name))
            else:
                location = Location(group.location.file, posixpath.join(group.location.dataset, name))
                with self._guarding(path, "a dataset that"):
                    self._add(group, name, location, h5o.open(handle, stored), address)

    def _follow(self, group: Node, name: str) -> None:
        with self._guarding(posixpath.join(group.path, name), "a link that"):
            location = self.links.resolve(Location(group.location.file, f"{group.location.dataset}/{name}"))
            handle = h5o.open(self._files[location.file].id, location.dataset.encode())
            known = self.node_of(group, handle) if location.file == group.location.file else None
            if node := self._add(group, name, location, handle, h5o.get_info(handle).addr):
                node.target = known

    def _open_cells(self, holder: Node) -> None:
        """Add the contents of MATLAB's cells and arrays of structs, which lie under `#refs#`, named by number."""
        self._count(holder, holder.size)
        file, references = self._files[holder.location.file].id, holder.read()
        for number, reference in enumerate([] if references is None else references.flat, 1):
            handle = h5py.h5r.dereference(reference, file) if reference else None
            stored = handle and self.node_of(holder, handle)
            if stored and stored.size != 1 and stored.path.startswith("/#refs#/"):
                del self._by_identity[stored.identity]  # so that a struct's members are listed under the new name
                self._add(holder, str(number), stored.location, handle, h5o.get_info(handle).addr)

    def _add(self, group: Node, name: str, location: Location, handle: Any, address: int) -> Node | None:
        path = posixpath.join(group.path, name)
        in_cell = location.dataset.startswith("/#refs#/")
        node = Node(
            self._files, name, path, location.dataset if in_cell else path, location, group, (location.file, address)
        )
        if isinstance(handle, h5g.GroupID) and node.identity in self._by_identity:
            group.members[name] = self._by_identity[node.identity]
            return None
        if not isinstance(handle, h5g.GroupID | h5d.DatasetID):
            return None
        node.attribute_names = _attribute_keys(handle)
        if isinstance(handle, h5g.GroupID):
            self._groups.append(node)
        else:
            creation = handle.get_create_plist()
            if creation.get_external_count():
                node.location = replace(location, external=True)
            node.stored_elsewhere = creation.get_layout() == h5d.VIRTUAL or node.location.external
            if node.stored_elsewhere:
                node.location = replace(node.location, source_chunk=self.links.check_storage(location.file, handle))
            shape = handle.shape
            self._add_array(node, (0,) if shape is None else shape, handle.get_type())
        self._by_identity.setdefault(node.identity, node)
        group.members[name] = node
        return node

    def _add_array(self, node: Node, shape: tuple[int, ...], stored: Any) -> None:
        element, inner = element_of(stored)
        node.shape, node.dtype, node.type_class = shape + inner, dtype_of(element), element.get_class()
        fields = members_of(element)
        is_complex = node.dtype is not None and node.dtype.kind == "c"
        is_cell = node.type_class == h5t.REFERENCE and "#refs#" in self.root.members and not node.path.startswith("/#")
        if is_cell and node.size <= MOST_CELLS:
            self._cells.append(node)
        if not fields or node.size <= 1 or not shape or (inner and not is_complex):
            self.arrays.append(node)
            return
        self._count(node, len(fields))
        for name, member in fields.items():
            location = replace(node.location, field=(*node.location.field, name))
            field = Node(self._files, name, f"{node.path}/{name}", node.dataset, location, node, (node.identity, name))
            field.stored_elsewhere = node.stored_elsewhere
            node.members[name] = field
            self._add_array(field, node.shape, member)


def _attribute_keys(handle: Any) -> dict[str, bytes]:
    return {conventions.key(decode(name)): name for name in attribute_names(handle)}
