"""When samples arrived, and so which are due. Seconds count on the clock, so they hold when a source stalls too."""

from __future__ import annotations

from collections import deque

from measdenoise.engine.latency import Latency

# Shares of the latency. Once the oldest sample has used DUE, all that have used SETTLED are made final with it.
DUE, SETTLED = 0.75, 0.4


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
            return received - latency.look_ahead
        if self.lag(now) >= DUE * latency.seconds:
            old = (stop for stop, came in self._blocks if now - came >= SETTLED * latency.seconds)
            return min(max(old, default=done), received)
        return done
