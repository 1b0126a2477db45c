"""Reading one piece and passing it through the engine. Pieces are independent, so any thread or machine may do it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from measdenoise.batch.planning.tasks import Piece, Task
from measdenoise.batch.workers.stripes import Stripe
from measdenoise.data.result import Diagnostics, Result
from measdenoise.data.settings import NoiseProfile
from measdenoise.engine.noise.profiles import as_setting
from measdenoise.engine.sampling import Stretch, sample_of_record
from measdenoise.errors import InputError
from measdenoise.io.hdf5.samples.reading import SourceReader

DAMAGED = "has corrupt chunks, whose samples are marked as missing; restore the file from a copy"

Damage = dict[int, str]  # what went wrong in reading, by row of a task
Readers = Sequence[SourceReader | Stripe]  # one for each part of a task
_Arrays = TypeVar("_Arrays", Result, Diagnostics)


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

    sample = task.record(*sample_of_record(read, task.source.layout.samples), threads)
    return as_setting(sample.job.survey(sample.rows, sample.times))


def denoise_piece(piece: Piece, readers: Readers, threads: int, surveyed: NoiseProfile | None) -> Denoised:
    """`surveyed` is the survey of its task, if the piece needs one."""
    task, span, fed = piece.task, piece.span, piece.fed
    (samples, times), damage = _read(task, readers, fed)
    result = task.record(samples, times, threads, surveyed).denoise(fed.start, span)
    raw = samples[:, span.start - fed.start : span.stop - fed.start]
    losses = {row: reason for row, reason in damage.items() if np.isnan(raw[row]).any()}
    return Denoised(result, raw if task.keep_raw else None, losses)


def rows_of(result: Result, rows: slice) -> Result:
    return replace(_with_rows(result, rows), diagnostics=_with_rows(result.diagnostics, rows))


def _read(task: Task, readers: Readers, span: range) -> tuple[Stretch, Damage]:
    """Samples that cannot be read are NaN."""
    blocks, damage = [], Damage()
    for (part, rows), reader in zip(task.placed_parts(), readers, strict=True):
        damaged: set[int] = set()
        try:
            blocks.append(reader.samples(part.columns, span.start, span.stop, damaged))
            damage |= {rows.start + part.columns.index(column): DAMAGED for column in damaged}
        except InputError as error:
            blocks.append(np.full((len(part.columns), len(span)), np.nan))
            damage |= dict.fromkeys(range(rows.start, rows.stop), str(error))
    samples = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    return (samples, readers[0].timestamps(span.start, span.stop)), damage


def _with_rows(record: _Arrays, rows: slice) -> _Arrays:
    """The record with each of its channels-by-samples arrays cut to these rows."""
    arrays = {entry.name: getattr(record, entry.name) for entry in fields(record)}
    return replace(record, **{name: array[rows] for name, array in arrays.items() if getattr(array, "ndim", 0) == 2})
