"""Attributes as plain Python. Nothing in them is ever evaluated."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5t

from measdenoise.io.hdf5.opening import HDF5_FAILURES
from measdenoise.io.hdf5.samples.fields import dtype_of

LONGEST_ATTRIBUTE = 100_000
MOST_SHOWN_ELEMENTS = 12
MOST_SHOWN_LETTERS = 500


def decode(text: str | bytes) -> str:
    """Valid Unicode from stored text; h5py passes bad bytes on as surrogates, which nothing can print or store."""
    stored = text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")
    return stored.decode("utf-8", "replace")


def attribute_names(handle: Any) -> list[bytes]:
    names: list[bytes] = []
    h5a.iterate(handle, names.append)
    return names


def read_attribute(handle: Any, name: bytes) -> Any:
    """The attribute as an array, or None if it is a reference, empty, too long or of no type that numpy has."""
    attribute = h5a.open(handle, name)
    stored, shape = attribute.get_type(), attribute.shape
    dtype = None if stored.get_class() in (h5t.OPAQUE, h5t.TIME) else dtype_of(stored)
    if dtype is None or shape is None or not 0 < math.prod(shape) <= LONGEST_ATTRIBUTE:
        return None
    if dtype.hasobject and not h5py.check_string_dtype(dtype):
        return None
    values = np.zeros(shape, dtype)
    attribute.read(values, stored if stored.get_class() == h5t.BITFIELD else h5t.py_create(dtype))
    return values


def readable_attributes(handle: Any) -> Iterator[tuple[str, Any]]:
    """Yield the attributes that can be read. Damage to any that values depend on has been reported before."""
    for name in attribute_names(handle):
        try:
            values = read_attribute(handle, name)
        except HDF5_FAILURES:
            continue
        if values is not None:
            yield decode(name), values


def plain(stored: Any) -> Any:
    """Convert to a number, a text or a list of them. An array of one value gives that value."""
    array = np.asarray(stored).ravel()
    if array.dtype.kind == "f" and array.itemsize == 4:  # through its shortest decimal, so that 0.001 stays 0.001
        array = array.astype(str).astype(np.float64)
    items = [_text(item) if isinstance(item, str | bytes) else item for item in array.tolist()]
    return items[0] if len(items) == 1 else items


def _text(stored: str | bytes) -> str:
    return decode(stored).partition("\0")[0].strip()


def as_text(value: Any) -> str:
    """An attribute's value for people to read. A long one is cut."""
    elements = np.ravel(value)
    shown = elements[:MOST_SHOWN_ELEMENTS]
    text = ", ".join(decode(item) if isinstance(item, str | bytes) else str(item) for item in shown)
    return text[:MOST_SHOWN_LETTERS] + " …" * (len(elements) > len(shown) or len(text) > MOST_SHOWN_LETTERS)
