"""Exporting a result as CSV, with one file for each of its time axes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from measdenoise.data.channels import ChannelGroup, OpenInputs
from measdenoise.io.publishing import protect_inputs
from measdenoise.io.results.csv_writing import write_csv
from measdenoise.io.results.reading import ResultChannel, read_result
from measdenoise.io.results.time_writing import axis_start, axis_times

BLOCK_CELLS = 2**19
LONGEST_INFIX = 100  # A file's name takes at most this many characters of its group's name.


def export_csv(result: str | os.PathLike[str], *, overwrite: bool = False, keep_newer: bool = False) -> list[Path]:
    """Write a result's values beside it, as `NAME.csv` or, if it has several time axes, `NAME.GROUP.csv`.

    Args:
        result: A file that `denoise_file` wrote.
        overwrite: Replace existing CSV files.
        keep_newer: Leave a CSV file alone if it was written after the result.
    """
    described = read_result(result)
    tables: dict[object, list[ResultChannel]] = {}
    for channel in described.channels:
        tables.setdefault((channel.time_axis, channel.first_sample, channel.denoised.samples), []).append(channel)
    paths = []
    for channels in tables.values():
        infix = f".{channels[0].group.rpartition('/')[2][-LONGEST_INFIX:]}" if len(tables) > 1 else ""
        path = described.path.with_name(f"{described.path.stem}{infix}.csv")
        paths.append(path)
        protect_inputs(path, (described.path, described.source_file))
        if keep_newer and path.is_file() and path.stat().st_mtime_ns >= described.path.stat().st_mtime_ns:
            continue
        headings = _headings(channels)
        with OpenInputs() as inputs:
            blocks = _blocks(channels[0], headings, inputs)
            write_csv(path, chain([_time_heading(channels[0])], *headings.values()), blocks, overwrite=overwrite)
    return paths


def _headings(channels: list[ResultChannel]) -> dict[ChannelGroup, list[tuple[str, str | None]]]:
    """The arrays to export, each with the names and units of its columns."""
    headings: dict[ChannelGroup, list[tuple[str, str | None]]] = {}
    for channel in channels:
        arrays = {
            "": channel.denoised,
            " std": channel.std,
            " derivative": channel.derivative,
            " raw": channel.raw_copy,
        }
        for suffix, array in arrays.items():
            if array:
                name = f"{channel.name} {array.label}" if array.label else channel.name
                headings.setdefault(array.group, []).append((name + suffix, array.units))
    return headings


def _time_heading(channel: ResultChannel) -> tuple[str, str | None]:
    source = channel.denoised.group
    if not source.has_time_base:
        return "sample", None
    if source.rate and not source.timestamps and source.rate.start != axis_start(source.rate):
        return "time", f"s after {source.rate.start!r} s"
    return "time", channel.denoised.time_units


def _blocks(first: ResultChannel, sources: Iterable[ChannelGroup], inputs: OpenInputs) -> Iterator[list[NDArray[Any]]]:
    """Read the times of the `first` channel and the values of all `sources`, a block of rows at a time."""
    readers = [inputs.reader(source) for source in sources]
    rows = max(BLOCK_CELLS // sum(reader.group.layout.channels for reader in readers), 1)
    offset = 0 if first.denoised.group.has_time_base else first.first_sample
    for start in range(0, first.denoised.samples, rows):
        stop = min(start + rows, first.denoised.samples)
        times = axis_times(readers[0], range(start, stop)) + offset
        yield [times, *(reader.all_samples(start, stop) for reader in readers)]
