"""The units of work. They hold no open file, so they can go to another machine."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from measdenoise.batch.blocks import spans
from measdenoise.engine.stream import Stream
from measdenoise.hdf5.records import Source
from measdenoise.settings import Settings

MARGINS_PER_PIECE = 16  # so that the two margins add about an eighth to the work at most
LONGEST_FOR_MARGINS = 2**22  # the margins of hum at a high rate must not cost unbounded memory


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
    """Channels on one time base that are denoised together, and the samples wanted of them."""

    parts: list[Part]
    span: range
    settings: Settings
    keep_raw: bool
    rows: int = field(init=False)

    def __post_init__(self) -> None:
        self.rows = sum(len(part.columns) for part in self.parts)

    @property
    def source(self) -> Source:
        return self.parts[0].source

    @property
    def keywords(self) -> dict[str, Any]:
        """Those of `denoise` and `Stream`."""
        stamps, rate = self.source.timestamps, self.source.rate
        time_base = {"time_unit": stamps.seconds_per_unit} if stamps else {"rate": rate.hertz if rate else None}
        return vars(self.settings) | time_base

    def add(self, part: Part) -> None:
        self.parts.append(part)
        self.rows += len(part.columns)

    def placed_parts(self) -> Iterator[tuple[Part, slice]]:
        """Each part with its rows in the task's results."""
        row = 0
        for part in self.parts:
            yield part, slice(row, row + len(part.columns))
            row += len(part.columns)

    def pieces(self, samples: int) -> Iterator[Piece]:
        """Of about so many samples in all their channels."""
        margin = Stream(**self.keywords).margin
        length = max(samples // self.rows, min(MARGINS_PER_PIECE * margin, LONGEST_FOR_MARGINS), margin)
        return (Piece(self, span, margin) for span in spans(self.span, length))


@dataclass(frozen=True)
class Piece:
    """A stretch of a task. With its margins, it gives the values of a run over the whole source."""

    task: Task
    span: range
    margin: int

    def with_margins(self, span: range) -> range:
        return range(max(span.start - self.margin, 0), min(span.stop + self.margin, self.task.source.layout.samples))
