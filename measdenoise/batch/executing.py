"""Carrying out a plan: each task's results go into the result file as they come."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from measdenoise.batch.planning import Plan
from measdenoise.batch.streaming import Damage, Task, TaskReader, rows_of
from measdenoise.batch.stripes import Stripes
from measdenoise.batch.summary import ChannelSummary, Failure, Tally
from measdenoise.errors import CancelledError, DataError, InputError, SettingsError
from measdenoise.hdf5.channel import Channel
from measdenoise.hdf5.group_writing import GroupWriter
from measdenoise.hdf5.opening import OpenFiles
from measdenoise.hdf5.writing import ResultWriter
from measdenoise.result import Result
from measdenoise.settings import NoiseProfile

Runner = Callable[[Task, Damage], Iterator[Result]]
# A task's results come one by one, and then either what was lost in reading or the error that stopped it.
Step = tuple[Task, Result | Damage | Exception]

_CHANNEL_ERRORS = (InputError, DataError, SettingsError)


def steps_of(tasks: Iterable[Task], runner: Runner) -> Generator[Step, None, None]:
    for task in tasks:
        damage: Damage = {}
        try:
            for result in runner(task, damage):
                yield task, result
        except _CHANNEL_ERRORS as error:
            yield task, error
        else:
            yield task, damage


def one_ahead(steps: Iterator[Step]) -> Generator[Step, None, None]:
    """The next result is computed in a thread while the caller stores this one."""

    def through_next_result() -> list[Step]:
        taken = []
        for step in steps:
            taken.append(step)
            if isinstance(step[1], Result):
                break
        return taken

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(through_next_result)
        while taken := coming.result():
            coming = pool.submit(through_next_result)
            yield from taken


@dataclass
class Progress:
    total: int
    report: Callable[[int, int], None] | None
    cancelled: Callable[[], bool] | None
    done: int = 0

    def advance(self, samples: int) -> None:
        self.done += samples
        if self.report:
            self.report(self.done, self.total)
        if self.cancelled and self.cancelled():
            raise CancelledError("cancelled; no output was written")


class Execution:
    """A channel that fails is recorded in `failures`, and the others carry on. `raw_stripes` asks for a raw copy."""

    def __init__(
        self, plan: Plan, files: OpenFiles, writer: ResultWriter, raw_stripes: Stripes | None, progress: Progress
    ) -> None:
        self._plan, self._files, self._writer, self._progress = plan, files, writer, progress
        self._raw_stripes = raw_stripes
        self._groups: dict[int, GroupWriter] = {}
        self._abandoned: set[int] = set()
        self._summaries: dict[int, list[ChannelSummary]] = {}
        self.failures = list(plan.failures)

    def run(self, steps: Iterable[Step]) -> list[ChannelSummary]:
        self._writer.prepare(self._plan.extracts)
        self._progress.advance(0)
        for task, own_steps in groupby(steps, key=itemgetter(0)):
            done = self._progress.done + task.rows * len(task.span)
            try:
                self._store(task, map(itemgetter(1), own_steps))
            except _CHANNEL_ERRORS as error:
                for part in task.parts:
                    self._abandon(part.extract, error)
                self._progress.advance(done - self._progress.done)
        return [summary for summaries in self._summaries.values() for summary in summaries]

    def _store(self, task: Task, events: Iterator[Result | Damage | Exception]) -> None:
        self._open_groups(task)
        parts = [(part, rows) for part, rows in task.placed_parts() if part.extract not in self._abandoned]
        damage: Damage = {}
        tally = Tally(task.rows)
        raw_reader = TaskReader(task, self._files, damage, self._raw_stripes) if self._raw_stripes else None
        for event in events:
            if isinstance(event, Exception):
                raise event
            if not isinstance(event, Result):
                damage |= event
                break
            raw = raw_reader.samples(event.start, event.start + event.values.shape[-1]) if raw_reader else None
            for part, rows in parts:
                self._groups[part.extract].write(
                    part.positions, rows_of(event, rows), None if raw is None else raw[rows]
                )
            tally.add(event)
            self._progress.advance(event.values.size)
        for part, rows in parts:
            group = self._groups[part.extract]
            if isinstance(task.settings.noise, NoiseProfile):
                group.write_noise_profile(part.positions, task.settings.noise)
            for row, column in enumerate(part.columns, rows.start):
                channel = Channel(part.source, column)
                self._summaries.setdefault(part.extract, []).append(tally.summary(row, channel, group.path))
                if row in damage:
                    self.failures.append(Failure.of(channel.name, damage[row], part.source.location.file))

    def _open_groups(self, task: Task) -> None:
        """Earlier groups are let go, since thousands of open datasets cost much memory."""
        wanted = [part.extract for part in task.parts if part.extract not in self._abandoned]
        self._groups = {number: self._groups[number] for number in wanted if number in self._groups}
        for number in wanted:
            if number not in self._groups and number not in self._abandoned:
                extract = self._plan.extracts[number]
                try:
                    self._groups[number] = self._writer.add(extract)
                except InputError as error:
                    self._abandon(number, error)

    def _abandon(self, number: int, error: Exception) -> None:
        if number not in self._abandoned:
            source = self._plan.extracts[number].source
            self._abandoned.add(number)
            self.failures.append(Failure.of(source.name, error, source.location.file))
            self._summaries.pop(number, None)
            if group := self._groups.pop(number, None):
                self._writer.discard(group.path)
