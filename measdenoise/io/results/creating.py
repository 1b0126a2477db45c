"""Groups, datasets and attributes through h5py's low level, whose lower cost tells on thousands of channels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5p, h5s, h5t

_TEXT = h5py.string_dtype()


def nexus_group(parent: h5py.Group, name: str, nexus_class: str) -> h5py.Group:
    group = parent.create_group(name)
    set_known(group, NX_class=nexus_class)
    return group


def new_dataset(
    group: h5py.Group,
    name: str,
    shape: tuple[int, ...],
    dtype: Any,
    chunks: tuple[int, ...] | None = None,
    compress: bool = False,
) -> h5py.Dataset:
    """Compression needs `chunks`. It is gzip, which every reader has; higher levels gain little on measurements."""
    creation = h5p.create(h5p.DATASET_CREATE)
    creation.set_obj_track_times(False)
    if chunks:
        creation.set_chunk(chunks)
        if compress:
            creation.set_shuffle()
            creation.set_deflate(1)
    return h5py.Dataset(h5d.create(group.id, name.encode(), _type(np.dtype(dtype)), h5s.create_simple(shape), creation))


def write_texts(group: h5py.Group, **texts: str | Sequence[str]) -> None:
    """Add datasets of text. Never use `group[name] = text` for that.

    h5py names a dataset only after writing it. Text passes through the metadata cache, and if it pushes the header of
    a nameless dataset out of there, HDF5 later frees that header and reports nothing.
    """
    for name, text in texts.items():
        array = np.array(text, _TEXT)
        new_dataset(group, name, array.shape, _TEXT).id.write(h5s.ALL, h5s.ALL, array)


def set_known(target: Any, **attributes: object) -> None:
    """Add attributes, leaving out those that are None."""
    for name, value in attributes.items():
        if value is not None:
            array = np.asarray(value)
            array = array.astype(_TEXT) if array.dtype.kind == "U" else array
            h5a.create(target.id, name.encode(), _type(array.dtype), h5s.create_simple(array.shape)).write(array)


@cache
def _type(dtype: np.dtype[Any]) -> Any:
    return h5t.py_create(dtype, logical=True)
