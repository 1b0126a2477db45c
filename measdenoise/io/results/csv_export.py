"""A result as CSV: one file for each of its time axes."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from measdenoise.io.hdf5.opening import OpenFiles
from measdenoise.io.hdf5.records import Source
from measdenoise.io.hdf5.samples.reading import SourceReader
from measdenoise.io.publishing import protect_inputs, publishing
from measdenoise.io.results.reading import ResultChannel, read_result
from measdenoise.io.results.time_writing import axis_start, axis_times

BLOCK_CELLS = 2**19
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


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
        infix = f".{channels[0].group.rpartition('/')[2][-100:]}" if len(tables) > 1 else ""
        path = described.path.with_name(f"{described.path.stem}{infix}.csv")
        paths.append(path)
        protect_inputs(path, (described.path, described.source_file))
        if keep_newer and path.is_file() and path.stat().st_mtime_ns >= described.path.stat().st_mtime_ns:
            continue
        # Without the byte-order mark, spreadsheets misread units such as µV.
        with (
            publishing(path, overwrite) as scratch,
            scratch.open("w", encoding="utf-8-sig", newline="") as file,
            OpenFiles() as files,
        ):
            csv.writer(file).writerows(_rows(channels, files))
    return paths


def _rows(channels: list[ResultChannel], files: OpenFiles) -> Iterator[list[Any]]:
    first = channels[0].denoised
    columns: dict[Source, list[str]] = {}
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
                columns.setdefault(array.source, []).append(_heading(name + suffix, array.units))
    timed, rate = first.source.has_time_base, None if first.source.timestamps else first.source.rate
    late = rate and rate.start != axis_start(rate)
    time_heading = _heading("time", f"s after {rate.start!r} s" if rate and late else first.time_units)
    yield [time_heading if timed else "sample", *(name for each in columns.values() for name in each)]
    readers = [SourceReader(files, source) for source in columns]
    step = max(BLOCK_CELLS // sum(map(len, columns.values())), 1)
    for start in range(0, first.samples, step):
        stop = min(start + step, first.samples)
        times = axis_times(readers[0], range(start, stop)) + (0 if timed else channels[0].first_sample)
        values = np.concatenate([reader.all_samples(start, stop) for reader in readers])
        cells = values.T.astype(object)
        cells[np.isnan(values.T)] = ""
        yield from ([time, *row] for time, row in zip(times.tolist(), cells.tolist(), strict=True))


def _heading(name: str, units: str | None) -> str:
    """A spreadsheet would run a heading that starts like a formula."""
    text = f"{name} ({units})" if units else name
    return "'" * text.lstrip(" ").startswith(_FORMULA_STARTS) + text
