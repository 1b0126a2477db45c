"""Running tasks on a Dask cluster. Its workers read and denoise; this process alone writes the result."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measdenoise import __version__
from measdenoise.batch.executing import Runner
from measdenoise.batch.streaming import Damage, Task, stream_results
from measdenoise.errors import ClusterError, InputError, MeasdenoiseError
from measdenoise.extras import install_command
from measdenoise.hdf5.opening import OpenFiles
from measdenoise.hdf5.records import file_stamp
from measdenoise.result import Result

PIECE_SAMPLES = 2**22
MARGINS_PER_PIECE = 16  # so that the two margins add at most an eighth to the work
CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 120
POLL_SECONDS = 0.5


@contextmanager
def cluster_runner(address: str, tasks: Sequence[Task], waiting: Callable[[], None]) -> Iterator[Runner]:
    """`waiting` is called while nothing arrives, and may raise to cancel."""
    with connect(address) as client:
        yield _Dispatcher(client, address, tasks, waiting).results


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(f"--scheduler needs Dask; run: {install_command('cluster')}") from None
    if not address:  # Dask would start a cluster of its own
        raise ClusterError("the scheduler's address is empty; give one such as tcp://127.0.0.1:8786")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ClusterError(f"{address}: no Dask scheduler answers there ({error})") from error


def denoise_piece(task: Task, version: str, stamps: dict[Path, object]) -> tuple[list[Result], Damage]:
    """Runs on a worker. It depends on its arguments alone, so Dask may repeat it after a worker dies."""
    if version != __version__:
        raise ClusterError(f"a worker has measdenoise {__version__}, not {version}; install the same version on all")
    for file, stamp in stamps.items():
        if file_stamp(file) != stamp:
            raise ClusterError(f"{file}: a worker does not see this same file; all need it at the same path")
    damage: Damage = {}
    with OpenFiles() as files:
        return list(stream_results(task, files, damage, threads=1)), damage


class _Dispatcher:
    """Keeps the cluster busy with the pieces to come, and hands their results over in order."""

    def __init__(self, client: Any, address: str, tasks: Sequence[Task], waiting: Callable[[], None]) -> None:
        self._client, self._address, self._waiting = client, address, waiting
        self._numbers = {task: number for number, task in enumerate(tasks)}
        self._pieces = ((number, piece) for number, task in enumerate(tasks) for piece in _pieces(task))
        self._pending: deque[tuple[int, Any]] = deque()

    def results(self, task: Task, damage: Damage) -> Iterator[Result]:
        try:
            while self._submit_more() and self._pending[0][0] <= self._numbers[task]:
                number, future = self._pending.popleft()
                if number == self._numbers[task]:  # else what is left of a task that failed
                    results, lost = self._collect(future)
                    damage |= lost
                    yield from results
        except MeasdenoiseError:
            raise
        except Exception as error:  # Dask passes on whatever its network or a worker's environment raised
            raise ClusterError(f"{self._address}: the cluster failed: {type(error).__name__}: {error}") from error

    def _submit_more(self) -> bool:
        room = 2 * max(self._threads(), 1) - len(self._pending)
        for _, (number, piece) in zip(range(room), self._pieces, strict=False):
            stamps = {part.source.location.file: file_stamp(part.source.location.file) for part in piece.parts}
            future = self._client.submit(denoise_piece, piece, __version__, stamps, pure=False, priority=-number)
            self._pending.append((number, future))
        return bool(self._pending)

    def _threads(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def _collect(self, future: Any) -> Any:
        from distributed import KilledWorker

        staffed = time.monotonic()
        while True:
            try:
                return future.result(POLL_SECONDS)
            except KilledWorker as error:
                raise InputError("several workers died on it; it may be damaged, or they may lack memory") from error
            except TimeoutError:
                self._waiting()
                if self._threads():
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > NO_WORKER_SECONDS:
                    raise ClusterError(f"{self._address}: has had no worker for {NO_WORKER_SECONDS} s") from None


def _pieces(task: Task) -> Iterator[Task]:
    length = max(PIECE_SAMPLES // task.rows, MARGINS_PER_PIECE * task.open_stream().margin)
    for start in range(0, len(task.span), length):
        yield Task(task.parts, task.span[start : start + length], task.settings)
