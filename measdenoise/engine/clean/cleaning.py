"""From samples as users give them to even ones without holes, spikes or hum."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles, Indices, Marks
from measdenoise.data.settings import Settings
from measdenoise.engine.blocks import cycles
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.blocks.marks import CUT
from measdenoise.engine.blocks.memory import Memory
from measdenoise.engine.clean import angles, holes, hum, spikes, unmeasured
from measdenoise.engine.clean.roughness import Slots
from measdenoise.engine.clean.samples import working_copy
from measdenoise.engine.clean.timing import clock, regrid, trust
from measdenoise.engine.inputs import Rows, Times
from measdenoise.errors import DataError

ALIGNMENT = 256  # of a block's first sample, so that stretches and groups of slots lie alike in every block


class Block(NamedTuple):
    """Attributes:
    raw, t: Samples (channels × time) and their timestamps, with context.
    origin: The sample number of the first.
    first, last: The sample numbers between which output is wanted.
    seconds: Seconds per unit of `t`, or per sample if there is no `t`; None if unknown.
    """

    raw: Rows
    t: Times | None
    origin: int
    first: int
    last: int
    seconds: float | None


class Clean(NamedTuple):
    """Flat samples in units of `scale` (rows × 1), and what was done to them.

    Attributes:
        measured, with_hum: The samples before any was moved in time, and before they were freed of hum.
        table: The fields of `slots`, and then `bridged`.
        step: The time from one grid point to the next along a row, in seconds if known.
        outliers, outlier_values: Where spikes may be, and their values.
        grid: How to get back to the samples' own times, if they were moved.
    """

    y: Doubles
    marks: Marks
    layout: Layout
    measured: Doubles
    with_hum: Doubles
    table: Doubles
    scale: Doubles
    step: Doubles
    outliers: Indices
    outlier_values: Doubles
    grid: regrid.Regridded | None

    @property
    def slots(self) -> Slots:
        return Slots(*self.table[:-1])

    @property
    def bridged(self) -> Doubles:
        """How many samples of each slot are estimates (rows × slots)."""
        return self.table[-1]


def reach(settings: Settings, seconds_per_sample: float | None) -> int:
    plain = max(unmeasured.REACH + max(spikes.REACH + holes.REACH, regrid.REACH), clock.REACH + regrid.REACH)
    return plain + (cycles.reach(settings.hum, seconds_per_sample) if settings.hum else 0)


def clean(block: Block, origin: int, stop: int, settings: Settings, memory: Memory) -> Clean:
    """Rows that begin at sample `origin`, from the block's samples before `stop`."""
    lead, own = max(block.origin - origin, 0), slice(max(origin - block.origin, 0), stop - block.origin)
    rows, marks, scale = working_copy(block.raw[:, own], lead, memory)
    if settings.period:
        angles.unwrap(rows, marks, settings.period / scale[:, 0])
    step, shifts = np.broadcast_to(block.seconds or 1.0, rows.shape[1]), None
    if block.t is not None:
        cuts, shifts, step = clock.read_clock(block.t[own], lead, rows.shape[1])
        marks[:, cuts.nonzero()[0]] |= CUT
        step *= block.seconds or 1.0
    layout, bridged = holes.segments(marks, origin)
    _check_frequencies(settings, step, marks[0], slice(max(block.first - origin, 0), block.last - origin))
    y, marks = rows.ravel(), marks.ravel()
    if shifts is not None:
        shifts = trust.trusted_shifts(y, shifts, marks, layout)
    if settings.period or shifts is not None:
        memory.refuse()

    holes.bridge(y, bridged, shifts, marks, layout)
    table = np.zeros((len(Slots._fields) + 1, layout.rows, layout.length // SLOT))
    slots, estimates = Slots(*table[:-1]), table[-1]
    changed = every_slot = np.arange(layout.size // SLOT)
    slots.measure(y, layout, every_slot)
    if len(bridged):
        estimates.ravel()[:] = np.bincount(bridged // SLOT, minlength=estimates.size)
    outliers = spikes.mark_outliers(y, marks, slots, layout)
    values = y[outliers]
    holes.bridge(y, outliers, shifts, marks, layout)

    measured, grid = y, None if shifts is None else regrid.regrid(y, shifts, marks, layout)
    y = with_hum = y if grid is None else grid.y
    if settings.hum:
        quiet = hum.without_hum(y, layout, settings.hum * np.abs(step))
        y, values = quiet, values + (quiet[outliers] - y[outliers])
    elif grid is None:
        changed = (
            np.unique(np.clip([outliers - 1, outliers + 1], 0, layout.size - 1) // SLOT) if len(outliers) else outliers
        )
    slots.measure(y, layout, changed)
    return Clean(y, marks, layout, measured, with_hum, table, scale, step, outliers, values, grid)


def _check_frequencies(settings: Settings, step: Doubles, marks: Marks, wanted: slice) -> None:
    for name in ("hum", "max_bandwidth"):
        if not (frequency := getattr(settings, name)):
            continue
        if (known := np.isfinite(step[wanted])).any():
            per_sample = frequency * float(np.median(np.abs(step[wanted][known])))
            cycles.check(name, frequency, per_sample)
            if name == "hum":
                hum.check(frequency, per_sample)
        elif np.count_nonzero(marks[wanted] & CUT == 0) > clock.GRID_REACH:
            raise DataError(
                f"{name} is in Hz, but so many samples share each timestamp that the rate is unknown; give a rate"
            )
