"""Telling measurements from everything else that files hold. Each function gives a reason, or None."""

from __future__ import annotations

import math
import re

import numpy as np
from h5py import h5t

from measdenoise.data import conventions
from measdenoise.data.axis_evidence import FEWEST_SAMPLES, is_ordered
from measdenoise.data.units import counts_from_date
from measdenoise.io.hdf5.discovery.encoding import unit_of
from measdenoise.io.hdf5.discovery.first_samples import PROBE_SAMPLES, is_written, probe, steps_evenly, steps_of
from measdenoise.io.hdf5.node import Node
from measdenoise.io.hdf5.records import Hdf5Group
from measdenoise.io.hdf5.samples.absences import Absences
from measdenoise.io.hdf5.standards import netcdf, statement_about

FEWEST_SAMPLES_WITHOUT_TIME = 32  # shorter ones are nearly always coefficients or settings
MOST_SAMPLES = 2**40
MOST_CHANNELS = 100_000
# A dataset of more samples than this must hold at least this share of them.
MOST_SPARSE_SAMPLES, LEAST_SHARE = 2**30, 0.001
RESETS = 0.15
RARELY = 0.01  # even a quiet converter's last bit changes in more of its samples than this
FEWEST_LETTERS = 16  # a signal on a few levels may consist of codes that are all printable
MOSTLY = 0.5

_PRINTABLE = re.compile(r"[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufffd]+")
_SIGNS_OF_TEXT = re.compile(r'\n|^<\?xml|</\w{3,}>|^\[?\{ ?"\w+" ?:')
_KINDS = {"b": "flags", "S": "text", "O": "text or references"}
_NO_UNIT = (None, "1", "none", "None")
_COUNTING_UNITS = (*_NO_UNIT, "counts", "frames")


def unusable_because(node: Node) -> str | None:
    """Why a dataset cannot be denoised even on request."""
    if node.size <= 1:
        return "a single value" if node.size else "empty"
    if node.dtype is None or not node.is_numeric:
        return _KINDS.get(node.dtype.kind if node.dtype else "", "not numbers")
    if max(node.shape or ()) < FEWEST_SAMPLES:
        return f"fewer than {FEWEST_SAMPLES} samples"
    if netcdf.is_ragged(node):
        return "the samples of several features in one series, as a CF ragged array"
    return None if node.size > MOST_SAMPLES or is_written(node) else "never written"


def too_large(node: Node) -> str | None:
    if node.size > MOST_SAMPLES:
        return f"declares {node.size:.3g} samples, above the limit of {MOST_SAMPLES:.3g}"
    return None


def mostly_empty(node: Node) -> str | None:
    """Why a dataset is refused if little of it was ever written. Its result would fill a disk with NaN."""
    if node.size > MOST_SPARSE_SAMPLES:
        dataset = node.open()
        if Absences(dataset).held < LEAST_SHARE * math.prod(dataset.shape):
            return (
                f"declares {node.size:.3g} samples and holds under {LEAST_SHARE:.1%}; name it with -c and --time-range"
            )
    return None


def marked_as(node: Node) -> str | None:
    """What the dataset's type, attributes or exact name say that it is, if not a measurement."""
    if stated := statement_about(node).skip:
        return stated
    for key, pattern, kind in conventions.MARKS:
        for holder in (node, node.group):
            if (fact := holder.attribute(key)) and re.fullmatch(pattern, str(fact.value), re.DOTALL):
                return kind
    if node.type_class in (h5t.ENUM, h5t.BITFIELD):
        return "flags"
    if conventions.key(node.name) in ("time", "times", "timestamp", "timestamps") or counts_from_date(unit_of(node)):
        return "a time axis"
    words = conventions.words(node.name)
    return "an axis" if words[:1] == ["axis"] and all(word.isdigit() for word in words[1:]) else None


