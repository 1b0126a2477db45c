"""Keeping to real time, for the sources that only imitate an instrument."""

import itertools
import time
from collections.abc import Iterator

BLOCK_SECONDS = 0.02


def ticks() -> Iterator[float]:
    """Yield the seconds since the start in even steps, each once it has come. After a delay, none is left out."""
    started = time.monotonic()
    for count in itertools.count(1):
        time.sleep(max(started + count * BLOCK_SECONDS - time.monotonic(), 0))
        yield count * BLOCK_SECONDS
