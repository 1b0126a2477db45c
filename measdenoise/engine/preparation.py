"""What the fits need: clean samples with their context, and the noise model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Array, Doubles, Indices, Marks
from measdenoise.engine import cleaning, holes, spikes
from measdenoise.engine.cleaning import Block, Clean
from measdenoise.engine.clipping import STRETCH
from measdenoise.engine.layout import Layout
from measdenoise.engine.marks import MISSING
from measdenoise.engine.memory import Memory, Span
from measdenoise.engine.noise import estimate
from measdenoise.engine.noise.estimate import Evidence, estimate_noise
from measdenoise.engine.noise.model import CELL, SLOT, Noise
from measdenoise.engine.regrid import Regridded
from measdenoise.engine.workspace import working
from measdenoise.settings import Settings


class Plan(NamedTuple):
    """The noise model's plan; the `raw` samples that must be cleaned; and the `whole` that the arrays must span."""

    noise: estimate.Plan
    raw: Span
    whole: Span


class Prepared(NamedTuple):
    """As `Clean`, with the block's wanted samples in the `layout`.

    Attributes:
        rounding_bias: A coarse converter's squared bias (rows × cells).
        spikes, spike_values: Where the wanted samples are spikes, and their values.
    """

    y: Doubles
    marks: Marks
    layout: Layout
    noise: Noise
    rounding_bias: Doubles
    scale: Doubles
    step: Doubles
    spikes: Indices
    spike_values: Doubles
    grid: Regridded | None


def plan(samples: Span, noise: Span, settings: Settings, seconds_per_sample: float | None, memory: Memory) -> Plan:
    """For fits that read these clean samples, and the noise there."""
    noise_plan = estimate.plan(noise, memory)
    samples = (samples | noise_plan.samples).aligned(STRETCH)
    memory.missing("outliers", samples)
    raw = memory.missing("samples", samples).widened(cleaning.reach(settings, seconds_per_sample))
    return Plan(noise_plan, raw, samples | noise_plan.whole)


def prepare(block: Block, settings: Settings, planned: Plan, memory: Memory) -> Prepared:
    origin = max(min(planned.whole.start, planned.raw.start), block.origin) // CELL * CELL
    new = max(planned.raw.start // cleaning.ALIGNMENT * cleaning.ALIGNMENT, origin) if memory.resumes else origin
    clean = cleaning.clean(block, new, planned.raw.stop, settings, memory)
    rows, places = np.divmod(clean.outliers, clean.layout.length)
    places, rows, values = memory.join_events("outliers", places + new, rows, clean.outlier_values)
    y, marks, layout, unclipped, table, step = _with_the_past(clean, origin, block.t is not None, memory)

    spectra = None if block.spectra is None else block.spectra / clean.scale / clean.scale
    noise, bias = estimate_noise(y, unclipped, Evidence.of(table), spectra, planned.noise, memory)
    found = rows * layout.length + places - origin
    if len(found):
        # Filtered noise has so little curvature that a sample can stand out by that measure alone.
        wanted = (places >= block.first) & (places < block.last)
        found, values = found[wanted], values[wanted]
        clear = (values - y[found]) ** 2 > spikes.SMALLEST**2 * noise.plausible_at(found)
        found, values = found[clear], values[clear]
    layout = layout.wanting(Span(block.first, block.last, block.last))
    return Prepared(y, marks, layout, noise, bias, clean.scale, step, found, values, clean.grid)


def _with_the_past(
    clean: Clean, origin: int, timed: bool, memory: Memory
) -> tuple[Doubles, Marks, Layout, Layout, Doubles, Doubles]:
    """Rows that begin at `origin`: what the memory holds, and then the clean samples."""
    y, marks, layout, unclipped, table, _, step, *_ = clean
    rows, lead = layout.rows, layout.origin - origin
    y, marks = y.reshape(rows, -1), marks.reshape(rows, -1)
    if memory.resumes:
        layout = layout._replace(length=lead + layout.length)

        def placed(new: Array, room: Array, samples: int = 1) -> Array:
            room[..., lead // samples :] = new
            return room

        y = placed(y, working("samples with the past", (rows, layout.length)))
        marks = placed(marks, np.full((rows, layout.length), MISSING, np.uint8))
        table = placed(table, Evidence.table(layout), SLOT)
        step = placed(step, np.ones(layout.length)) if timed else np.broadcast_to(step[0], layout.length)
    series = (y, marks, table.reshape(-1, table.shape[-1]), step[None])[: 3 + timed]
    memory.join("samples", origin, (1, 1, SLOT, 1)[: len(series)], *series)
    if memory.resumes:
        layout = unclipped = holes.segments(marks, origin)[0]
    return y.ravel(), marks.ravel(), layout, unclipped, table, step
