"""Telling measurements from everything else that files hold. Each function gives a reason, or None."""

from __future__ import annotations

import re

import h5py
import numpy as np

from measdenoise.hdf5 import conventions
from measdenoise.hdf5.probing import PROBE_SAMPLES, probe, steps_evenly, steps_of
from measdenoise.hdf5.records import Source
from measdenoise.hdf5.tree import Node

FEWEST_SAMPLES = 8
FEWEST_SAMPLES_WITHOUT_TIME = 32  # shorter ones are nearly always coefficients or settings
MOST_SAMPLES = 2**40
MOST_CHANNELS = 100_000
RARELY = 0.01  # even a quiet converter's last bit changes in more of its samples than this

_KINDS = {"b": "flags", "S": "text", "O": "text or references", "c": "complex numbers, which are not supported"}
_NO_UNIT = (None, "1", "none", "None")
_COUNTING_UNITS = (*_NO_UNIT, "counts", "frames")


def unusable_because(node: Node) -> str | None:
    """Why a dataset cannot be denoised even on request."""
    if node.size <= 1:
        return "a single value" if node.size else "empty"
    if node.dtype is None or not node.is_numeric:
        return _KINDS.get(node.dtype.kind if node.dtype else "", "a table or other compound, which is not supported")
    if not node.self_contained:
        return "virtual or stored in other files, which is not supported; open the files that hold the samples"
    if node.size > MOST_SAMPLES:
        return f"declares {node.size:.3g} samples, above the limit of {MOST_SAMPLES:.3g}"
    if max(node.shape or ()) < FEWEST_SAMPLES:
        return f"fewer than {FEWEST_SAMPLES} samples"
    return None if node.open().id.get_storage_size() else "never written"


def marked_as(node: Node) -> str | None:
    """What the dataset's type, attributes or exact name say that it is, if not a measurement."""
    for key, pattern, kind in conventions.MARKS:
        for holder in (node, node.parent or node):
            if key in holder.attributes and re.fullmatch(pattern, str(holder.attributes[key].value), re.DOTALL):
                return kind
    if node.path.startswith(("/#refs#/", "/#subsystem#/")):
        return "part of a MATLAB cell or object"
    if h5py.check_enum_dtype(node.dtype):
        return "flags"
    if conventions.key(node.name) in ("time", "times", "timestamp", "timestamps") or " since " in (
        node.text(*conventions.UNIT) or ""
    ):
        return "a time axis"
    if node.parent and node.parent.text("nxclass") and node.name.endswith("errors"):
        return "uncertainties"
    words = conventions.words(node.name)
    return "an axis" if words[:1] == ["axis"] and all(word.isdigit() for word in words[1:]) else None


def named_as(node: Node, source: Source) -> str | None:
    """What the name says that whole numbers are. Fractions under such a name, as in `refractive_index`, are data."""
    # NeXus logs are all called `value` or `value_log/value`.
    name = next(holder.name for holder in node.lineage() if holder.name not in ("value", "value_log"))
    for vocabulary, kind in ((conventions.FLAG_WORDS, "flags"), (conventions.COUNTER_WORDS, "a counter or index")):
        if vocabulary.intersection(conventions.words(name)) and source.units in _COUNTING_UNITS:
            head = probe(node, source.layout)
            return kind if np.array_equal(head, np.round(head)) else None
    return None


def first_channel_looks_like(node: Node, source: Source) -> str | None:
    """What the first samples show the first channel to be, if not a measurement."""
    head, alone = probe(node, source.layout), source.layout.channels == 1
    may_be_a_ramp = alone and not node.is_integer and (source.rate or source.units)
    if steps_evenly(head) and not may_be_a_ramp:
        return "evenly spaced values: an axis or a counter"
    if not (node.is_integer and alone and head.size > 1 and source.units in _COUNTING_UNITS):
        return None
    steps = steps_of(head)
    if steps.min() >= 0 and np.mean(steps > 0) >= 0.5:
        return "integers that only rise: a counter"
    # A quiet start says little about a long recording.
    seen_whole = source.layout.samples <= PROBE_SAMPLES
    if source.units in _NO_UNIT and np.isin(head, (0, 1)).all() and (seen_whole or steps.any()):
        return "only 0 and 1: flags"
    if source.units in _NO_UNIT and seen_whole and np.mean(steps != 0) < RARELY and np.all(abs(head) < 100):
        return "small integers that rarely change: a state or label"
    return None
