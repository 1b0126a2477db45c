"""The other end of `Isolated`."""

from __future__ import annotations

import faulthandler
import os
import pickle
import pkgutil
import signal
import sys
import threading
import time
from queue import SimpleQueue
from typing import Any

from measdenoise.errors import InputError, MeasdenoiseError
from measdenoise.hdf5.opening import wait_for_library


def serve(timeout: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not mix with the answers
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    _start_watchdog(timeout)

    def send(kind: str, content: object) -> None:
        answers.write(pickle.dumps((kind, content)))
        answers.flush()

    while True:
        function, arguments, with_progress = requests.get()
        keywords = {"progress": lambda *figures: send("progress", figures)} if with_progress else {}
        try:
            send("result", pkgutil.resolve_name(function)(*arguments, **keywords))
        except MeasdenoiseError as error:
            send("error", error)
        except BrokenPipeError:
            os._exit(0)
        except Exception as error:  # one file must not end a night's run
            send("error", InputError(f"unexpected {type(error).__name__}: {error}; the file may be damaged"))


def _listen(requests: SimpleQueue[Any]) -> None:
    """The pipe closes when the parent ends, even by kill -9."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _start_watchdog(timeout: float) -> None:
    """End the process if one call into HDF5 lasts too long. faulthandler's timer needs no interpreter lock."""
    nowhere = os.open(os.devnull, os.O_WRONLY)

    def wind_up() -> None:
        faulthandler.dump_traceback_later(timeout, file=nowhere, exit=True)

    def keep_winding() -> None:
        while True:
            time.sleep(min(timeout / 10, 1))
            wait_for_library()
            wind_up()

    wind_up()  # here, since a first call that hangs would never let the thread run
    threading.Thread(target=keep_winding, daemon=True).start()


if __name__ == "__main__":
    serve(float(sys.argv[1]))
