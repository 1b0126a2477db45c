"""Reading many slices of one channel without opening its file for each."""

from __future__ import annotations

import threading
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measdenoise.io.hdf5.channel import Channel
from measdenoise.io.hdf5.samples.reading import SourceReader, open_source


class ChannelReader:
    """As `Channel.read` and `Channel.read_time`, for slices within the channel. Threads may share it.

    The file opens at the first read and stays open, and so locked against writers, until `release`.
    """

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self._handles = ExitStack()
        self._source: SourceReader | None = None
        self._lock = threading.Lock()

    def read(self, start: int, stop: int) -> NDArray[np.float64]:
        column = self.channel.column
        with self._lock:
            row = self._opened().samples(range(column, column + 1), start, stop)[0]
        return np.asarray(row, np.float64)

    def read_time(self, start: int, stop: int) -> NDArray[Any]:
        with self._lock:
            return self._opened().times(start, stop)

    def release(self) -> None:
        """Close the file. The next read opens it again."""
        with self._lock:
            self._source = None
            self._handles.close()

    def _opened(self) -> SourceReader:
        if self._source is None:
            self._source = self._handles.enter_context(open_source(self.channel.source))
        return self._source
