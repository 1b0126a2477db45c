"""Passing channels of a file through the engine, block by block."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from measdenoise.batch.blocks import spans
from measdenoise.batch.stripes import Stripes
from measdenoise.engine.arrays import denoise
from measdenoise.engine.stream import Stream
from measdenoise.errors import InputError
from measdenoise.hdf5.opening import OpenFiles
from measdenoise.hdf5.reading import SourceReader
from measdenoise.hdf5.records import Source
from measdenoise.result import Diagnostics, Result
from measdenoise.settings import Settings

DAMAGED = "has corrupt chunks, whose samples are marked as missing; restore the file from a copy"

Damage = dict[int, str]  # what went wrong in reading, by row of a task
_Record = TypeVar("_Record", Result, Diagnostics)


@dataclass(frozen=True)
class Part:
    """Neighbouring channels of the plan's `extract`: their `columns` in the source and `positions` in the result.

    `wanted` runs from the first column of the whole extract to its last.
    """

    extract: int
    source: Source
    columns: range
    positions: range
    wanted: range


@dataclass(eq=False)
class Task:
    """Channels on one time base that share a stream, and the samples wanted of them. It can go to another machine."""

    parts: list[Part]
    span: range
    settings: Settings
    rows: int = field(init=False)

    def __post_init__(self) -> None:
        self.rows = sum(len(part.columns) for part in self.parts)

    @property
    def source(self) -> Source:
        return self.parts[0].source

    def add(self, part: Part) -> None:
        self.parts.append(part)
        self.rows += len(part.columns)

    def placed_parts(self) -> Iterator[tuple[Part, slice]]:
        """Each part with its rows in the task's results."""
        row = 0
        for part in self.parts:
            yield part, slice(row, row + len(part.columns))
            row += len(part.columns)

    def open_stream(self, start: int = 0, threads: int | None = None) -> Stream:
        return Stream(start=start, threads=threads, **self._keywords)

    def denoise_whole(self, samples: NDArray[Any], times: NDArray[Any] | None, threads: int | None) -> Result:
        return denoise(samples, times, threads=threads, **self._keywords)

    @property
    def _keywords(self) -> dict[str, Any]:
        stamps, rate = self.source.timestamps, self.source.rate
        time_base = {"time_unit": stamps.seconds_per_unit} if stamps else {"rate": rate.hertz if rate else None}
        return vars(self.settings) | time_base


class TaskReader:
    """Reads a task's channels as one block. What cannot be read is NaN, and is recorded in `damage`."""

    def __init__(self, task: Task, files: OpenFiles, damage: Damage, stripes: Stripes | None = None) -> None:
        self._parts = [(part, rows, SourceReader(files, part.source)) for part, rows in task.placed_parts()]
        self._damage, self._stripes = damage, stripes
        self.fed = range(task.source.layout.samples)  # the task's samples, with the engine's margins
        if task.span != self.fed:
            margin = task.open_stream().margin
            self.fed = self.fed[max(task.span.start - margin, 0) : task.span.stop + margin]

    def samples(self, start: int, stop: int) -> NDArray[Any]:
        blocks = []
        for part, rows, reader in self._parts:
            damaged: set[int] = set()
            try:
                stripe = self._stripes and self._stripes.covering(reader, part.columns, part.wanted, self.fed)
                blocks.append((stripe or reader).samples(part.columns, start, stop, damaged))
                self._damage |= {rows.start + part.columns.index(column): DAMAGED for column in damaged}
            except InputError as error:
                blocks.append(np.full((len(part.columns), stop - start), np.nan))
                self._damage |= dict.fromkeys(range(rows.start, rows.stop), str(error))
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def timestamps(self, start: int, stop: int) -> NDArray[Any] | None:
        return self._parts[0][2].timestamps(start, stop)


def stream_results(
    task: Task, files: OpenFiles, damage: Damage, threads: int | None, stripes: Stripes | None = None
) -> Iterator[Result]:
    """Channels-by-samples results in order, none of them empty. They equal those of a run over the whole source."""
    reader = TaskReader(task, files, damage, stripes)
    if next(spans(reader.fed, task.rows)) == (0, end := reader.fed.stop):  # a stream would fit its tail twice
        yield from _within(task.denoise_whole(reader.samples(0, end), reader.timestamps(0, end), threads), task.span)
        return
    stream = task.open_stream(reader.fed.start, threads)
    for start, stop in spans(reader.fed, task.rows):
        yield from _within(stream.push(reader.samples(start, stop), reader.timestamps(start, stop)), task.span)
    yield from _within(stream.flush(), task.span)


def rows_of(result: Result, rows: slice) -> Result:
    diagnostics = _sliced(result.diagnostics, (rows, slice(None)))
    return replace(_sliced(result, (rows, slice(None))), diagnostics=diagnostics)


def _within(result: Result, span: range) -> Iterator[Result]:
    start, stop = max(span.start, result.start), min(span.stop, result.start + result.values.shape[-1])
    if start < stop:
        described = slice(*np.searchsorted(result.diagnostics.sample, (start, stop)))
        diagnostics = _sliced(result.diagnostics, (slice(None), described))
        cut = _sliced(result, (slice(None), slice(start - result.start, stop - result.start)))
        yield replace(cut, diagnostics=replace(diagnostics, sample=diagnostics.sample[described]), start=start)


def _sliced(record: _Record, region: tuple[slice, slice]) -> _Record:
    """The record with each of its channels-by-samples arrays cut to `region`."""
    arrays = {entry.name: getattr(record, entry.name) for entry in fields(record)}
    return replace(record, **{name: array[region] for name, array in arrays.items() if getattr(array, "ndim", 0) == 2})
