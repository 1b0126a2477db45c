"""Run blocks on several threads, with BLAS held to one thread each."""

import importlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")

MOST_THREADS = 8  # beyond this, threads mostly wait for the interpreter

_lock = threading.Lock()
_users = 0
_limit = ExitStack()


def run_all(work: Callable[[Task], None], tasks: Sequence[Task], threads: int) -> None:
    with _single_threaded_blas():
        if min(threads, len(tasks)) <= 1:
            for task in tasks:
                work(task)
            return
        futures = [_pool(threads, os.getpid()).submit(work, task) for task in tasks]
        try:
            for future in futures:
                future.result()
        finally:
            wait([future for future in futures if not future.cancel()])


@lru_cache(4)
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Threads are kept, since each new one would hoard memory of its own. A forked process needs new ones."""
    return ThreadPoolExecutor(threads, "measdenoise")


def default_threads() -> int:
    return min(os.cpu_count() or 1, MOST_THREADS)


@contextmanager
def _single_threaded_blas() -> Iterator[None]:
    """The limit is process-wide, so the first caller in sets it and the last one out restores it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@cache
def _controller() -> ThreadpoolController:
    importlib.import_module("scipy.linalg")  # compiled loops use SciPy's BLAS, which must be loaded to be limited
    return ThreadpoolController()
