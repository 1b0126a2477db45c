"""Letting another process read a file's metadata first, so that damage cannot hang or abort the caller's.

Only whether that process survives is used. Every other fault is met again, and reported, in the caller's own reading.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
from functools import cache, lru_cache
from pathlib import Path

from measdenoise.errors import MeasdenoiseError
from measdenoise.io.hdf5.records import file_stamp
from measdenoise.io.isolation import STALL_SECONDS, Isolated, ProcessDiedError


def vet(path: str | os.PathLike[str], follow_links: bool, timeout: float | None = STALL_SECONDS) -> None:
    """Raise an `InputError` if the HDF5 library does not survive this file's metadata."""
    # Where Python is embedded or frozen, `sys.executable` is the host program, which must not be started again.
    if timeout is not None and Path(sys.executable).name.lower().startswith("python") and (stamp := file_stamp(path)):
        _vet_once(Path(path).absolute(), tuple(stamp), follow_links, timeout)


@lru_cache(256)
def _vet_once(path: Path, _stamp: object, follow_links: bool, timeout: float) -> None:
    process, turn = _vetter(timeout, os.getpid())
    with turn:
        try:
            process.call_again_if_it_dies(path, "measdenoise.io.hdf5.listing:read_all_metadata", path, follow_links)
        except ProcessDiedError:
            raise
        except MeasdenoiseError:
            pass


@cache
def _vetter(timeout: float, _process_id: int) -> tuple[Isolated, threading.Lock]:
    """Kept, since starting one takes far longer than listing a file. A forked process needs its own."""
    process = Isolated(timeout)
    atexit.register(process.close)
    return process, threading.Lock()
