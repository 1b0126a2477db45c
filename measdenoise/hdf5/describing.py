"""Putting together all that a file says about one dataset."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from measdenoise.hdf5 import conventions
from measdenoise.hdf5.encoding import find_encoding, find_units
from measdenoise.hdf5.probing import probe, steps_of
from measdenoise.hdf5.rates import find_rate
from measdenoise.hdf5.records import Layout, Rate, Source, Timestamps
from measdenoise.hdf5.storage import unreadable_because
from measdenoise.hdf5.time_axes import TimeAxes, given_timestamps
from measdenoise.hdf5.time_choice import TimeChoice
from measdenoise.hdf5.tree import Node, first
from measdenoise.hdf5.units import seconds_per

# With nothing else to go by, time is the axis that is at least this many times longer than the other.
CLEARLY_LONGER = 2
# Timestamps bear out a rate if their usual step is within this share of its interval; host clocks jitter.
RATE_TOLERANCE = 0.1


def choose_axis(node: Node, time_axes: TimeAxes, wanted: int | None, notes: list[str]) -> int | None:
    """The axis along which time runs; None if that is open to doubt."""
    shape = node.shape or ()
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]
    if len(long_axes) == 1:
        return long_axes[0]
    if wanted is not None:
        return wanted % len(shape) if -len(shape) <= wanted < len(shape) else None
    if (declared := time_axes.declared_axis(node)) is not None:
        return declared
    count = first(holder.fact(*conventions.SAMPLE_COUNT) for holder in node.lineage())
    for matching in (
        [axis for axis in long_axes if time_axes.timestamps(node, axis, [])],
        [axis for axis in long_axes if count and count.value == shape[axis]],
    ):
        if len(matching) == 1:
            return matching[0]
    shorter, longer = sorted(long_axes, key=shape.__getitem__)[-2:]
    if len(long_axes) > 2 or shape[longer] < CLEARLY_LONGER * shape[shorter]:
        return None
    notes.append(f"time is taken to run along the longer axis, {longer}")
    return longer


def describe(path: Path, node: Node, axis: int, time_axes: TimeAxes, notes: list[str]) -> Source:
    """The dataset with its time base and unit. Doubts are added to `notes`."""
    rate, stamps = find_rate(node, notes), time_axes.timestamps(node, axis, notes)
    if rate and stamps:
        rate, stamps = _reconcile(node, rate, stamps, notes)
    units = find_units(node, notes)
    if unreadable := unreadable_because(node.open().id):
        notes.append(unreadable)
    layout = Layout(node.shape or (), axis)
    return Source(
        path,
        node.path,
        node.location,
        layout,
        str(node.dtype),
        find_encoding(node),
        units,
        rate,
        stamps,
        tuple(notes),
        unreadable=unreadable,
    )


def _reconcile(node: Node, rate: Rate, stamps: Timestamps, notes: list[str]) -> tuple[Rate | None, Timestamps | None]:
    """Keep both if they agree. Else the timestamps stand, unless they lack a unit and the rate is the dataset's own."""
    steps = steps_of(probe(node.at(stamps.dataset), stamps.layout))
    steps = steps[steps > 0]
    seconds = (stamps.seconds_per_unit or 1) * float(np.median(steps)) if steps.size else math.nan
    if math.isclose(seconds * rate.hertz, 1, rel_tol=RATE_TOLERANCE):
        return rate, stamps if stamps.units else replace(stamps, units="s", seconds_per_unit=1.0)
    if not stamps.seconds_per_unit and rate.origin.startswith(f"{node.path}@"):
        notes.append(f"{stamps.dataset} is not used as its time axis: it has no unit, and differs from the rate")
        return rate, None
    notes.append(f"{rate.origin} is not used: the timestamps do not bear it out")
    return None, stamps


def with_choice(source: Source, node: Node, choice: TimeChoice) -> Source:
    """The source with the user's time base in place of the file's."""
    if choice.rate:
        return replace(source, rate=Rate(float(choice.rate), 0.0, "given"), timestamps=None)
    if choice.time and (stamps := given_timestamps(node, choice.time)):
        if stamps.layout.samples == source.layout.samples:
            source = replace(source, rate=None, timestamps=stamps)
    if choice.time_units and source.timestamps:
        stamps = replace(source.timestamps, units=choice.time_units, seconds_per_unit=seconds_per(choice.time_units))
        source = replace(source, timestamps=stamps)
    return source
