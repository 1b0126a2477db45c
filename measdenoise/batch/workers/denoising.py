"""Reading one piece and passing it through the engine. Pieces are independent, so any thread or machine may do it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measdenoise.batch.planning.tasks import Piece, Task
from measdenoise.batch.workers.stripes import Stripe
from measdenoise.data.channels import Reader
from measdenoise.data.result import Result
from measdenoise.data.settings import NoiseProfile
from measdenoise.engine.arrays import denoise_range, survey_record
from measdenoise.engine.sampling import Stretch, reading
from measdenoise.errors import InputError

DAMAGED = "has corrupt chunks, whose samples are marked as missing; restore the file from a copy"

Damage = dict[int, str]  # what went wrong in reading, by row of a task
Readers = Sequence[Reader | Stripe]  # one for each part of a task


@dataclass(frozen=True)
class Denoised:
    """A piece's result, as channels by samples; and its raw samples, if the task keeps them."""

    result: Result
    raw: NDArray[Any] | None
    damage: Damage


def survey_task(task: Task, readers: Readers, threads: int | None) -> NoiseProfile:
    """What `survey` finds in the whole of the task's channels, whichever of their samples are wanted."""

    def read(start: int, stop: int) -> Stretch:
        return _read(task, readers, range(start, stop))[0]

    rate, time_unit = task.group.rate_and_time_unit
    return survey_record(read, task.group.layout.samples, task.settings, rate, time_unit, threads)


def denoise_piece(piece: Piece, readers: Readers, threads: int, surveyed: NoiseProfile | None) -> Denoised:
    """Read and denoise a piece. `surveyed` is the survey of its task, if the piece needs one."""
    task, first = piece.task, piece.needed.start
    (samples, times), damage = _read(task, readers, piece.needed)
    read = reading(samples, times, first)
    settings = replace(task.settings, noise=surveyed) if surveyed else task.settings
    rate, time_unit = task.group.rate_and_time_unit
    result = denoise_range(read, task.group.layout.samples, piece.span, settings, rate, time_unit, threads)
    raw, _ = read(piece.span.start, piece.span.stop)
    losses = {row: reason for row, reason in damage.items() if np.isnan(raw[row]).any()}
    return Denoised(result, raw if task.keep_raw else None, losses)


def _read(task: Task, readers: Readers, span: range) -> tuple[Stretch, Damage]:
    """The task's samples and timestamps in this span. Samples that cannot be read are NaN, and listed as damage."""
    blocks, damage = [], Damage()
    for (part, rows), reader in zip(task.placed_parts(), readers, strict=True):
        damaged: set[int] = set()
        try:
            blocks.append(reader.salvage(part.columns, span.start, span.stop, damaged))
            damage |= {rows.start + part.columns.index(column): DAMAGED for column in damaged}
        except InputError as error:
            blocks.append(np.full((len(part.columns), len(span)), np.nan))
            damage |= dict.fromkeys(range(rows.start, rows.stop), str(error))
    samples = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    times = readers[0].timestamps(span.start, span.stop) if task.group.timestamps else None
    return (samples, times), damage
