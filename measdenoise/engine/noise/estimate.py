"""Put the noise model together from a block of samples."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Doubles
from measdenoise.engine.layout import Layout
from measdenoise.engine.memory import Memory, Span
from measdenoise.engine.noise import level
from measdenoise.engine.noise.cells import blank_cells, learn_cells
from measdenoise.engine.noise.frames import FRAME, LONG_FRAME, read_frames
from measdenoise.engine.noise.model import AHEAD, BEHIND, CELL, SLOT, Noise
from measdenoise.engine.noise.quantisation import Steps
from measdenoise.engine.noise.reference import known_noise
from measdenoise.engine.noise.roughness import Slots

FIELDS = len(Slots._fields) + len(Steps._fields) + 1


class Plan(NamedTuple):
    """What each stage must work out; what that reads of the `samples`; and the `whole` that arrays must span."""

    level: Span
    cells: Span
    frames: Span
    samples: Span
    whole: Span


class Evidence(NamedTuple):
    """What is known of each slot before the noise is (rows × slots). `bridged` counts samples that are estimates."""

    slots: Slots
    steps: Steps
    bridged: Doubles

    @classmethod
    def of(cls, table: Doubles) -> Evidence:
        """From one array that holds `FIELDS` of them."""
        return cls(Slots(*table[: len(Slots._fields)]), Steps(*table[len(Slots._fields) : -1]), table[-1])


def plan(need: Span, memory: Memory) -> Plan:
    need = need.aligned(level.ALIGNMENT)
    levels = memory.missing("level", need)
    near = levels.widened(level.REACH)
    cells_needed = (near | need).aligned(CELL)
    cells = memory.missing("cells", cells_needed)
    contexts = cells.widened(BEHIND, AHEAD - CELL)
    frames = memory.missing("frames", (contexts | near).aligned(LONG_FRAME))
    samples = (contexts | near | frames).widened(FRAME)
    return Plan(levels, cells, frames, samples, samples | cells_needed)


def estimate_noise(
    y: Doubles, layout: Layout, evidence: Evidence, spectra: Doubles | None, planned: Plan, memory: Memory
) -> tuple[Noise, Doubles]:
    """Also returns a coarse converter's squared bias (rows × cells). Known `spectra` replace the estimate."""
    cells = blank_cells(layout.wanting(planned.cells), evidence.steps)
    if spectra is not None:
        memory.join("cells", layout.origin, (CELL,), cells)
        return known_noise(spectra, layout), cells["bias"]
    frames = read_frames(y, layout.wanting(planned.frames), memory)
    learn_cells(y, layout.wanting(planned.cells), frames, evidence.slots, cells)
    memory.join("cells", layout.origin, (CELL,), cells)
    believed, plausible = level.follow_level(
        y, layout.wanting(planned.level), frames, evidence.slots, evidence.bridged, cells
    )
    memory.join("level", layout.origin, (SLOT, SLOT), believed, plausible)
    return Noise(believed, np.ascontiguousarray(cells["spectrum"]), plausible), cells["bias"]
