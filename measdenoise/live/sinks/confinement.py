"""Keeping an LSL outlet to loopback. liblsl listens on every interface, whatever its configuration says."""

from __future__ import annotations

import os
import re
import socket
from contextlib import suppress

from measdenoise.errors import OutputError

BIND_TO_DEVICE = getattr(socket, "SO_BINDTODEVICE", None)
DESCRIPTORS = "/proc/self/fd"


def can_confine() -> bool:
    """True on Linux 5.7 and later, where anyone may tie a socket to an interface."""
    with suppress(OSError), socket.socket() as trial:
        _tie_to_loopback(trial)
        return os.path.isdir(DESCRIPTORS)
    return False


def open_descriptors() -> set[tuple[int, str]]:
    """Each with what it stands for, since numbers are used again."""
    found = set()
    for name in os.listdir(DESCRIPTORS):
        with suppress(OSError):
            found.add((int(name), os.readlink(f"{DESCRIPTORS}/{name}")))
    return found


def confine_outlet(description: str, opened: set[tuple[int, str]]) -> None:
    """`opened` may include other threads' sockets. The outlet's have its ports, or share a port to hear searches."""
    ports = {int(port) for port in re.findall(r"<v[46](?:data|service)_port>(\d+)<", description)} - {0}
    tied = set()
    for descriptor in (number for number, target in opened if target.startswith("socket:")):
        with suppress(OSError):
            own = socket.socket(fileno=descriptor)
            try:
                port = own.getsockname()[1] if own.family in (socket.AF_INET, socket.AF_INET6) else None
                shared = own.type == socket.SOCK_DGRAM and own.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR)
                if port and (port in ports or shared):
                    _tie_to_loopback(own)
                    tied.add(port)
            finally:
                own.detach()
    if not (ports and ports <= tied):
        raise OutputError("the LSL outlet could not be kept to loopback, so nothing is published")


def _tie_to_loopback(own: socket.socket) -> None:
    if BIND_TO_DEVICE is None:
        raise OSError("this system cannot tie a socket to an interface")
    own.setsockopt(socket.SOL_SOCKET, BIND_TO_DEVICE, b"lo")
