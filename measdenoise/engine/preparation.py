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
from measdenoise.settings import Settings


class Plan(NamedTuple):
    """The noise model's plan; what is to `clean`, from which `raw` samples; and the `whole` that arrays must span."""

    noise: estimate.Plan
    clean: Span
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
    clean = memory.missing("samples", samples)
    return Plan(
        noise_plan, clean, clean.widened(cleaning.reach(settings, seconds_per_sample)), samples | noise_plan.whole
    )


def prepare(block: Block, settings: Settings, planned: Plan, memory: Memory) -> Prepared:
    origin = max(min(planned.whole.start, planned.raw.start), block.origin) // CELL * CELL
    new = max(planned.raw.start // cleaning.ALIGNMENT * cleaning.ALIGNMENT, origin) if memory.resumes else origin
    clean = cleaning.clean(block, new, planned.raw.stop, settings, memory)
    rows, places = np.divmod(clean.outliers, clean.layout.length)
    places, rows, values = memory.join_events("outliers", places + new, rows, clean.outlier_values)
    if memory.resumes or memory.keeps:
        clean = _with_the_past(clean, origin, planned.clean.start, block.t is not None, memory)
    y, layout = clean.y, clean.layout

    spectra = None if block.spectra is None else block.spectra / clean.scale / clean.scale
    noise, bias = estimate_noise(y, clean.unclipped, Evidence.of(clean.evidence), spectra, planned.noise, memory)
    found = rows * layout.length + places - origin
    if len(found):
        # Filtered noise has so little curvature that a sample can stand out by that measure alone.
        wanted = (places >= block.first) & (places < block.last)
        found, values = found[wanted], values[wanted]
        clear = (values - y[found]) ** 2 > spikes.SMALLEST**2 * noise.plausible_at(found)
        found, values = found[clear], values[clear]
    layout = layout.wanting(Span(block.first, block.last, block.last))
    return Prepared(y, clean.marks, layout, noise, bias, clean.scale, clean.step, found, values, clean.grid)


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
    evidence = carried("past evidence", clean.evidence, SLOT, np.nan).reshape(-1, rows, length // SLOT)
    step = carried("past steps", clean.step, 1, 1)[0] if timed else np.broadcast_to(clean.step[0], length)
    layout = holes.segments(marks, origin)[0]
    return clean._replace(
        y=y.ravel(), marks=marks.ravel(), layout=layout, unclipped=layout, evidence=evidence, step=step
    )
