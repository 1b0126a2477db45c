"""The lines that `run` prints about a finished file."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from measdenoise.cli.terminal import hertz, say, say_table

if TYPE_CHECKING:
    from measdenoise.batch.summary import ChannelSummary, FileSummary

MOST_LINES_PER_DATASET = 64

_CYCLES_PER = {"1/sample": "per sample", "1/t": "per unit of time"}


def print_summary(path: Path, summary: FileSummary) -> None:
    """A line for each channel; a dataset of very many gets one line with their range."""
    say(f"{path} -> {summary.output}")
    rows = []
    for source, grouped in groupby(summary.channels, key=lambda entry: entry.channel.source):
        entries = list(grouped)
        if len(entries) > MOST_LINES_PER_DATASET:
            rows.append(_row(f"{source.name} ({len(entries):,} channels)", entries))
        else:
            rows += [_row(entry.channel.name, [entry]) for entry in entries]
    say_table(rows, indent="  ")
    if count := len(summary.skipped):
        say(f"  skipped {count:,} other dataset{'s' * (count > 1)}; `measdenoise info` says why")


def _row(name: str, entries: list[ChannelSummary]) -> tuple[str, ...]:
    channel, unit = entries[0].channel, entries[0].bandwidth_unit
    noise = _span([entry.noise for entry in entries], "{:.3g}".format)
    if channel.units not in (None, "1"):
        noise += f" {channel.units}"
    bandwidth = _span(
        [entry.bandwidth for entry in entries],
        lambda width: hertz(width, 3) if unit == "Hz" else f"{width:.3g} {_CYCLES_PER[unit]}",
    )
    counts = {flag: sum(entry.flagged[flag] for entry in entries) for flag in entries[0].flagged}
    remarks = [f"{count:,} {str(flag.name).lower()}" for flag, count in counts.items() if count]
    if blank := sum(entry.only_zeros for entry in entries):
        remarks.append("only zeros" + f" in {blank:,} of the channels" * (len(entries) > 1))
    if not channel.source.has_time_base:
        remarks.append("no time base")
    return name, f"noise {noise}", f"bandwidth {bandwidth}", ", ".join(remarks)


def _span(figures: list[float], spell: Callable[[float], str]) -> str:
    known = [figure for figure in figures if not math.isnan(figure)]
    return " to ".join(dict.fromkeys((spell(min(known)), spell(max(known))))) if known else "unknown"
