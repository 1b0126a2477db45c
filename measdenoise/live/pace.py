"""How fast a group's samples come, and so when it is stale and how much a silence has cost."""

from __future__ import annotations

import math
from collections import deque

from measdenoise.live.source import LONGEST_GAP

STALE_SECONDS, STALE_PAUSES = 2.0, 3
FIRST_STALE_SECONDS = 10.0  # until the pace is known
PAUSES_KEPT = 16


class Pace:
    """Times are those of `time.monotonic`. `heard_at` is the group's last sign of life."""

    def __init__(self, rate: float | None) -> None:
        self._rate, self.heard_at = rate, math.nan
        self._first = self._last = (0, math.nan)  # how many samples had come, and when
        self._pauses: deque[float] = deque(maxlen=PAUSES_KEPT)

    def hear(self, now: float, whole: bool) -> None:
        """If nothing is missing, even a long pause is the source's pace."""
        if whole and now > self.heard_at:
            self._pauses.append(now - self.heard_at)
        self.heard_at = now

    def count(self, received: int, now: float) -> None:
        self._last = received, now
        if not self._first[0]:
            self._first = self._last

    def missed(self, arrived: int, now: float) -> int:
        """The samples that should have come before these. At least one, since the source says that some did not."""
        (first, first_at), (last, last_at) = self._first, self._last
        if not last:
            return 0
        rate = self._rate or ((last - first) / (last_at - first_at) if last_at > first_at else 0)
        return min(max(round((now - last_at) * rate) - arrived, 1), LONGEST_GAP)

    def is_overdue(self, now: float, limit: float | None) -> bool:
        if limit is None:
            pauses = [*self._pauses.copy(), *([1 / self._rate] if self._rate else [])]
            limit = max(STALE_SECONDS, STALE_PAUSES * max(pauses)) if pauses else FIRST_STALE_SECONDS
        return now - self.heard_at > limit
