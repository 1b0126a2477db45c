"""`serial://PORT?baud=115200`: lines of numbers from a serial port."""

from __future__ import annotations

import time
from collections.abc import Iterator

from measdenoise.errors import SettingsError
from measdenoise.extras import require
from measdenoise.live.source import LONGEST_NAME, PATIENCE, Event, SourceOptions
from measdenoise.live.sources.parameters import split_parameters
from measdenoise.live.sources.text.lines import LineReader

BITS_PER_BYTE = 10
# A silence of this many bytes plus this many seconds shows that no line was under way on connecting.
LATE_BYTES = 4
LATE_SECONDS = 0.02


class SerialSource:
    def __init__(self, location: str, options: SourceOptions) -> None:
        self._serial = require("serial", "serial")
        self._port, chosen = split_parameters(location, baud=(115_200, 50, 1e8))
        if not self._port:
            raise SettingsError("serial:// needs a port, as in serial:///dev/ttyUSB0 or serial://COM3")
        self._baud = int(chosen["baud"])
        self._lines = LineReader(self._port[-LONGEST_NAME:], options)

    def read(self) -> Iterator[Event]:
        with self._serial.Serial(self._port, self._baud, timeout=PATIENCE, exclusive=True) as port:
            time.sleep(LATE_SECONDS + LATE_BYTES * BITS_PER_BYTE / self._baud)
            self._lines.connect(midway=bool(port.in_waiting))
            while True:
                yield from self._lines.take(port.read(port.in_waiting or 1))
                yield None
