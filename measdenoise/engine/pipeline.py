"""The whole chain for one block of samples. Every interface ends here.

Each output depends only on samples within `context` of it, so a block may start and stop anywhere.
"""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache

from measdenoise.data.arraytypes import Array
from measdenoise.data.result import DIAGNOSTIC_STEP
from measdenoise.data.settings import Settings
from measdenoise.engine import preparation
from measdenoise.engine.blocks.division import CELL
from measdenoise.engine.blocks.memory import CannotResumeError, Memory, Remembered, Span
from measdenoise.engine.clean import cleaning
from measdenoise.engine.clean.cleaning import Block
from measdenoise.engine.finish import finishing
from measdenoise.engine.fit.adaptive import method as adaptive
from measdenoise.engine.fit.gcv import method as gcv
from measdenoise.engine.noise.profiles import Profiles, scaled
from measdenoise.engine.noise.survey import survey_rows


@lru_cache(64)
def context(settings: Settings, seconds_per_sample: float | None, timed: bool) -> tuple[int, int]:
    """The samples needed behind and ahead of a stretch that begins and ends at multiples of `CELL`."""
    raw = _plan(Span(0, CELL, CELL), settings, seconds_per_sample, timed, Memory())[-1].raw
    return -(raw.start // CELL) * CELL, raw.stop - CELL


def margin(settings: Settings, rate: float | None) -> int:
    """How far from a sample the others can affect its value, given the survey. Without a rate, the most it can be."""
    return max(context(settings, rate and 1 / rate, rate is None)) + CELL


def survey_block(block: Block, settings: Settings) -> Profiles:
    """The noise profile of each row, in the data's unit. The block must be all that is to be surveyed."""
    clean = cleaning.clean(block, 0, block.last, settings, Memory())
    return scaled(survey_rows(clean), clean.scale)


def process(
    block: Block, profiles: Profiles, settings: Settings, into: dict[str, Array], before: Remembered | None, final: bool
) -> Remembered | None:
    """Write the fields of `Result` and `Diagnostics` for the wanted samples, as channels × time, and the tally.

    A block that follows another may be given what that one returned, which it does if its samples are `final`.
    """
    if before is not None:
        with suppress(CannotResumeError):
            return _process(block, profiles, settings, into, Memory(before, final))
    return _process(block, profiles, settings, into, Memory(None, final))


def _plan(
    wanted: Span, settings: Settings, seconds_per_sample: float | None, timed: bool, memory: Memory
) -> tuple[Span, adaptive.Plan | None, preparation.Plan]:
    """Where the fit is needed, the adaptive method's plan, and the plan for what the fit reads."""
    fitted = wanted.widened(finishing.reach(settings, seconds_per_sample, timed)).aligned(DIAGNOSTIC_STEP)
    rounds = adaptive.plan(fitted, memory) if settings.method == "adaptive" else None
    samples, noise = (
        (rounds.samples | fitted, rounds.noise | fitted) if rounds else [fitted.widened(gcv.reach(settings))] * 2
    )
    return fitted, rounds, preparation.plan(samples, noise, settings, seconds_per_sample, memory)


def _process(
    block: Block, profiles: Profiles, settings: Settings, into: dict[str, Array], memory: Memory
) -> Remembered | None:
    timed, wanted = block.t is not None, Span(block.first, block.last, block.last)
    fitted, rounds, planned = _plan(wanted, settings, None if timed else block.seconds, timed, memory)
    ready = preparation.prepare(block, profiles, settings, planned, memory)
    layout, noise = ready.layout.wanting(fitted), ready.noise.scaled(settings.smoothing)
    if rounds is None:
        smoothed = gcv.smooth_gcv(ready.y, layout, noise, settings)
    else:
        smoothed = adaptive.smooth_adaptive(ready.y, layout, noise, settings.std, rounds, memory)
    finishing.deliver(smoothed, ready, block, settings, into)
    return memory.remembered()
