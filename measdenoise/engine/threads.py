"""Run blocks on several threads, with BLAS held to one thread each."""

import os
import threading
from collections import deque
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
    """The calling thread is one of the `threads`. After an error or an interrupt, no further task is begun."""
    waiting = deque(tasks)

    def take_tasks() -> None:
        try:
            while (task := _next(waiting)) is not None:
                work(task)
        finally:
            waiting.clear()

    with _single_threaded_blas():
        helpers = [_pool(threads - 1, os.getpid()).submit(take_tasks) for _ in range(min(threads, len(tasks)) - 1)]
        try:
            take_tasks()
        finally:
            helpers = [helper for helper in helpers if not helper.cancel()]
            wait(helpers)
        for helper in helpers:
            helper.result()


def _next(waiting: deque[Task]) -> Task | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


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
    return ThreadpoolController()
