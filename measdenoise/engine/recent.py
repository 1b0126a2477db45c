"""The samples that a stream still needs."""

import numpy as np

from measdenoise.data.arraytypes import Array

SPARE = 0.3  # room beyond what is held, so that most pushes move nothing


class Recent:
    """Rows that grow at their end and are dropped at their start. `dtype` is None until they have grown."""

    def __init__(self) -> None:
        self.dtype: np.dtype[np.generic] | None = None
        self._buffer: Array = np.empty((0, 0))
        self._start = self._stop = 0

    def view(self) -> Array:
        return self._buffer[:, self._start : self._stop]

    def append(self, rows: Array) -> None:
        """Takes a copy, since callers reuse their buffers."""
        count = rows.shape[1]
        if rows.dtype != self.dtype or self._stop + count > self._buffer.shape[1]:
            self._make_room(rows)
        self._buffer[:, self._stop : self._stop + count] = rows
        self._stop += count

    def drop(self, count: int) -> None:
        self._start = min(self._start + count, self._stop)

    def _make_room(self, rows: Array) -> None:
        held, room = self.view(), self._buffer.shape[1]
        dtype = rows.dtype if self.dtype is None else np.result_type(self.dtype, rows.dtype)
        if dtype == self.dtype and self._stop + rows.shape[1] <= room:
            return
        needed = held.shape[1] + rows.shape[1]
        if self.dtype is None or dtype != self.dtype or not (1 + SPARE / 2) * needed <= room <= 4 * needed:
            self._buffer = np.empty((len(rows), int((1 + SPARE) * needed) + 256), dtype)
        for row, old in zip(self._buffer, held, strict=False):  # one at a time, or numpy would copy them all twice
            row[: len(old)] = old
        self.dtype, self._start, self._stop = dtype, 0, held.shape[1]
