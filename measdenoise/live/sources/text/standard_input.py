"""`-`: lines of numbers from a pipe."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from dataclasses import replace

from measdenoise.errors import SettingsError
from measdenoise.live.source import Block, Event, SourceOptions
from measdenoise.live.sources.text.lines import LineReader

READ_BYTES = 2**16


class StandardInputSource:
    def __init__(self, location: str, options: SourceOptions) -> None:
        if location not in ("", "-"):
            raise SettingsError(f"stdin://{location} takes nothing after stdin://; to read a text file, use - < FILE")
        self._lines = LineReader("standard input", options)

    def read(self) -> Iterator[Event]:
        is_file = stat.S_ISREG(os.fstat(0).st_mode)
        # The read is unbuffered, since a thread that waits inside a buffer keeps Python from exiting.
        while data := os.read(0, READ_BYTES):
            for event in self._lines.take(data):
                yield replace(event, can_wait=is_file) if isinstance(event, Block) else event
            yield None
        yield from self._lines.finish()
