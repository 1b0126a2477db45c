"""The ZeroMQ frame: a JSON header, the samples, and optionally their timestamps. docs/monitoring.md specifies it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from measdenoise.errors import DataError, MeasdenoiseError
from measdenoise.live.source import MOST_CHANNELS, Block, Group, numbered

VERSION = 1
LARGEST_FRAME = 2**26  # bytes
LARGEST_HEADER = 2**22  # bytes
TYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64")
DEFAULT_NAME = "ch"


def encode_frame(group: Group, sequence: int, values: ArrayLike, t: ArrayLike | None = None) -> list[bytes]:
    """The parts of one message, for channels × samples of which the first has the number `sequence`."""
    rows = np.atleast_2d(values)
    if rows.dtype.name not in TYPES or rows.ndim != 2 or len(rows) != len(group.channels):
        raise DataError(f"values of {rows.dtype} and shape {rows.shape} are not {len(group.channels)} rows of numbers")
    header = {"version": VERSION, "sequence": int(sequence), "dtype": rows.dtype.name, "name": group.name}
    header |= {"channels": group.channels, "units": group.units, "time_units": group.time_units}
    header["rate"] = group.rate and float(group.rate)
    parts = [json.dumps(header).encode(), rows.T.astype(rows.dtype.newbyteorder("<"), copy=False).tobytes()]
    return parts if t is None else [*parts, np.asarray(t, "<f8").tobytes()]


def decode_frame(parts: Sequence[bytes | memoryview]) -> tuple[int, Block]:
    """Return the sequence number and the samples, or raise `DataError` if the frame is malformed."""
    if len(parts) not in (2, 3):
        raise DataError(f"it has {len(parts)} parts, not 2 or 3")
    if sum(map(len, parts)) > LARGEST_FRAME or len(parts[0]) > LARGEST_HEADER:
        raise DataError(f"it is above the limit of {LARGEST_FRAME >> 20} MiB, or {LARGEST_HEADER >> 20} for the header")
    try:
        return _decode(json.loads(bytes(parts[0])), parts[1:])
    except MeasdenoiseError as error:
        raise DataError(str(error)) from None
    except KeyError as error:
        raise DataError(f"its header lacks {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise DataError("its header is not a JSON object of the documented form") from None


def _decode(header: dict[str, Any], data: Sequence[bytes | memoryview]) -> tuple[int, Block]:
    if header["version"] != VERSION:
        raise DataError(f"it has version {header['version']!r:.20}, not {VERSION}")
    sequence, channels, kind = header["sequence"], header["channels"], header["dtype"]
    if type(sequence) is not int or not 0 <= sequence < 2**63:
        raise DataError(f"its sequence is {sequence!r:.20}, not a whole number from 0")
    if kind not in TYPES:
        raise DataError(f"its dtype is {kind!r:.20}, not one of {', '.join(TYPES)}")
    name, units = header.get("name", DEFAULT_NAME), header.get("units") or []
    if type(channels) is int and 0 < channels <= MOST_CHANNELS:
        channels = list(numbered(f"{name!s:.200}", channels))
    if not isinstance(channels, list):
        raise DataError(f"its channels are {channels!r:.20}, not a list of names or a count to {MOST_CHANNELS:,}")
    units = units if isinstance(units, list) else [units] * len(channels)
    group = Group(
        name,
        tuple(channels),
        units=tuple(unit or None for unit in units),
        rate=header.get("rate"),
        timed=len(data) == 2,
        time_units=header.get("time_units"),
    )
    dtype = np.dtype(str(kind)).newbyteorder("<")
    count, rest = divmod(len(data[0]), dtype.itemsize * len(channels))
    if rest or (group.timed and len(data[1]) != 8 * count):
        raise DataError(f"its length does not fit whole samples of {len(channels)} channels, and their timestamps")
    values = np.frombuffer(data[0], dtype).reshape(count, len(channels)).T
    return sequence, Block(group, values, np.frombuffer(data[1], "<f8") if group.timed else None)
