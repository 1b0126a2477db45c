"""Denoising pieces on a Dask cluster. Its workers read and denoise; this process alone writes the result."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from measdenoise.batch.planning.tasks import Piece, Task
from measdenoise.batch.workers.denoising import Denoised, Readers, denoise_piece, survey_task
from measdenoise.data.channels import OpenInputs
from measdenoise.data.settings import NoiseProfile
from measdenoise.errors import ClusterError, InputError, MeasdenoiseError
from measdenoise.extras import install_command
from measdenoise.io.guard import file_stamp
from measdenoise.version import __version__

PIECE_SAMPLES = 2**22
CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 120
POLL_SECONDS = 0.5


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


# These two run on a worker. They depend on their arguments alone, so Dask may repeat them after a worker dies.
def survey_remotely(task: Task, version: str, stamps: dict[Path, object]) -> NoiseProfile:
    with _opened(task, version, stamps) as readers:
        return survey_task(task, readers, 1)


def denoise_remotely(piece: Piece, version: str, stamps: dict[Path, object], surveyed: NoiseProfile | None) -> Denoised:
    with _opened(piece.task, version, stamps) as readers:
        return denoise_piece(piece, readers, 1, surveyed)


@contextmanager
def _opened(task: Task, version: str, stamps: dict[Path, object]) -> Iterator[Readers]:
    if version != __version__:
        raise ClusterError(f"a worker has measdenoise {__version__}, not {version}; install the same version on all")
    for file, stamp in stamps.items():
        if file_stamp(file) != stamp:
            raise ClusterError(f"{file}: a worker does not see this same file; all need it at the same path")
    with OpenInputs() as inputs:
        yield [inputs.reader(part.group) for part in task.parts]


class ClusterWorkers(ExitStack):
    """The workers of a Dask scheduler. `waiting` is called while nothing arrives, and may raise to cancel."""

    def __init__(self, address: str, waiting: Callable[[], None]) -> None:
        super().__init__()
        self.piece_samples = PIECE_SAMPLES
        self._address, self._waiting = address, waiting
        self._client = self.enter_context(connect(address))
        self._submitted = 0
        self._surveys: dict[Task, Any] = {}  # futures; only the latest task's is kept

    def room(self) -> int:
        return 2 * max(self._threads(), 1)

    def submit(self, piece: Piece) -> Callable[[], Denoised]:
        task = piece.task
        stamps = {part.group.stored_in: file_stamp(part.group.stored_in) for part in task.parts}
        if piece.needs_survey and task not in self._surveys:
            self._surveys = {task: self._start(survey_remotely, task, __version__, stamps)}
        future = self._start(denoise_remotely, piece, __version__, stamps, self._surveys.get(task))
        return partial(self._collect, future)

    def _start(self, function: Callable[..., object], *arguments: object) -> Any:
        self._submitted += 1
        with self._reporting():
            return self._client.submit(function, *arguments, pure=False, priority=-self._submitted)

    def _threads(self) -> int:
        with self._reporting():
            return int(sum(self._client.nthreads().values()))

    def _collect(self, future: Any) -> Denoised:
        from distributed import KilledWorker

        staffed = time.monotonic()
        while time.monotonic() - staffed < NO_WORKER_SECONDS:
            with self._reporting():
                try:
                    denoised: Denoised = future.result(POLL_SECONDS)
                    return denoised
                except KilledWorker as error:
                    raise InputError("several workers died on it; it may be damaged, or they lack memory") from error
                except TimeoutError:
                    pass
            self._waiting()
            if self._threads():
                staffed = time.monotonic()
        raise ClusterError(f"{self._address}: has had no worker for {NO_WORKER_SECONDS} s")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except MeasdenoiseError:
            raise
        except Exception as error:  # Dask passes on whatever its network or a worker's environment raised
            raise ClusterError(f"{self._address}: the cluster failed: {type(error).__name__}: {error}") from error
