"""Denoising pieces on this machine's threads. Each thread reads and unpacks its own."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from measdenoise.batch.planning import blocks
from measdenoise.batch.planning.tasks import Piece, Task
from measdenoise.batch.workers.denoising import Denoised, denoise_piece, survey_task
from measdenoise.batch.workers.stripes import Stripes
from measdenoise.data.channels import ChannelGroup, OpenInputs, Reader
from measdenoise.data.settings import NoiseProfile

PIECES_PER_THREAD = 2

_Answer = TypeVar("_Answer")


class LocalWorkers(ExitStack):
    """Threads for a run of this many `samples` in all. Their scratch files go into `folder`."""

    def __init__(self, inputs: OpenInputs, folder: Path, threads: int, samples: int) -> None:
        super().__init__()
        self.piece_samples = blocks.BLOCK_SAMPLES
        self._inputs, self._stripes = inputs, self.enter_context(Stripes(folder))
        self._readers: dict[ChannelGroup, Reader] = {}
        self._surveys: dict[Task, Callable[[], NoiseProfile]] = {}  # only the latest task's is kept
        # A few pieces would leave threads idle at the end, so those go one at a time through the engine's own threads.
        few = samples < PIECES_PER_THREAD * threads * self.piece_samples
        self._at_once, self._threads_each = (1, threads) if few else (threads, 1)
        self._in_background = threads > 1
        self._pool = ThreadPoolExecutor(self._at_once)
        self.callback(self._pool.shutdown, cancel_futures=True)

    def room(self) -> int:
        return self._at_once + 1

    def submit(self, piece: Piece) -> Callable[[], Denoised]:
        # Readers are kept from piece to piece, since a new one has to count its dataset's chunks.
        task, parts, threads = piece.task, piece.task.parts, self._threads_each
        self._readers = {part.group: self._readers.get(part.group) or self._inputs.reader(part.group) for part in parts}
        direct = [(self._readers[part.group], part) for part in parts]
        readers = [self._stripes.covering(reader, part) or reader for reader, part in direct]
        if piece.needs_survey and task not in self._surveys:
            # The pool takes work in order, so no piece can hold a thread while its survey waits for one.
            self._surveys = {task: self._start(partial(survey_task, task, readers, threads))}
        survey = self._surveys.get(task, lambda: None)
        return self._start(lambda: denoise_piece(piece, readers, threads, survey()))

    def _start(self, work: Callable[[], _Answer]) -> Callable[[], _Answer]:
        return self._pool.submit(work).result if self._in_background else cache(work)
