"""Doing work in a process of its own, since some damage to a file makes the HDF5 library hang or abort.

This is a plain subprocess, because multiprocessing would run the caller's script again in the child.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from measdenoise.errors import CancelledError, InputError

STALL_SECONDS = 30.0
WATCHDOG_STATUS = 1  # faulthandler's


class Isolated:
    """A process that serves one call after another. It starts when needed, and ends with this one."""

    def __init__(self, timeout: float = STALL_SECONDS) -> None:
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._closed = threading.Lock(), False

    def __enter__(self) -> Isolated:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, file: Path, function: str, *arguments: object, progress: Callable[..., None] | None = None) -> Any:
        """Call "module:name" with `arguments`, and with `progress` if given. A death is blamed on `file`."""
        try:
            process, began = self._start(), time.monotonic()
        except OSError as error:
            raise ProcessDiedError(f"{file}: cannot start a process to read it: {error}") from error
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump((function, arguments, progress is not None), process.stdin)
            process.stdin.flush()
            # The pickles are our own worker's, never a file's.
            while (answer := pickle.load(process.stdout))[0] == "progress" and progress:
                progress(*answer[1])
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            status = self.stop(grace=1)
            if self._closed:
                raise CancelledError("cancelled") from None
            if status == WATCHDOG_STATUS and time.monotonic() - began > self._timeout / 2:
                raise ProcessDiedError(
                    f"{file}: the HDF5 library did not return within {self._timeout:g} s; the file is damaged, "
                    "or its storage is slow and needs a longer --timeout"
                ) from None
            raise ProcessDiedError(
                f"{file}: the process that read it died with status {status}; the file is damaged, or memory ran out"
            ) from None
        if answer[0] == "error":
            raise answer[1]
        return answer[1]

    def stop(self, grace: float = 0) -> int | None:
        """End the process and give its status. The next call starts another."""
        with self._lock:
            process, self._process = self._process, None
            if process is None:
                return None
            with suppress(subprocess.TimeoutExpired):
                process.wait(grace)
            process.kill()
            for pipe in filter(None, (process.stdin, process.stdout)):
                with suppress(OSError):
                    pipe.close()
            return process.wait()

    def close(self) -> None:
        """End the process for good. Another thread's call then raises `CancelledError`."""
        self._closed = True
        self.stop()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise CancelledError("cancelled")
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-m", "measdenoise.batch.worker", str(self._timeout)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # Ctrl-C is for the parent, which then tidies up
            )
            return self._process


class ProcessDiedError(InputError):
    """The process hung or died during a call."""
