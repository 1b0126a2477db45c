"""The thread that reads the source, and hands each block to its feed, the listeners and the engine's queue."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing

from measdenoise.errors import DataError
from measdenoise.live.backlog import Backlog
from measdenoise.live.engine_loop import GATHERED_SHARE
from measdenoise.live.events import Listener
from measdenoise.live.feed import Feed
from measdenoise.live.sinks.audience import log
from measdenoise.live.source import MOST_CHANNELS, PATIENCE, Block, Event, Group, Notice, Source, events_of

RETRY_SECONDS = 0.25
LOG_PAUSE = 1.0  # Notices of skipped frames or lines are logged at least this many seconds apart.


class Intake:
    """Reads a source, and connects again whenever it is out of reach.

    Attributes:
        feeds: The feed of each group that has come.
        skipped: How many frames or lines were malformed or too large.
        notice: The latest thing that went wrong.
    """

    def __init__(self, source: Source, new_feed: Callable[[Group], Feed], listener: Listener, backlog: Backlog) -> None:
        self.feeds: dict[Group, Feed] = {}
        self.skipped = 0
        self.notice: str | None = None
        self._source = source
        self._new_feed = new_feed
        self._listener = listener
        self._backlog = backlog
        self._channel_count = 0
        self._current: dict[str, Feed] = {}
        self._passing_notice: str | None = None  # The next samples make this notice out of date.
        self._logged_text = ""
        self._logged_at = -LOG_PAUSE
        self._admitting = threading.Lock()
        self._closed = False

    def current(self) -> list[Feed]:
        """The latest feed of each name. There can be older ones, since a source may come back with other channels."""
        return list(self._current.values())

    def run(self, stopping: threading.Event) -> None:
        """Read until `stopping` is set, and set it if the source ends first."""
        with closing(self._events(stopping)) as events:
            for event in events:
                if isinstance(event, Notice):
                    self.note(event, passing=not (self.feeds or event.skipped))
                elif isinstance(event, Block):
                    self._wait_for_room(event, stopping)
                    self._admit(event)
                if stopping.is_set():
                    break
        stopping.set()

    def close(self) -> None:
        """Nothing is handed on after this, even if the source is still being read."""
        with self._admitting:
            self._closed = True

    def note(self, notice: Notice, passing: bool = False) -> None:
        """Show, count and log a notice. A `passing` one is withdrawn when samples come."""
        self.skipped += notice.skipped
        self.notice = notice.text
        self._passing_notice = notice.text if passing else None
        now = time.monotonic()
        if notice.text != self._logged_text and (not notice.skipped or now - self._logged_at >= LOG_PAUSE):
            self._logged_text, self._logged_at = notice.text, now
            log.warning("%r", notice.text)

    def _events(self, stopping: threading.Event) -> Generator[Event]:
        while not stopping.is_set():
            try:
                with events_of(self._source) as events:
                    yield from events
                return
            except OSError as error:
                self.note(Notice(str(error) or type(error).__name__), passing=True)
                stopping.wait(RETRY_SECONDS)

    def _wait_for_room(self, block: Block, stopping: threading.Event) -> None:
        """Pause a source that can wait while the engine is behind. That pause must not make its groups stale."""
        while block.can_wait and self._backlog.fill >= GATHERED_SHARE and not stopping.wait(PATIENCE / 5):
            for feed in self.feeds.values():
                feed.pace.heard_at = time.monotonic()

    def _admit(self, block: Block) -> None:
        if self._passing_notice and self.notice == self._passing_notice:
            self.notice = self._passing_notice = None
        with self._admitting:
            try:
                stretch = None if self._closed else self._feed_of(block.group).accept(block, time.monotonic())
            except DataError as error:
                return self.note(Notice(str(error), skipped=1))
            if stretch:
                self._listener.raw(stretch)
                for dropped in self._backlog.put(stretch):
                    self.feeds[dropped.group].dropped += dropped.values.shape[1]
                    self.note(Notice("samples are coming faster than they can be denoised; try the method gcv"))

    def _feed_of(self, group: Group) -> Feed:
        if not (feed := self.feeds.get(group)):
            if self._channel_count + len(group.channels) > MOST_CHANNELS:
                raise DataError(f"{group.name} would bring the channels to more than {MOST_CHANNELS:,}, the limit")
            feed = self.feeds[group] = self._new_feed(group)
            self._channel_count += len(group.channels)
        self._current[group.name] = feed
        return feed
