"""Cutting a region of a dataset along the borders of its chunks."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

# HDF5 takes some 6 kB for each chunk that one read touches, however small the chunk.
CHUNKS_IN_A_READ = 256

Region = tuple[slice, ...]


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)


def chunk_starts(part: slice, step: int) -> range:
    """Along one axis, where the chunks that hold `part` begin."""
    return range(part.start // step * step, part.stop, step)


def place_in(region: Region, piece: Region) -> Region:
    """Where a piece lies in an array that holds `region`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(piece, region, strict=True))


def pieces_of(region: Region, chunk_shape: tuple[int, ...], most_chunks: int = CHUNKS_IN_A_READ) -> Iterator[Region]:
    """Pieces that each touch at most so many chunks. Axes beyond those of `chunk_shape` stay whole."""
    cuts = [[part] for part in region]
    for axis in reversed(range(len(chunk_shape))):
        part, starts = region[axis], chunk_starts(region[axis], chunk_shape[axis])
        count = max(min(len(starts), most_chunks), 1)
        most_chunks //= count
        step = count * chunk_shape[axis]
        cuts[axis] = [slice(max(edge, part.start), min(edge + step, part.stop)) for edge in starts[::count]]
    return itertools.product(*cuts)
