"""A plain path: an HDF5 file that another program is writing."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from pathlib import Path

from measdenoise.batch.planning.selection import select
from measdenoise.data.channels import ChannelGroup
from measdenoise.data.time_choice import TimeChoice
from measdenoise.errors import InputError, MeasdenoiseError
from measdenoise.io.guard import file_stamp
from measdenoise.io.opening import open_growing, vet_growing
from measdenoise.live.source import Block, Event, Group, Notice, SourceOptions
from measdenoise.live.sources.file_channels import columns_by_group, live_group, time_keywords

POLL_SECONDS = 0.02
STAMP_SECONDS = 2.5  # file systems may round the time of a change by this much
IDLE_POLL_SECONDS = 1.0
LISTING_SECONDS = 0.25  # between looks for new channels
LISTING_SHARE = 0.02  # the most of the time that those looks may take


class GrowingFileSource:
    """The file is opened anew for each look and never locked, so its writer can start, stop and replace it."""

    def __init__(self, location: str, options: SourceOptions) -> None:
        self._path, self._options = Path(location), options
        if os.path.exists(self._path) and not os.path.isfile(self._path):
            raise InputError(f"{location}: not a file; for a port use serial://, and for a pipe use - with <")
        TimeChoice(**time_keywords(options))
        self.files = [self._path]
        self._file = open_growing(self._path)
        self._followed: dict[str, tuple[ChannelGroup, list[int], Group]] = {}
        self._list_at = 0.0

    def read(self) -> Iterator[Event]:
        stamp, changed_at, looked_at = None, time.monotonic(), 0.0
        while True:
            now, before, stamp = time.monotonic(), stamp, file_stamp(self._path)
            changed_at = changed_at if stamp == before else now
            if now - changed_at < STAMP_SECONDS or now - looked_at > IDLE_POLL_SECONDS:
                looked_at, events = now, self._look()
                yield from events
                if self._file.behind:
                    changed_at = time.monotonic()
                    if events:
                        continue
            time.sleep(POLL_SECONDS)
            yield None

    def _look(self) -> list[Event]:
        events: list[Event] = []
        try:
            with self._file.opened():
                if time.monotonic() >= self._list_at:
                    self._list_channels(events)
                for name, (group, columns, shown) in list(self._followed.items()):
                    new = self._file.read_new(group)
                    if new is None:  # the file has been replaced, perhaps by one with other channels
                        del self._followed[name]
                        self._list_at = 0.0
                    elif new.values.size:
                        events.append(Block(shown, new.values[columns], new.t, 0 if new.start else None, True))
        except InputError as error:
            if not events:  # else it comes again at the next look, and these are not lost
                raise ConnectionError(str(error)) from None
        return events

    def _list_channels(self, events: list[Event]) -> None:
        """Start to follow the channels that have appeared."""
        time_base, follow_links = time_keywords(self._options), self._options.follow_links
        if not self._followed:
            vet_growing(self._path, time_base, follow_links)
        self._file.check_readable()
        began, names = time.monotonic(), self._options.channels
        try:
            contents = self._file.contents(time_base, follow_links)
            self.files[1:] = contents.linked_files
            channels = select(contents, list(names) if names else None)[0]
        except MeasdenoiseError as error:  # what is missing may yet appear
            channels = []
            if not self._followed:
                events.append(Notice(f"waiting for samples: {error}"))
        for group, columns in columns_by_group(channels).items():
            if group.name not in self._followed:
                self._followed[group.name] = group, columns, live_group(group, columns)
        self._list_at = began + max(LISTING_SECONDS, (time.monotonic() - began) / LISTING_SHARE * bool(channels))
