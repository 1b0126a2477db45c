"""List the channels of a file, with their time bases and units."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from measdenoise.cli.terminal import hertz, say, say_table
from measdenoise.cli.time_options import add_time_options

if TYPE_CHECKING:
    from measdenoise.hdf5.channel import Channel
    from measdenoise.hdf5.discovery import Contents
    from measdenoise.hdf5.records import Source

NAMES_PER_REASON = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="an HDF5 file")
    parser.add_argument("--json", action="store_true", help="print every channel and skipped dataset as JSON")
    add_time_options(parser)


def execute(options: argparse.Namespace) -> int:
    from measdenoise.hdf5.discovery import read_contents
    from measdenoise.hdf5.time_choice import TimeChoices

    contents = read_contents(options.file, TimeChoices(vars(options), {}))
    if options.json:
        channels = [_as_json(channel) for channel in contents.channels]
        skipped = [{"name": entry.name, "reason": entry.reason} for entry in contents.skipped]
        print(json.dumps({"file": str(contents.file), "channels": channels, "skipped": skipped}, indent=2))
    else:
        _print_channels(contents)
        _print_skipped(contents)
    return 0


def _as_json(channel: Channel) -> dict[str, object]:
    source = channel.source
    fields = ("name", "dataset", "samples", "rate", "time", "units", "time_units", "column")
    return {name: getattr(channel, name) for name in fields} | {
        "shape": source.layout.shape,
        "time_axis": source.layout.axis,
        "dtype": source.dtype,
        "scale": source.encoding.scale,
        "offset": source.encoding.offset,
        "rate_from": source.rate.origin if source.rate else None,
        "notes": source.notes,
    }


def _print_channels(contents: Contents) -> None:
    by_source: dict[Source, list[Channel]] = {}
    for channel in contents.channels:
        by_source.setdefault(channel.source, []).append(channel)
    say(f"{contents.file}: {len(contents.channels):,} channel{'s' * (len(contents.channels) != 1)}")
    if not by_source:
        return
    rows = [("name", "samples", "units", "time base")]
    notes: dict[str, list[str]] = {}
    for source, channels in by_source.items():
        name = channels[0].name
        if len(channels) > 1:
            name += f" to {channels[-1].name.removeprefix(source.name)}"
        rows.append((name, f"{source.layout.samples:,}", source.units or "-", _time_base(source)))
        for note in source.notes:
            notes.setdefault(note, []).append(source.name)
    say()
    say_table(rows)
    _print_grouped("Notes", notes)


def _time_base(source: Source) -> str:
    parts = []
    if source.rate:
        parts.append(f"{hertz(source.rate.hertz, 7)} ({source.rate.origin})")
    if source.timestamps:
        parts.append(f"{source.timestamps.dataset} ({source.timestamps.units or 'unit not stated'})")
    return ", ".join(parts) or "none stated: sample numbers"


def _print_skipped(contents: Contents) -> None:
    reasons: dict[str, list[str]] = {}
    for entry in contents.skipped:
        reasons.setdefault(entry.reason, []).append(entry.name)
    _print_grouped("Skipped", reasons)


def _print_grouped(heading: str, names_by_remark: dict[str, list[str]]) -> None:
    if names_by_remark:
        say()
        say(heading)
    for remark, names in names_by_remark.items():
        say(f"  {remark}:")
        for name in names[:NAMES_PER_REASON]:
            say(f"    {name}")
        if len(names) > NAMES_PER_REASON:
            say(f"    and {len(names) - NAMES_PER_REASON:,} more")
