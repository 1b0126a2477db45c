"""Publishing final values again. Both libraries queue a bounded amount for each reader, and never wait for one."""

from __future__ import annotations

import socket
import time
from typing import Any

import numpy as np

from measdenoise.errors import OutputError, SettingsError
from measdenoise.extras import require
from measdenoise.live.events import Listener, Stretch
from measdenoise.live.frames import encode_frame
from measdenoise.live.sinks.confinement import can_confine, confine_outlet, open_descriptors
from measdenoise.live.source import Group
from measdenoise.live.sources.lsl import LSL_TIME_UNITS, buffer_length
from measdenoise.live.sources.parameters import tcp_endpoint

FRAME_VALUES = 2**15
QUEUED_FRAMES = 1000
LINGER_MS = 1000
EVERYWHERE = "0.0.0.0"


def open_publisher(address: str) -> Listener:
    scheme, _, place = address.partition("://")
    if scheme == "zmq" and (endpoint := tcp_endpoint(place)):
        return ZeroMqPublisher(endpoint)
    name, _, host = place.partition("@")
    if scheme == "lsl" and name and host in ("", EVERYWHERE):
        return LslPublisher(name, confined=not host)
    forms = f"zmq://PORT, zmq://ADDRESS:PORT, lsl://NAME or lsl://NAME@{EVERYWHERE}"
    raise SettingsError(f"publish={address!r} must be {forms}")


class ZeroMqPublisher(Listener):
    def __init__(self, endpoint: str) -> None:
        zmq = require("zmq", "zmq")
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        self._socket.sndhwm, self._socket.ipv6 = QUEUED_FRAMES, "[" in endpoint
        try:
            self._socket.bind(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise OutputError(f"cannot publish at {endpoint}: {error.strerror}") from None

    def final(self, stretch: Stretch) -> None:
        for part in stretch.pieces(FRAME_VALUES):
            self._socket.send_multipart(encode_frame(part.group, part.start, part.values, part.times))

    def close(self) -> None:
        self._context.destroy(LINGER_MS)


class LslPublisher(Listener):
    """An outlet for each group. Samples are stamped with when they were taken, not when they became final."""

    def __init__(self, name: str, confined: bool) -> None:
        if confined and not can_confine():
            raise OutputError(
                f"on this system LSL cannot be kept to loopback; to publish to the network, use lsl://{name}@{EVERYWHERE}"
            )
        self._lsl, self._name, self._confined = require("pylsl", "lsl"), name, confined
        self._outlets: dict[Group, Any] = {}
        self._anchors: dict[Group, tuple[Stretch, float]] = {}  # a sample, and LSL's clock when it came

    def raw(self, stretch: Stretch) -> None:
        if stretch.group not in self._anchors or _lacks_its_time(self._anchors[stretch.group][0]):
            self._anchors[stretch.group] = stretch.part(stretch.stop - 1, stretch.stop), self._lsl.local_clock()
        if stretch.group not in self._outlets:
            self._outlets[stretch.group] = self._open_outlet(stretch.group)  # now, so that readers miss nothing

    def final(self, stretch: Stretch) -> None:
        group, (anchor, clock) = stretch.group, self._anchors[stretch.group]
        t, now = stretch.times, self._lsl.local_clock()
        if t is not None and group.time_units == LSL_TIME_UNITS:
            stamps = t
        elif t is not None and anchor.t is not None and group.time_unit and not _lacks_its_time(anchor):
            stamps = clock + (t - anchor.t[0]) * group.time_unit
        elif group.rate:
            stamps = clock + np.arange(stretch.start - anchor.start, stretch.stop - anchor.start) / group.rate
        else:
            stamps = np.full(stretch.stop - stretch.start, now)
        stamps = np.where(np.isfinite(stamps), stamps, now)  # LSL has no way to say that a time is unknown
        self._outlets[group].push_chunk(np.ascontiguousarray(stretch.values.T), stamps.tolist())

    def close(self) -> None:
        if any(outlet.have_consumers() for outlet in self._outlets.values()):
            time.sleep(LINGER_MS / 1000)  # an outlet discards what it has not sent, and cannot say whether it has
        self._outlets.clear()

    def _open_outlet(self, group: Group) -> Any:
        name = f"{self._name} {group.name}" if self._outlets else self._name
        count, identity = len(group.channels), f"measdenoise {socket.gethostname()} {name}"
        info = self._lsl.StreamInfo(name, "Denoised", count, group.rate or 0, "double64", identity)
        info.set_channel_labels(list(group.channels))
        info.set_channel_units([unit or "" for unit in group.units])
        before = open_descriptors() if self._confined else set()
        outlet = self._lsl.StreamOutlet(info, max_buffered=buffer_length(count, group.rate))
        if self._confined:
            confine_outlet(outlet.get_info().as_xml(), open_descriptors() - before)
        return outlet


def _lacks_its_time(sample: Stretch) -> bool:
    return sample.times is not None and not np.isfinite(sample.times[0])
