"""Carrying out a plan: each task's results go into the result file as they come."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from measdenoise.batch.blocks import batch_width
from measdenoise.batch.planning import Plan
from measdenoise.batch.streaming import Damage, Task, TaskReader, rows_of
from measdenoise.batch.summary import ChannelSummary, Failure, Tally
from measdenoise.errors import CancelledError, DataError, InputError, SettingsError
from measdenoise.hdf5.channel import Channel
from measdenoise.hdf5.group_writing import GroupWriter
from measdenoise.hdf5.opening import OpenFiles
from measdenoise.hdf5.writing import ResultWriter
from measdenoise.result import Result
from measdenoise.settings import NoiseProfile

Runner = Callable[[Task, Damage], Iterator[Result]]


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
    """A channel that fails is recorded in `failures`, and the others carry on."""

    def __init__(self, plan: Plan, files: OpenFiles, writer: ResultWriter, keep_raw: bool, progress: Progress) -> None:
        self._plan, self._files, self._writer, self._keep_raw, self._progress = plan, files, writer, keep_raw, progress
        self._groups: dict[int, GroupWriter] = {}
        self._abandoned: set[int] = set()
        self._summaries: dict[int, list[ChannelSummary]] = {}
        self.failures = list(plan.failures)

    def run(self, runner: Runner) -> list[ChannelSummary]:
        self._progress.advance(0)
        for task in self._plan.tasks:
            done = self._progress.done + task.rows * len(task.span)
            try:
                self._run_task(task, runner)
            except (InputError, DataError, SettingsError) as error:
                for part in task.parts:
                    self._abandon(part.extract, error)
                self._progress.advance(done - self._progress.done)
        return [summary for summaries in self._summaries.values() for summary in summaries]

    def _run_task(self, task: Task, runner: Runner) -> None:
        self._open_groups(task)
        parts = [(part, rows) for part, rows in task.placed_parts() if part.extract not in self._abandoned]
        if not parts:
            self._progress.advance(task.rows * len(task.span))
            return
        damage: Damage = {}
        tally, raw_reader = Tally(task.rows), TaskReader(task, self._files, damage)
        for result in runner(task, damage):
            stop = result.start + result.values.shape[-1]
            raw = raw_reader.samples(result.start, stop) if self._keep_raw else None
            for part, rows in parts:
                self._groups[part.extract].write(
                    part.positions, rows_of(result, rows), None if raw is None else raw[rows]
                )
            tally.add(result)
            del result, raw  # so that two blocks are never held at once
            self._progress.advance(tally.latest_samples)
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
                    self._groups[number] = self._writer.add(extract, batch_width(extract.source.layout))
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
