"""A lock file that the system releases however its process ends, and that is removed after use.

`locked` raises `BlockingIOError` while another process holds it. The `filelock` package does not serve here: it leaves
its lock file beside every result, and fails or falls back on a marker file where the file system has no locks.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":

    @contextmanager
    def locked(path: Path) -> Iterator[None]:
        with suppress(OSError):  # Windows refuses to delete a file that a live process holds open
            path.unlink()
        try:
            descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY)
        except FileExistsError:
            raise BlockingIOError from None
        try:
            yield
        finally:
            os.close(descriptor)
            with suppress(OSError):
                path.unlink()

else:
    import fcntl

    @contextmanager
    def locked(path: Path) -> Iterator[None]:
        with open(os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o666), "rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise
            except OSError:  # some cluster file systems have no locks
                pass
            if not (path.exists() and os.path.samestat(os.fstat(lock.fileno()), path.stat())):
                raise BlockingIOError  # its holder has only just finished
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
