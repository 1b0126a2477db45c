"""What a dataset's numbers mean: their unit, scaling and fill values."""

from __future__ import annotations

import math
from typing import Any

import h5py

from measdenoise.hdf5 import conventions
from measdenoise.hdf5.records import Encoding
from measdenoise.hdf5.tree import Node
from measdenoise.hdf5.units import seconds_per


def find_encoding(node: Node) -> Encoding:
    """The scaling and the missing-value marks that a convention defines for this dataset."""
    scale, offset = _scaling(node) or (1.0, 0.0)
    fill = [number for key in conventions.FILL for number in _numbers(node, key)] + _declared_fill(node.open())
    limits = _numbers(node, "validrange")
    if len(limits) != 2:
        limits = [*(_numbers(node, "validmin") or [-math.inf])[:1], *(_numbers(node, "validmax") or [math.inf])[:1]]
    # CF states limits in stored numbers, but float limits on packed integers are in the data's unit.
    if node.is_integer and all(isinstance(limit, float) for limit in limits) and scale:
        limits = sorted((limit - offset) / scale for limit in limits)
    return Encoding(
        scale,
        offset,
        fill=tuple(dict.fromkeys(number for number in fill if math.isfinite(number))),
        valid_range=(limits[0], limits[1]) if any(map(math.isfinite, limits)) else None,
        unsigned=node.is_integer and node.text("unsigned") == "true",
    )


def find_units(node: Node, notes: list[str]) -> str | None:
    """The unit of the values after scaling, if the file states it beyond doubt."""
    units = node.text(*conventions.UNIT) or _units_on_group(node)
    if units and (doubt := _unapplied_scaling(node)):
        notes.append(f"{doubt} is not applied, so values are as stored and may not be in {units}")
        return None
    return units


def _units_on_group(node: Node) -> str | None:
    group = node.parent or node
    own = conventions.key(node.name)
    shared = group.text(*conventions.UNIT)
    return group.text(own + "units", own + "unit") or (None if seconds_per(shared) else shared)


def _scaling(node: Node) -> tuple[float, float] | None:
    for scale_key, offset_key, integers_only in conventions.SCALINGS:
        holder = node.parent if integers_only and node.parent and not node.fact(scale_key) else node
        scale, offset = _numbers(holder, scale_key), _numbers(holder, offset_key)
        stated = scale or (offset and offset_key != "offset")  # alone, "offset" could mean anything
        if stated and (node.is_integer or not integers_only) and len(scale) <= 1 and len(offset) <= 1:
            pair = float(scale[0] if scale else 1), float(offset[0] if offset else 0)
            if pair[0] and all(map(math.isfinite, pair)):
                return pair
    return None


def _unapplied_scaling(node: Node) -> str | None:
    if node.parent and (per_channel := node.parent.members.get("channel_conversion")):  # NWB
        return per_channel.path
    if _scaling(node):
        return None
    defined = [scale for scale, _, integers_only in conventions.SCALINGS if node.is_integer or not integers_only]
    fact = node.fact(*defined, *(conventions.UNDEFINED_SCALINGS if node.is_integer else ()))
    return fact.origin if fact and fact.value != 1 else None


def _numbers(node: Node, key: str) -> list[float]:
    fact = node.fact(key)
    values = [] if fact is None else fact.value if isinstance(fact.value, list) else [fact.value]
    return [value for value in values if isinstance(value, int | float)]


def _declared_fill(dataset: Any) -> list[float]:
    """HDF5's own fill value, where the writer chose one. Zero is too common a reading to count."""
    chosen = dataset.id.get_create_plist().fill_value_defined() == h5py.h5d.FILL_VALUE_USER_DEFINED
    return [dataset.fillvalue.item()] if chosen and dataset.fillvalue else []
