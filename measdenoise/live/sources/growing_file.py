"""A plain path: an HDF5 file that another program is writing."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from pathlib import Path

from measdenoise.batch.planning.selection import select
from measdenoise.data.time_choice import TimeChoice
from measdenoise.errors import InputError, MeasdenoiseError
from measdenoise.io.hdf5.growing import GrowingDataset, survey_growing
from measdenoise.io.hdf5.opening import OpenFiles, reporting_damage
from measdenoise.io.hdf5.records import file_stamp
from measdenoise.live.source import Block, Event, Group, Notice, SourceOptions
from measdenoise.live.sources.file_channels import columns_by_dataset, group_of, time_keywords

POLL_SECONDS = 0.02
STAMP_SECONDS = 2.5  # file systems may round the time of a change by this much
IDLE_POLL_SECONDS = 1.0
SURVEY_SECONDS, SURVEY_SHARE = 0.25, 0.02  # between looks for new datasets; the most time that they may take


class GrowingFileSource:
    """The file is opened anew for each look and never locked, so its writer can start, stop and replace it."""

    def __init__(self, location: str, options: SourceOptions) -> None:
        self._path, self._options = Path(location), options
        if os.path.exists(self._path) and not os.path.isfile(self._path):
            raise InputError(f"{location}: not a file; for a port use serial://, and for a pipe use - with <")
        TimeChoice(**time_keywords(options))
        self.files = [self._path]
        self._followed: dict[str, tuple[GrowingDataset, list[int], Group]] = {}
        self._survey_at = 0.0

    def read(self) -> Iterator[Event]:
        stamp, changed_at, looked_at = None, time.monotonic(), 0.0
        while True:
            now, before, stamp = time.monotonic(), stamp, file_stamp(self._path)
            changed_at = changed_at if stamp == before else now
            if now - changed_at < STAMP_SECONDS or now - looked_at > IDLE_POLL_SECONDS:
                looked_at, events = now, self._look()
                yield from events
                if any(dataset.behind for dataset, *_ in self._followed.values()):
                    changed_at = time.monotonic()
                    if events:
                        continue
            time.sleep(POLL_SECONDS)
            yield None

    def _look(self) -> list[Event]:
        events: list[Event] = []
        try:
            with OpenFiles(growing=True) as files, reporting_damage(self._path, "its newest samples"):
                if time.monotonic() >= self._survey_at:
                    self._survey(files, events)
                for name, (dataset, columns, group) in list(self._followed.items()):
                    rows = dataset.read_new(files)
                    if rows is None:  # the file has been replaced, perhaps by one with other channels
                        del self._followed[name]
                        self._survey_at = 0.0
                    elif rows.values.size:
                        events.append(Block(group, rows.values[columns], rows.t, 0 if rows.start else None, True))
        except InputError as error:
            if not events:  # else it comes again at the next look, and these are not lost
                raise ConnectionError(str(error)) from None
        return events

    def _survey(self, files: OpenFiles, events: list[Event]) -> None:
        files.open(Path(os.path.realpath(self._path)), shown_as=self._path)
        began, names = time.monotonic(), self._options.channels
        try:
            contents = survey_growing(files, self._path, time_keywords(self._options), self._options.follow_links)
            self.files[1:] = contents.linked_files
            channels = select(contents, list(names) if names else None)[0]
        except MeasdenoiseError as error:  # what is missing may yet appear
            channels = []
            if not self._followed:
                events.append(Notice(f"waiting for samples: {error}"))
        for source, columns in columns_by_dataset(channels).items():
            if source.name not in self._followed:
                self._followed[source.name] = GrowingDataset(source), columns, group_of(source, columns)
        self._survey_at = began + max(SURVEY_SECONDS, (time.monotonic() - began) / SURVEY_SHARE * bool(channels))
