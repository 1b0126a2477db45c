"""Finding which axis of a dataset is time, and the dataset that holds its timestamps."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from measdenoise.hdf5 import conventions
from measdenoise.hdf5.clocks import Clocks, holds_values, is_clock, named_like_time
from measdenoise.hdf5.encoding import find_encoding
from measdenoise.hdf5.opening import HDF5_FAILURES
from measdenoise.hdf5.patterns import split_column
from measdenoise.hdf5.probing import vector_layout
from measdenoise.hdf5.rates import stated_time_unit
from measdenoise.hdf5.records import Layout, Timestamps
from measdenoise.hdf5.tree import Node, Tree
from measdenoise.hdf5.units import seconds_per


@dataclass(frozen=True)
class Dimension:
    """What a file declares about one axis of a dataset."""

    label: str = ""
    coordinate: Node | None = None

    @property
    def is_time(self) -> bool:
        units = self.coordinate.text(*conventions.UNIT) if self.coordinate else None
        if units:
            return bool(seconds_per(units)) or " since " in units
        return named_like_time(self.label) or bool(self.coordinate and named_like_time(self.coordinate.name))


class TimeAxes:
    """The time axes of one file. It remembers what it has looked at, since many channels share each."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.dimensions = cache(self._dimensions)
        self.is_clock = cache(is_clock)
        self._clocks_in = cache(self._list_clocks)

    def declared_axis(self, node: Node) -> int | None:
        """The axis that dimension scales, dimension names or the file's standard declare to be time."""
        timed = [axis for axis, dimension in enumerate(self.dimensions(node)) if dimension.is_time]
        if not timed and node.name == "data" and node.parent and node.parent.fact("neurodatatype"):
            return 0  # NWB puts time first
        return timed[0] if len(timed) == 1 else None

    def timestamps(self, node: Node, axis: int, notes: list[str]) -> Timestamps | None:
        """The times along `axis`: a declared coordinate, else a clock of the same length beside or above it."""
        dimension, samples = self.dimensions(node)[axis], (node.shape or ())[axis]
        declared = dimension.coordinate
        if dimension.is_time and declared and holds_values(declared) and declared.size - samples in (0, 1):
            return _describe(declared, node, edges=declared.size > samples)
        for group in node.lineage():
            clocks = self._clocks_in(group).get(samples)
            best = clocks.best_for(node) if clocks else []
            if declared:  # a clock along some other dimension has this length by chance
                best = [clock for clock in best if declared in (other.coordinate for other in self.dimensions(clock))]
            if len(best) == 1:
                return _describe(best[0], node)
            if best:
                notes.append(f"{best[0].path} and {best[1].path} could both be its time axis, so neither is used")
                break
        return None

    def _list_clocks(self, group: Node) -> dict[int, Clocks]:
        by_length: dict[int, list[Node]] = {}
        for member in dict.fromkeys(group.members.values()):
            if self.is_clock(member):
                by_length.setdefault(member.size, []).append(member)
        return {length: Clocks(group, clocks) for length, clocks in by_length.items()}

    def _dimensions(self, node: Node) -> list[Dimension]:
        rank, group = len(node.shape or ()), node.parent or node
        names = _listed_names(node, *conventions.DIMENSION_NAMES)
        if not names and group.text("nxclass"):
            names = _listed_names(group, "axes") if _plotted_in(group, node) else []
        if len(names) == rank:
            return [Dimension(name, group.members.get(name)) for name in names]
        try:
            return [self._scaled_dimension(dimension) for dimension in node.open().dims]
        except HDF5_FAILURES:  # tools that copy attributes blindly leave references that lead nowhere
            return [Dimension()] * rank

    def _scaled_dimension(self, dimension: Any) -> Dimension:
        label, scales = dimension.label, dimension.items()
        options = [Dimension(label or name, self._tree.node_of(scale)) for name, scale in scales] or [Dimension(label)]
        return next((option for option in options if option.is_time), options[0])


def declared_coordinates(node: Node) -> list[Node]:
    """The neighbours that a dataset or NeXus group names as its axes or coordinates."""
    group = node.parent or node
    names = _listed_names(node, "coordinates") + _listed_names(node, "axes") + _listed_names(group, "axes")
    return [group.members[name] for name in names if name in group.members]


def _plotted_in(group: Node, node: Node) -> bool:
    """True if the group's `axes` apply to this dataset: it is shaped like the signal."""
    signal = group.members.get(group.text("signal") or "")
    return signal is not None and signal.shape == node.shape


def _listed_names(node: Node, *keys: str) -> list[str]:
    fact = node.fact(*keys)
    if fact and isinstance(fact.value, str):
        return re.findall(r"[^\s:,\[\]]+", fact.value)
    return [str(name) for name in fact.value] if fact and isinstance(fact.value, list) else []


def _describe(clock: Node, node: Node, edges: bool = False) -> Timestamps:
    name_words = conventions.words(clock.name)
    in_name = name_words[-1] if name_words and seconds_per(name_words[-1]) and name_words[-1] not in "dh" else None
    units = clock.text(*conventions.UNIT) or in_name or stated_time_unit(node)
    epoch = tuple((key, text) for key in conventions.EPOCH if (text := clock.text(key)))
    return Timestamps(
        clock.path, clock.location, vector_layout(clock), find_encoding(clock), units, seconds_per(units), edges, epoch
    )


def given_timestamps(node: Node, written: str) -> Timestamps | None:
    """The timestamps that the user names: a vector or a column, by absolute path or as seen from `node`."""
    name, indices = split_column(written)
    holders = [node.at("/")] if name.startswith("/") else node.lineage()
    clock = next(filter(None, (holder.find(name) for holder in holders)), None)
    if clock is None or not clock.is_numeric:
        return None
    if not indices:
        return _describe(clock, node) if clock.is_vector else None
    layout = Layout(clock.shape or (), indices.index(":"))
    column = layout.channel_at(indices)
    if column is None:
        return None
    return Timestamps(clock.path, clock.location, layout, find_encoding(clock), None, None, column=column)
