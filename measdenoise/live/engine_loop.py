"""The thread that denoises. It shares its time between final values, deadlines and previews."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Mapping

from measdenoise.data.settings import Settings
from measdenoise.engine.latency import Latency
from measdenoise.live.backlog import Backlog, joined
from measdenoise.live.denoiser import Denoiser
from measdenoise.live.events import Stretch
from measdenoise.live.feed import Feed
from measdenoise.live.source import Group

# A push that makes samples final refits some 20,000 old ones, so the busier the engine, the more it gathers first.
SHORTEST_ROUND, LONGEST_ROUND = 0.02, 1.5  # seconds
ROUND_PER_WORK = 4
GATHERED_SHARE = 1 / 8  # of the queue; with more waiting, a round starts at once
PUSHED_VALUES, FEWEST_PUSHED = 2**24, 2**15  # at one go: in all channels, and in each
PREVIEW_SHARE = 0.15  # of the time
SHORTEST_PREVIEW_PAUSE = 0.1


class EngineLoop:
    def __init__(
        self, feeds: Mapping[Group, Feed], backlog: Backlog, settings: Settings, latency: Latency, threads: int | None
    ) -> None:
        self._feeds, self._backlog, self._latency = feeds, backlog, latency
        self._settings, self._threads = settings, threads
        self._denoisers: dict[Group, Denoiser] = {}
        self._unpreviewed: dict[Group, None] = {}  # longest waiting first
        self._preview_at = self._preview_cost = 0.0

    def run(self, ended: threading.Event) -> None:
        """Until `ended`; then all that is left is made final."""
        hurried, work = self._latency.is_limited, 0.0
        while not ended.is_set():
            began = time.monotonic()
            self._push_waiting()
            work = max(time.monotonic() - began, 0.7 * work)
            if hurried:
                self._meet_deadlines()
            if work < LONGEST_ROUND / 4:
                self._preview_some()
            next_round = began + (0 if hurried else min(ROUND_PER_WORK * work, LONGEST_ROUND))
            pause = min(SHORTEST_ROUND, max(self._latency.seconds / 8, 0.002))
            while not ended.wait(pause) and time.monotonic() < next_round and self._backlog.fill < GATHERED_SHARE:
                pass
        self._push_waiting()
        for denoiser in self._denoisers.values():
            self._hand_on(denoiser.flush())

    def _push_waiting(self) -> None:
        waiting = self._backlog.take()
        widest = max((len(stretch.values) for stretch in waiting), default=0)
        values = sum(stretch.values.size for stretch in waiting)
        pushes = max(round(values / max(PUSHED_VALUES, FEWEST_PUSHED * widest)), 1)  # a short last one would be waste
        for stretch in joined(waiting, -(-values // pushes)):
            if stretch.group not in self._denoisers:
                self._denoisers[stretch.group] = Denoiser(stretch.group, self._settings, self._threads)
            self._feeds[stretch.group].pushed(stretch)
            self._hand_on(self._denoisers[stretch.group].push(stretch))
            self._unpreviewed.setdefault(stretch.group)

    def _meet_deadlines(self) -> None:
        waiting = {group: denoiser for group, denoiser in self._denoisers.items() if denoiser.received > denoiser.done}
        cost = self._preview_cost * len(waiting)  # they may all fall due together
        for group, denoiser in waiting.items():
            stop = self._feeds[group].due(self._latency, denoiser.received, time.monotonic() + cost)
            if stop > denoiser.done:
                self._preview(group, stop)

    def _preview_some(self) -> None:
        began = time.monotonic()
        if began < self._preview_at or not self._unpreviewed:
            return
        while self._unpreviewed and time.monotonic() - began < SHORTEST_ROUND:
            self._preview(next(iter(self._unpreviewed)), 0)
        self._preview_at = began + max((time.monotonic() - began) / PREVIEW_SHARE, SHORTEST_PREVIEW_PAUSE)

    def _preview(self, group: Group, final_before: int) -> None:
        began, denoiser = time.monotonic(), self._denoisers[group]
        self._unpreviewed.pop(group, None)
        preview = denoiser.preview()
        self._preview_cost = time.monotonic() - began
        self._hand_on(denoiser.settle(preview, final_before))
        self._feeds[group].previewed(preview)

    def _hand_on(self, finals: Iterable[Stretch]) -> None:
        for final in finals:
            self._feeds[final.group].finalised(final)
