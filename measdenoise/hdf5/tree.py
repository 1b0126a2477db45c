"""The groups and datasets of an open file, with their metadata read on demand."""

from __future__ import annotations

import math
import posixpath
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from measdenoise.errors import InputError
from measdenoise.hdf5 import conventions
from measdenoise.hdf5.opening import HDF5_FAILURES
from measdenoise.hdf5.records import Location

DEEPEST_NESTING = 64
MOST_OBJECTS = 200_000
LONGEST_ATTRIBUTE = 100_000


class Fact(NamedTuple):
    """One piece of metadata as plain Python, with its name as written and the place where it was found."""

    value: Any
    name: str
    origin: str


@dataclass(eq=False)
class Node:
    """A group or dataset. It keeps no handle, since thousands of open datasets cost much memory."""

    file: h5py.File
    path: str
    parent: Node | None
    identity: int = 0  # equal for hard links to one object
    shape: tuple[int, ...] | None = None  # None for a group
    dtype: np.dtype[Any] | None = None  # None also where numpy has no such type
    self_contained: bool = True  # False where the samples lie in other datasets or files
    members: dict[str, Node] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def size(self) -> int:
        return 0 if self.shape is None else math.prod(self.shape)

    @property
    def is_numeric(self) -> bool:
        return self.dtype is not None and self.dtype.kind in "iuf"

    @property
    def is_integer(self) -> bool:
        return self.dtype is not None and self.dtype.kind in "iu"

    @property
    def is_vector(self) -> bool:
        return self.is_numeric and self.size > 1 and self.size in (self.shape or ())

    @property
    def location(self) -> Location:
        return Location(Path(self.file.filename).absolute(), self.path)

    def open(self) -> Any:
        return self.file[self.path]

    def at(self, path: str) -> Node:
        """The node of the same file at an absolute path; KeyError if there is none."""
        *_, node = self.lineage()
        for name in filter(None, path.split("/")):
            node = node.members[name]
        return node

    def find(self, path: str) -> Node | None:
        """The node at a path below this one."""
        node: Node | None = self
        for name in filter(None, path.split("/")):
            node = node and node.members.get(name)
        return node

    def lineage(self) -> Iterator[Node]:
        """This node, then each group above it."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent

    @cached_property
    def attributes(self) -> dict[str, Fact]:
        """The attributes, by `conventions.key` of their names."""
        return {
            conventions.key(name): Fact(_plain(value), name, f"{self.path}@{name}")
            for name, value in readable_attributes(self.open().id)
        }

    @cached_property
    def scalars(self) -> dict[str, Node]:
        """The members that hold one value, by `conventions.key` of their names."""
        return {
            conventions.key(name): member
            for name, member in self.members.items()
            if member.size == 1 and member.self_contained and member.dtype is not None and member.dtype.kind in "iufSO"
        }

    @cached_property
    def fact_keys(self) -> list[str]:
        """Every key for which `fact` has an answer."""
        described = (key for member in self._describers for key in member.fact_keys)
        return [*self.attributes, *self.scalars, *described]

    def fact(self, *keys: str) -> Fact | None:
        """The first of `keys` that this node states, as an attribute or a one-value dataset."""
        for key in keys:
            if key in self.attributes:
                return self.attributes[key]
            if scalar := self.scalars.get(key):
                return Fact(_plain(scalar.open()[()]), scalar.name, scalar.path)
        return first(member.fact(*keys) for member in self._describers)

    def text(self, *keys: str) -> str | None:
        """The first of `keys` that is stated, if it is text and not empty."""
        fact = self.fact(*keys)
        return fact.value if fact and isinstance(fact.value, str) and fact.value else None

    @property
    def _describers(self) -> list[Node]:
        found = (self.members.get(name) for name in conventions.DESCRIBING_MEMBERS)
        return [member for member in found if member and member.parent is self]


class Tree:
    """Every object of a file, found without following any link that leaves it.

    Attributes:
        datasets: The datasets, in order of their paths.
        unreachable: Why each remaining link could not be followed, by path.
    """

    def __init__(self, file: h5py.File) -> None:
        self.root = Node(file, "/", None, hash(file["/"].id))
        self.datasets: list[Node] = []
        self.unreachable: dict[str, str] = {}
        self._by_identity = {self.root.identity: self.root}
        self._soft_links: list[tuple[Node, str, str]] = []
        self._links_seen = 0
        groups = deque([self.root])
        while groups:
            groups.extend(self._list_members(groups.popleft()))
        self._join_soft_links()
        self.datasets.sort(key=lambda node: node.path)

    def node_of(self, handle: Any) -> Node | None:
        return self._by_identity.get(hash(handle.id))

    def _list_members(self, group: Node) -> Iterator[Node]:
        """Record the members of `group`, and yield those that are groups not met before."""
        handle = group.open()
        self._links_seen += len(handle)
        if self._links_seen > MOST_OBJECTS:
            raise InputError(f"{group.file.filename}: holds more than {MOST_OBJECTS:,} objects, which is the limit")
        if group.path.count("/") > DEEPEST_NESTING:
            raise InputError(f"{group.file.filename}: groups nest more than {DEEPEST_NESTING} deep, which is the limit")
        for name in handle:
            path = posixpath.join(group.path, decode(name))
            if isinstance(name, bytes):
                self.unreachable[path] = "its name is not UTF-8"
                continue
            link = handle.get(name, getlink=True)
            if isinstance(link, h5py.SoftLink):
                self._soft_links.append((group, name, posixpath.normpath(posixpath.join(group.path, link.path))))
            elif isinstance(link, h5py.ExternalLink):
                self.unreachable[path] = f"a link into another file, {link.filename}; open that file instead"
            elif new_group := self._add(group, Node(group.file, path, group), handle[name]):
                yield new_group

    def _add(self, group: Node, node: Node, handle: Any) -> Node | None:
        node.identity = hash(handle.id)
        known = self._by_identity.setdefault(node.identity, node)
        if isinstance(handle, h5py.Group):
            group.members[node.name] = known
            return node if known is node else None
        if isinstance(handle, h5py.Dataset):
            node.shape = (0,) if handle.shape is None else handle.shape
            node.dtype = _dtype_of(handle)
            node.self_contained = not handle.is_virtual and not handle.external
            group.members[node.name] = node
            self.datasets.append(node)
        return None

    def _join_soft_links(self) -> None:
        for group, name, target in self._soft_links:
            try:
                group.members[name] = group.at(target)
            except KeyError:
                self.unreachable[posixpath.join(group.path, name)] = f"a link to {target}, which cannot be reached"


def first(facts: Iterable[Fact | None]) -> Fact | None:
    return next(filter(None, facts), None)


def decode(text: str | bytes) -> str:
    """Valid Unicode from stored text; h5py passes bad bytes on as surrogates, which nothing can print or store."""
    stored = text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")
    return stored.decode("utf-8", "replace")


def readable_attributes(handle: Any) -> Iterator[tuple[str, Any]]:
    """An object's attributes, without references and those that numpy has no type for."""
    attributes = h5py.AttributeManager(h5py.HLObject(handle))
    for name in attributes:
        try:
            stored = attributes.get_id(name)
            plain = not stored.dtype.hasobject or h5py.check_string_dtype(stored.dtype)
            if plain and stored.shape is not None and math.prod(stored.shape) <= LONGEST_ATTRIBUTE:
                yield decode(name), attributes[name]
        except HDF5_FAILURES:
            continue


def _plain(stored: Any) -> Any:
    """A number, a text or a list of them. One value is the same as an array of one."""
    array = np.asarray(stored).ravel()
    if array.dtype == np.float32:  # through its shortest decimal, so that 0.001 stays 0.001
        array = array.astype(str).astype(np.float64)
    items = [decode(item).strip("\0 \r\n\t") if isinstance(item, str | bytes) else item for item in array.tolist()]
    return items[0] if len(items) == 1 else items


def _dtype_of(dataset: h5py.Dataset) -> np.dtype[Any] | None:
    try:
        dtype: np.dtype[Any] = dataset.dtype
    except (TypeError, ValueError):  # such as PyTables' time columns
        return None
    return dtype
