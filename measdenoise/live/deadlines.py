"""When samples arrived, and so which of them `latency` wants final."""

from __future__ import annotations

import math
from collections import deque
from datetime import timedelta
from numbers import Integral

from measdenoise.settings import check_number

# Shares of the latency. Once the oldest sample has used DUE, all that have used SETTLED are made final with it.
DUE, SETTLED = 0.75, 0.4


class Latency:
    """An int counts samples; a float or timedelta is seconds on the clock, so it holds when the source stalls too."""

    def __init__(self, latency: float | timedelta | None) -> None:
        amount = latency.total_seconds() if isinstance(latency, timedelta) else latency
        self.samples = self.seconds = math.inf
        if amount is not None:
            check_number("latency", amount, 0, 2**62)
            if isinstance(amount, Integral):
                self.samples = int(amount)
            else:
                self.seconds = amount


class Arrivals:
    """The blocks that are not wholly final: where each ends, and when it came. Its owner guards it with a lock."""

    def __init__(self) -> None:
        self._blocks: deque[tuple[int, float]] = deque()

    def add(self, stop: int, now: float) -> None:
        self._blocks.append((stop, now))

    def forget(self, done: int) -> None:
        while self._blocks and self._blocks[0][0] <= done:
            self._blocks.popleft()

    def lag(self, now: float) -> float:
        return now - self._blocks[0][1] if self._blocks else 0.0

    def due(self, latency: Latency, done: int, received: int, now: float) -> int:
        """The sample before which values should be made final, if the work will be finished at `now`."""
        if received - done > latency.samples:
            return received - int(latency.samples) // 2
        if self.lag(now) >= DUE * latency.seconds:
            old = (stop for stop, came in self._blocks if now - came >= SETTLED * latency.seconds)
            return min(max(old, default=done), received)
        return done
