"""What the fits need: clean samples with their context, and the noise along them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Array, Doubles, Indices, Marks
from measdenoise.data.settings import Settings
from measdenoise.engine.blocks.division import CELL
from measdenoise.engine.blocks.layout import SLOT, Layout
from measdenoise.engine.blocks.marks import MISSING
from measdenoise.engine.blocks.memory import Memory, Span
from measdenoise.engine.clean import cleaning, holes, spikes
from measdenoise.engine.clean.cleaning import Block, Clean
from measdenoise.engine.clean.roughness import Slots
from measdenoise.engine.clean.timing.regrid import Regridded
from measdenoise.engine.clean.unmeasured import STRETCH
from measdenoise.engine.noise import excursions, level, tones
from measdenoise.engine.noise.model import Noise, tempered
from measdenoise.engine.noise.profiles import Profiles, scaled
from measdenoise.engine.simd.workspace import working


class Plan(NamedTuple):
    """Where the `level` is missing; what is `fitted`; what is to `clean`, from which `raw` samples; and the `whole`."""

    level: Span
    fitted: Span
    clean: Span
    raw: Span
    whole: Span


class Prepared(NamedTuple):
    """As `Clean`, with the block's wanted samples in the `layout`.

    Attributes:
        y: The samples to fit, and `clean` the same before anything was set aside.
        tones: The steady tones that were set aside from them, if there are any.
        slots: As measured on the clean samples.
        profiles: In the units of the samples.
        spikes, spike_values: Where the wanted samples are spikes, and their values.
    """

    y: Doubles
    clean: Doubles
    tones: Doubles | None
    marks: Marks
    slots: Slots
    layout: Layout
    noise: Noise
    profiles: Profiles
    scale: Doubles
    step: Doubles
    spikes: Indices
    spike_values: Doubles
    grid: Regridded | None


def plan(samples: Span, noise: Span, settings: Settings, seconds_per_sample: float | None, memory: Memory) -> Plan:
    """For fits that read these clean samples, and the noise there."""
    levels, fitted = memory.missing("level", noise.aligned(level.ALIGNMENT)), samples.aligned(tones.HOP)
    whole = fitted.widened(tones.BEHIND, 0) | noise.aligned(level.ALIGNMENT) | levels.widened(level.REACH)
    whole = whole.aligned(STRETCH)
    memory.missing("outliers", whole)
    clean = memory.missing("samples", whole)
    return Plan(levels, fitted, clean, clean.widened(cleaning.reach(settings, seconds_per_sample)), whole)


def prepare(block: Block, profiles: Profiles, settings: Settings, planned: Plan, memory: Memory) -> Prepared:
    origin = max(min(planned.whole.start, planned.raw.start), block.origin) // CELL * CELL
    new = max(planned.raw.start // cleaning.ALIGNMENT * cleaning.ALIGNMENT, origin) if memory.resumes else origin
    clean = cleaning.clean(block, new, planned.raw.stop, settings, memory)
    rows, places = np.divmod(clean.outliers, clean.layout.length)
    places, rows, values = memory.join_events("outliers", places + new, rows, clean.outlier_values)
    if memory.resumes or memory.keeps:
        clean = _with_the_past(clean, origin, planned.clean.start, block.t is not None, memory)
    y, layout, profiles = clean.y, clean.layout, scaled(profiles, 1 / clean.scale)

    noise = _noise(clean, layout.wanting(planned.level), profiles, memory)
    found = rows * layout.length + places - origin
    if len(found):
        # Filtered noise has so little curvature that a sample can stand out by that measure alone.
        wanted = (places >= block.first) & (places < block.last)
        found, values = found[wanted], values[wanted]
        clear = (values - y[found]) ** 2 > spikes.SMALLEST**2 * noise.variance.ravel()[found // SLOT]
        found, values = found[clear], values[clear]
    fitted = layout.wanting(planned.fitted)
    steady = tones.steady_tones(y, fitted, profiles)
    excess = excursions.tail_excess(y, fitted, clean.slots, profiles)
    if steady is not None or excess is not None:
        y = working("samples to fit", layout.size)
        y[:] = clean.y
        for part in (each for each in (steady, excess) if each is not None):
            fitted.wanted(y)[:] -= fitted.wanted(part)
    layout = layout.wanting(Span(block.first, block.last, block.last))
    return Prepared(
        y,
        clean.y,
        steady,
        clean.marks,
        clean.slots,
        layout,
        noise,
        profiles,
        clean.scale,
        clean.step,
        found,
        values,
        clean.grid,
    )


def _noise(clean: Clean, missing: Layout, profiles: Profiles, memory: Memory) -> Noise:
    believed, plausible = np.zeros((2, *clean.bridged.shape))
    if missing.last > missing.first:
        levels = level.follow_level(clean.y, missing, clean.slots, clean.bridged, profiles)
        own = slice(missing.first // SLOT, missing.last // SLOT)
        believed[:, own], plausible[:, own] = level.variances(levels, profiles)
    memory.join("level", missing.origin, (SLOT, SLOT), believed, plausible)
    return Noise(believed, tempered(profiles["shape"]), plausible)


def _with_the_past(clean: Clean, origin: int, start: int, timed: bool, memory: Memory) -> Clean:
    """Rows that begin at `origin`: what the memory holds, and from `start` on the clean samples."""
    rows, lead = clean.layout.rows, clean.layout.origin - origin
    length, known = lead + clean.layout.length, max(start - clean.layout.origin, 0) if memory.resumes else 0

    def carried(name: str, new: Array, step: int, blank: float) -> Array:
        new = new.reshape(-1, clean.layout.length // step)
        array = memory.carry(name, origin, step, (len(new), length // step), new.dtype, blank)
        array[:, (lead + known) // step :] = new[:, known // step :]
        return array

    y, marks = carried("past samples", clean.y, 1, 0), carried("past marks", clean.marks, 1, MISSING)
    table = carried("past slots", clean.table, SLOT, np.nan).reshape(-1, rows, length // SLOT)
    step = carried("past steps", clean.step, 1, 1)[0] if timed else np.broadcast_to(clean.step[0], length)
    layout = holes.segments(marks, origin)[0]
    return clean._replace(y=y.ravel(), marks=marks.ravel(), layout=layout, table=table, step=step)
