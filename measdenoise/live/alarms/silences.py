"""Alarms for samples that are not coming."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from measdenoise.live.alarms.limits import Limit
from measdenoise.live.events import Alarm
from measdenoise.live.feed import Feed
from measdenoise.live.pace import STALE_SECONDS


class SilenceWatch:
    """For a source that has not begun, a group that has stopped, and a limit that has no channel to guard."""

    def __init__(self, source: str, limits: Sequence[Limit], stale_after: float | None, started: float) -> None:
        self._source, self._limits, self._stale_after = source, limits, stale_after
        self._patience, self._changed_at = stale_after or 2 * STALE_SECONDS, started
        self._feeds: list[Feed] = []
        self._unmatched: list[str] = []
        self._raised: dict[tuple[str, bool], None] = {}  # names, and whether each is that of a limit

    def judge(self, feeds: list[Feed], now: float) -> Iterator[Alarm]:
        if feeds != self._feeds:
            self._changed_at, self._feeds = self._changed_at if self._feeds else now, feeds
            unmatched = (limit for limit in self._limits if not any(limit.rows_of(feed.group) for feed in feeds))
            self._unmatched = [limit.channel for limit in unmatched]
        for feed in feeds:
            feed.stale = feed.pace.is_overdue(now, self._stale_after)
        raised = dict.fromkeys((feed.group.name, False) for feed in feeds if feed.stale)
        if now - self._changed_at > self._patience:
            raised |= dict.fromkeys([(name, True) for name in self._unmatched] if feeds else [(self._source, False)])
        changes = [(key, False) for key in self._raised if key not in raised]
        changes += [(key, True) for key in raised if key not in self._raised]
        self._raised = raised
        for (name, is_limit), active in changes:
            message = f"{'no samples' if active else 'samples'} are coming from {name}"
            if is_limit:
                message = f"the limit on {name!r} matches {'no channel so far' if active else 'a channel'}"
            yield Alarm("stale", name, active, message, time.time())
