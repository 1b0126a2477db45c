"""Cutting a dataset of any shape into blocks that bound memory and keep the engine efficient."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from measdenoise.hdf5.records import Layout

BLOCK_SAMPLES = 2**19
# The engine refits a margin around every push, so channels are pushed in pieces of at least this length.
SHORTEST_PUSH = 2**18
# Where time is not the last axis, each batch of columns passes over the whole dataset: fewer, wider batches win.
SHORTEST_INTERLEAVED_PUSH = 2**15
# What the engine holds for each channel, however short, in samples.
CHANNEL_OVERHEAD = 2**11


@dataclass(frozen=True)
class Batch:
    """Neighbouring channels that share one stream: their `columns` in the source and `positions` in the result."""

    columns: range
    positions: range


def batch_width(layout: Layout, striped: bool = False) -> int:
    """The most channels to stream together. `striped` says that they will be read through `Stripes`."""
    shortest = SHORTEST_PUSH if layout.time_is_last or striped else SHORTEST_INTERLEAVED_PUSH
    return max(1, BLOCK_SAMPLES // min(layout.samples + CHANNEL_OVERHEAD, shortest))


def batches(layout: Layout, columns: Sequence[int], width: int) -> Iterator[Batch]:
    """Split ascending columns into runs that one slice can read."""
    first = 0
    for end in range(1, len(columns) + 1):
        continues = end < len(columns) and columns[end] == columns[end - 1] + 1 and columns[end] % layout.row_length
        if not continues or end - first == width:
            yield Batch(range(columns[first], columns[end - 1] + 1), range(first, end))
            first = end


def spans(samples: range, channels: int) -> Iterator[tuple[int, int]]:
    """The start and stop of each block along time."""
    length = max(BLOCK_SAMPLES // channels, 1)
    return ((start, min(start + length, samples.stop)) for start in samples[::length])
