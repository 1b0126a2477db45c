"""Reading channels that are stored interleaved in one pass, however many there are.

The engine wants long stretches of a few channels. Read straight from a time-first array, or from chunks that span many
channels, each few would cost a pass over all of them. So they are first sorted by channel into a scratch file,
which the system removes however the run ends.
"""

from __future__ import annotations

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from measdenoise.errors import InputError
from measdenoise.hdf5.reading import SourceReader

TILE_SAMPLES = 2**20
FEWEST_PASSES_SAVED = 4


class Stripes(ExitStack):
    """Holds the latest stripe: the wanted columns among those that are stored together."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._key: object = None
        self._stripe: _Stripe | None = None

    def covering(self, reader: SourceReader, columns: range, wanted: range, fed: range) -> _Stripe | None:
        """The stripe for these `columns` of all that are `wanted`; None where they are better read directly."""
        layout = reader.source.layout
        width, length = reader.storage_block()
        row = columns.start - columns.start % layout.row_length
        first = row + (columns.start - row) // width * width
        last = min(row + -(-(columns.stop - row) // width) * width, row + layout.row_length)
        together = range(max(first, wanted.start), min(last, wanted.stop))
        if self._stripe and self._key == (reader.source, fed) and self._stripe.holds(columns):
            return self._stripe
        if len(together) < FEWEST_PASSES_SAVED * len(columns):
            return None
        self.close()
        self._stripe = None
        scratch = self.enter_context(tempfile.TemporaryFile(dir=self._folder))  # noqa: SIM115
        self._key, self._stripe = (reader.source, fed), _Stripe(scratch, reader, together, fed, length)
        return self._stripe


class _Stripe:
    """Tiles of all its columns by a short stretch of time, one after another, each in channel order."""

    def __init__(self, scratch: IO[bytes], reader: SourceReader, columns: range, fed: range, chunk_length: int) -> None:
        self._scratch, self._columns = scratch, columns
        self._length = max(TILE_SAMPLES // len(columns) // chunk_length, 1) * chunk_length
        self._tiles: dict[int, tuple[range, int, np.dtype[Any], set[int]] | InputError] = {}
        for number in range(fed.start // self._length, -(-fed.stop // self._length)):
            span = range(max(number * self._length, fed.start), min((number + 1) * self._length, fed.stop))
            damaged: set[int] = set()
            try:
                tile = np.ascontiguousarray(reader.samples(columns, span.start, span.stop, damaged))
            except InputError as error:
                self._tiles[number] = error
                continue
            self._tiles[number] = span, scratch.tell(), tile.dtype, damaged
            scratch.write(tile.data)

    def holds(self, columns: range) -> bool:
        return columns[0] in self._columns and columns[-1] in self._columns

    def samples(self, channels: range, start: int, stop: int, damaged: set[int]) -> NDArray[Any]:
        """As `SourceReader.samples`."""
        pieces = []
        for number in range(start // self._length, -(-stop // self._length)):
            if isinstance(tile := self._tiles[number], InputError):
                raise tile
            span, offset, dtype, lost = tile
            row_bytes = len(span) * dtype.itemsize
            self._scratch.seek(offset + self._columns.index(channels[0]) * row_bytes)
            rows = np.frombuffer(self._scratch.read(len(channels) * row_bytes), dtype).reshape(len(channels), -1)
            pieces.append(rows[:, max(start - span.start, 0) : stop - span.start])
            damaged.update(lost.intersection(channels))
        return np.concatenate(pieces, axis=1)
