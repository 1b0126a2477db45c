"""Reading one piece and passing it through the engine. Pieces are independent, so any thread or machine may do it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from measdenoise.batch.stripes import Stripe
from measdenoise.batch.tasks import Piece
from measdenoise.engine.arrays import denoise
from measdenoise.engine.stream import Stream
from measdenoise.errors import InputError
from measdenoise.hdf5.reading import SourceReader
from measdenoise.result import Diagnostics, Result

DAMAGED = "has corrupt chunks, whose samples are marked as missing; restore the file from a copy"

Damage = dict[int, str]  # what went wrong in reading, by row of a task
_Record = TypeVar("_Record", Result, Diagnostics)


@dataclass(frozen=True)
class Denoised:
    """A piece's results in order, as channels by samples; and its raw samples, if the task keeps them."""

    results: list[Result]
    raw: NDArray[Any] | None
    damage: Damage


def denoise_piece(piece: Piece, readers: Sequence[SourceReader | Stripe], threads: int) -> Denoised:
    """There is a reader for each part of the task."""
    task, span, fed = piece.task, piece.span, piece.with_margins(piece.span)
    samples, damage = _read(piece, readers, fed)
    times = readers[0].timestamps(fed.start, fed.stop)
    if not fed.start:
        results = [denoise(samples, times, axis=1, threads=threads, **task.keywords)]
    else:  # only a stream can be told where in the record it is
        stream = Stream(start=fed.start, threads=threads, **task.keywords)
        results = [stream.push(samples, times)]
        if fed.stop - stream.latency < span.stop:
            results.append(stream.flush())
    raw = samples[:, span.start - fed.start : span.stop - fed.start] if task.keep_raw else None
    return Denoised([cut for result in results if (cut := _within(result, span))], raw, damage)


def rows_of(result: Result, rows: slice) -> Result:
    diagnostics = _sliced(result.diagnostics, (rows, slice(None)))
    return replace(_sliced(result, (rows, slice(None))), diagnostics=diagnostics)


def _read(piece: Piece, readers: Sequence[SourceReader | Stripe], fed: range) -> tuple[NDArray[Any], Damage]:
    """What cannot be read is NaN."""
    blocks, damage = [], Damage()
    for (part, rows), reader in zip(piece.task.placed_parts(), readers, strict=True):
        damaged: set[int] = set()
        try:
            blocks.append(reader.samples(part.columns, fed.start, fed.stop, damaged))
            damage |= {rows.start + part.columns.index(column): DAMAGED for column in damaged}
        except InputError as error:
            blocks.append(np.full((len(part.columns), len(fed)), np.nan))
            damage |= dict.fromkeys(range(rows.start, rows.stop), str(error))
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks), damage


def _within(result: Result, span: range) -> Result | None:
    start, stop = max(span.start, result.start), min(span.stop, result.start + result.values.shape[-1])
    if start >= stop:
        return None
    described = slice(*np.searchsorted(result.diagnostics.sample, (start, stop)))
    diagnostics = _sliced(result.diagnostics, (slice(None), described))
    cut = _sliced(result, (slice(None), slice(start - result.start, stop - result.start)))
    return replace(cut, diagnostics=replace(diagnostics, sample=diagnostics.sample[described]), start=start)


def _sliced(record: _Record, region: tuple[slice, slice]) -> _Record:
    """The record with each of its channels-by-samples arrays cut to `region`."""
    arrays = {entry.name: getattr(record, entry.name) for entry in fields(record)}
    return replace(record, **{name: array[region] for name, array in arrays.items() if getattr(array, "ndim", 0) == 2})
