"""Whether a dataset's samples are really there. HDF5 silently returns fill values for those that are not."""

from __future__ import annotations

import itertools
import math
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

LARGEST_CHUNK_BYTES = 2**30


def unreadable_because(dataset: Any) -> str | None:
    """What stops this dataset from being decoded here, if anything."""
    creation = dataset.id.get_create_plist()
    for index in range(creation.get_nfilters()):
        code, _, _, name = creation.get_filter(index)
        if not h5py.h5z.filter_avail(code):
            label = name.decode(errors="replace").partition(";")[0] or "unnamed"
            return (
                f"compressed with HDF5 filter {code} ({label}), which is not installed; "
                "set HDF5_PLUGIN_PATH to the folder that holds its plugin"
            )
    if creation.get_nfilters() and math.prod(dataset.chunks) * dataset.dtype.itemsize > LARGEST_CHUNK_BYTES:
        return f"compressed in chunks above the limit of {LARGEST_CHUNK_BYTES >> 20} MiB; rechunk it with h5repack"
    return None


class UnwrittenChunks:
    """The parts of a dataset that were allotted but never written, as after an interrupted acquisition."""

    def __init__(self, dataset: Any) -> None:
        self._chunk_shape: tuple[int, ...] = dataset.chunks or ()
        self._written: set[tuple[int, ...]] = set()
        self.exist = bool(self._chunk_shape) and dataset.id.get_num_chunks() < math.prod(
            -(-length // step) for length, step in zip(dataset.shape, self._chunk_shape, strict=True)
        )
        if self.exist:
            dataset.id.chunk_iter(lambda chunk: self._written.add(chunk.chunk_offset))

    def mask(self, region: tuple[slice, ...]) -> NDArray[np.bool_]:
        """True for each element of `region` that was never written."""
        axes = list(zip(region, self._chunk_shape, strict=True))
        corners = [range(part.start // step * step, part.stop, step) for part, step in axes]
        absent = np.array([corner not in self._written for corner in itertools.product(*corners)], dtype=bool)
        chunk_of = [np.arange(part.start, part.stop) // step - part.start // step for part, step in axes]
        return absent.reshape([len(starts) for starts in corners])[np.ix_(*chunk_of)]
