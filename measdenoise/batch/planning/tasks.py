"""The units of work. They hold no open file, so they can go to another machine."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from measdenoise.batch.planning.blocks import spans
from measdenoise.data.settings import NoiseProfile, Settings
from measdenoise.engine.arrays import Record
from measdenoise.engine.inputs import Rows, Times
from measdenoise.engine.sampling import is_read_whole
from measdenoise.engine.stream import Stream
from measdenoise.io.hdf5.records import Source

MARGINS_PER_PIECE = 16  # so that the two margins add about an eighth to the work at most
LONGEST_FOR_MARGINS = 2**22  # the margins of hum at a high rate must not cost unbounded memory


@dataclass(frozen=True)
class Part:
    """Neighbouring channels of the plan's `extract`: their `columns` in the source and `positions` in the result.

    `wanted` runs from the first column of the whole extract to its last. `notes` say what the plan assumed about them.
    """

    extract: int
    source: Source
    columns: range
    positions: range
    wanted: range
    notes: tuple[str, ...] = ()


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
    def _time_base(self) -> tuple[float | None, float | None]:
        """The `rate` and `time_unit` of `denoise`."""
        stamps, rate = self.source.timestamps, self.source.rate
        return (None, stamps.seconds_per_unit) if stamps else (rate.hertz if rate else None, None)

    def record(self, rows: Rows, times: Times | None, threads: int | None, noise: NoiseProfile | None = None) -> Record:
        """Some of its samples, ready for the engine. `noise` takes the place of that in its settings."""
        rate, time_unit = self._time_base
        settings = replace(self.settings, noise=noise) if noise else self.settings
        return Record.of(rows, times, rate, 1, time_unit, threads, settings)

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
        count, (rate, time_unit) = self.source.layout.samples, self._time_base
        if self.settings.noise is None and is_read_whole(count):  # its survey reads all of it anyway
            yield Piece(self, self.span, range(count))
            return
        margin = Stream(rate, time_unit=time_unit, **vars(self.settings)).margin
        length = max(samples // self.rows, min(MARGINS_PER_PIECE * margin, LONGEST_FOR_MARGINS), margin)
        for span in spans(self.span, length):
            yield Piece(self, span, range(max(span.start - margin, 0), min(span.stop + margin, count)))


@dataclass(frozen=True)
class Piece:
    """A stretch of a task, and the samples that the engine is `fed` to give the values of a whole run there."""

    task: Task
    span: range
    fed: range

    @property
    def needs_survey(self) -> bool:
        """False if the noise is known, or the piece holds the whole record and so can survey that itself."""
        return self.task.settings.noise is None and len(self.fed) < self.task.source.layout.samples
