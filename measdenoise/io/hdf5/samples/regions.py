"""Regions of a dataset: their shapes, and their pieces along the borders of chunks."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

# HDF5 takes some 6 kB for each chunk that one read touches, however small the chunk.
CHUNKS_IN_A_READ = 256

Region = tuple[slice, ...]


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)


def as_rows(block: NDArray[Any], axis: int) -> NDArray[Any]:
    return np.moveaxis(block, axis, -1).reshape(-1, block.shape[axis])


def within(region: Region, shape: tuple[int, ...]) -> Region:
    """The part of a region that lies inside `shape`, which need not have all of its axes."""
    return (
        *(slice(*part.indices(length)[:2]) for part, length in zip(region, shape, strict=False)),
        *region[len(shape) :],
    )


def padded(block: NDArray[Any], region: Region, value: float) -> NDArray[Any]:
    """A block that was read `within` some shape, filled up to the whole region."""
    lacking = [(0, wanted - held) for wanted, held in zip(shape_of(region), block.shape, strict=True)]
    return block if block.shape == shape_of(region) else np.pad(block, lacking, constant_values=value)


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
