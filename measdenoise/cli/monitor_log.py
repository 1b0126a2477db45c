"""The monitor's alarms and notices as lines of text."""

from __future__ import annotations

import logging
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import TextIO

READER_PATIENCE = 2.0  # seconds; a reader that takes no line for so long does not keep a stopped monitor alive


def detached(stream: TextIO) -> TextIO:
    """The same output with a buffer of its own. Python waits for the standard streams' buffers when it exits."""
    try:
        return open(stream.fileno(), "w", encoding=stream.encoding, errors=stream.errors, closefd=False)
    except OSError:  # it is no file, and so cannot block
        return stream


class Log(logging.Handler):
    """Writes from its own thread, since a pipe that nobody reads would otherwise hold up the monitor's."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
        self._stream = stream
        self._lines: SimpleQueue[str | threading.Event] = SimpleQueue()
        threading.Thread(target=self._write, name="measdenoise log", daemon=True).start()
        log = logging.getLogger("measdenoise.live")
        log.addHandler(self)
        log.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.put(self.format(record))

    def flush(self) -> None:
        """`logging` calls this when Python exits."""
        self._lines.put(written := threading.Event())
        written.wait(READER_PATIENCE)

    def _write(self) -> None:
        while True:
            line = self._lines.get()
            if isinstance(line, threading.Event):
                line.set()
                continue
            with suppress(OSError, ValueError):  # a log that fails must not end a recording
                print(line, file=self._stream, flush=True)