def named_as(node: Node, stored: Hdf5Group) -> str | None:
    """What the name says that a dataset is, if its numbers agree. Fractions under `refractive_index` are data."""
    # NeXus logs are all called `value` or `value_log/value`.
    name = next(holder.name for holder in node.whole.lineage() if holder.name not in ("value", "value_log"))
    if (kind := conventions.kind_by_name(name)) and stored.units in _COUNTING_UNITS:
        head = probe(node, stored.layout)
        return kind if np.array_equal(head, np.round(head)) else None
    if conventions.TOTAL_WORDS.intersection(conventions.words(name)):
        steps = steps_of(probe(node, stored.layout))
        # A total falls only when it is reset, and noise falls as often as it rises.
        if steps.size and np.count_nonzero(steps < 0) <= RESETS * np.count_nonzero(steps):
            return "a running total"
    return None


def holds_text(node: Node, stored: Hdf5Group) -> str | None:
    """Why a dataset is skipped if it is XML, JSON or a log that is stored as an array of bytes."""
    if not (node.is_integer and node.is_vector and node.dtype and node.dtype.itemsize == 1):
        return None
    head = probe(node, stored.layout).astype(np.int64).astype(np.uint8).tobytes().rstrip(b"\0")
    text = head.decode(errors="replace").removesuffix("\ufffd")  # the probe may end within a letter
    is_text = _PRINTABLE.fullmatch(text) and _SIGNS_OF_TEXT.search(text) and len(set(text)) >= FEWEST_LETTERS
    return "text stored as bytes" if is_text else None


def among_settings(node: Node) -> str | None:
    """Why a dataset without a time base of its own is skipped if it is a table in a header or configuration."""
    for holder in node.lineage():
        last = _last_word(holder)
        # `sweepSpec` is a specification, but `mass_spec` a spectrometer, whose group holds few single values.
        is_specification = last == "spec" and len(holder.scalars) > MOSTLY * len(holder.members)
        if last in conventions.SETTINGS_WORDS or is_specification:
            return "settings or coefficients"
    return None


def per_event(node: Node, stored: Hdf5Group, paced: bool) -> str | None:
    """The quantity that a dataset's name gives for each event, if no value is related to the one before.

    An energy that is `paced` by a clock comes from a meter, and is a measurement.
    """
    in_list = stored.layout.axis == 0 and conventions.EVENT_WORDS.intersection(map(_last_word, (node, node.group)))
    if not (in_list or (not paced and conventions.EVENT_QUANTITIES.intersection(conventions.words(node.name)))):
        return None
    head = probe(node, stored.layout).astype(np.float64)
    return None if is_ordered(head[None], alike=True) else conventions.PER_EVENT


def _last_word(node: Node) -> str:
    return "".join(conventions.words(node.name)[-1:])


def first_channel_looks_like(node: Node, stored: Hdf5Group) -> str | None:
    """What the first samples show the first channel to be, if not a measurement."""
    head, alone = probe(node, stored.layout), stored.layout.channels == 1
    may_be_a_ramp = alone and not node.is_integer and (stored.rate or stored.units)
    if steps_evenly(head) and not may_be_a_ramp:
        return "evenly spaced values: an axis or a counter"
    if not (node.is_integer and alone and head.size > 1 and stored.units in _COUNTING_UNITS):
        return None
    steps = steps_of(head)
    if steps.min() >= 0 and np.mean(steps > 0) >= 0.5:
        return "integers that only rise: a counter"
    # A quiet start says little about a long recording.
    seen_whole = stored.layout.samples <= PROBE_SAMPLES
    if stored.units in _NO_UNIT and np.isin(head, (0, 1)).all() and (seen_whole or steps.any()):
        return "only 0 and 1: flags"
    if stored.units in _NO_UNIT and seen_whole and np.isin(head, (1, 2)).all():
        return "only 1 and 2: a state or label"
    if stored.units in _NO_UNIT and seen_whole and np.mean(steps != 0) < RARELY and np.all(abs(head) < 100):
        return "small integers that rarely change: a state or label"
    return None
