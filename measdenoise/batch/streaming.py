"""Passing channels of a file through the engine, block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from measdenoise.batch.blocks import spans
from measdenoise.engine.stream import Stream
from measdenoise.hdf5.reading import SourceReader
from measdenoise.hdf5.records import Source
from measdenoise.result import Result
from measdenoise.settings import Settings


def stream_results(
    reader: SourceReader, columns: range, settings: Settings, threads: int | None, advance: Callable[[int], None]
) -> Iterator[Result]:
    """Channels-by-samples results in order, none of them empty. `advance` hears of each block's samples."""
    source = reader.source
    stream = _open_stream(source, settings, threads)
    for start, stop in spans(source.layout.samples, len(columns)):
        result = stream.push(reader.samples(columns, start, stop), reader.timestamps(start, stop))
        if result.values.size:
            yield result
        del result  # so that two blocks are never held at once
        advance(len(columns) * (stop - start))
    result = stream.flush()
    if result.values.size:
        yield result


def _open_stream(source: Source, settings: Settings, threads: int | None) -> Stream:
    if source.timestamps:
        return Stream(time_unit=source.timestamps.seconds_per_unit, threads=threads, **vars(settings))
    return Stream(source.rate.hertz if source.rate else None, threads=threads, **vars(settings))
