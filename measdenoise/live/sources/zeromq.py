"""`zmq://HOST:PORT`: frames from a ZeroMQ publisher."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from measdenoise.errors import DataError, SettingsError
from measdenoise.extras import require
from measdenoise.live.frames import LARGEST_FRAME, decode_frame
from measdenoise.live.source import LONGEST_GAP, MOST_CHANNELS, PATIENCE, Event, Notice, SourceOptions
from measdenoise.live.sources.parameters import tcp_endpoint

QUEUED_FRAMES = 1000
HEARTBEAT_MS = 2000  # Heartbeats find a host that went away without closing the connection.


class ZeroMqSource:
    def __init__(self, location: str, _options: SourceOptions) -> None:
        self._zmq = require("zmq", "zmq")
        if not (endpoint := tcp_endpoint(location)) or "*" in endpoint:
            raise SettingsError(f"zmq://{location} must be zmq://HOST:PORT, or zmq://PORT for this computer")
        self._endpoint = endpoint
        self._expected: dict[str, int] = {}  # This is the next sequence number of each group.

    def read(self) -> Iterator[Event]:
        zmq = self._zmq
        context = zmq.Context()
        try:
            socket = context.socket(zmq.SUB)
            # ZeroMQ hangs up on a part above `maxmsgsize` before storing it, and does not call again by itself.
            socket.maxmsgsize = 2 * LARGEST_FRAME
            socket.rcvhwm = QUEUED_FRAMES
            socket.heartbeat_ivl = HEARTBEAT_MS
            socket.heartbeat_timeout = 5 * HEARTBEAT_MS
            socket.ipv6 = "[" in self._endpoint
            socket.subscribe(b"")
            hung_up = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
            try:
                socket.connect(self._endpoint)
            except zmq.ZMQError as error:
                raise SettingsError(f"{self._endpoint}: {error.strerror}") from None
            while (waiting := socket.poll(1000 * PATIENCE)) or not hung_up.poll(0):
                yield self._event([part.buffer for part in socket.recv_multipart(copy=False)]) if waiting else None
            raise ConnectionError(f"the connection to {self._endpoint} has ended")
        finally:
            context.destroy(0)

    def _event(self, parts: Sequence[memoryview]) -> Event:
        try:
            sequence, block = decode_frame(parts)
        except DataError as error:
            return Notice(f"skipped a frame: {error}", skipped=1)
        name = block.group.name
        lost = sequence - self._expected.get(name, sequence)
        if name in self._expected or len(self._expected) < MOST_CHANNELS:
            self._expected[name] = sequence + block.values.shape[1]
        has_restarted = not 0 <= lost <= LONGEST_GAP
        return replace(block, lost=None if has_restarted else lost)
