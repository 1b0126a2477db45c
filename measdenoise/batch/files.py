"""Denoising a file into a new file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from measdenoise.batch.blocks import batch_width, batches
from measdenoise.batch.noise_reference import NoiseReference
from measdenoise.batch.publishing import check_output, default_output, publishing
from measdenoise.batch.selection import Selection, select
from measdenoise.batch.streaming import stream_results
from measdenoise.batch.summary import ChannelSummary, FileSummary, Tally
from measdenoise.errors import CancelledError, DataError, SettingsError
from measdenoise.hdf5.channel import Channel
from measdenoise.hdf5.discovery import read_contents
from measdenoise.hdf5.opening import open_input
from measdenoise.hdf5.reading import SourceReader
from measdenoise.hdf5.records import Source
from measdenoise.hdf5.writing import ResultWriter, create_result, result_bytes
from measdenoise.settings import NoiseProfile, Settings


def denoise_file(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    channels: Iterable[str | Channel] | str | Channel | None = None,
    *,
    overwrite: bool = False,
    rate: float | None = None,
    axis: int | None = None,
    quiet_samples: tuple[int, int] | None = None,
    quiet_file: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    cancelled: Callable[[], bool] | None = None,
    **settings: Any,
) -> FileSummary:
    """Denoise the channels of an HDF5 file into a new NeXus file, in constant memory.

    The input is never changed, and the output appears only when it is complete.

    Args:
        path: The input.
        output: The result; by default `NAME_denoised.h5` beside the input.
        channels: Names of datasets or single channels, or `Channel`s; by default all that `list_channels` gives.
        overwrite: Replace an existing output.
        rate: A sample rate in Hz, to use in place of any time base in the file.
        axis: The axis along which time runs in datasets of several channels.
        quiet_samples: Learn each channel's noise from its samples [start:stop].
        quiet_file: Learn each channel's noise from the dataset of the same name in this file.
        threads: How many threads to use; by default one for each core.
        progress: Called between blocks with the samples done and the samples in all.
        cancelled: Asked between blocks; if it returns True, `CancelledError` is raised and no output is left.
        **settings: See `Settings`. A `NoiseProfile` has one row, or one for each channel in the order denoised.
    """
    chosen, path = Settings(**settings), Path(path)
    quiet_path = None if quiet_file is None else Path(quiet_file)
    contents = read_contents(path, rate=rate, axis=axis)
    selection = select(contents, channels)
    output = default_output(path) if output is None else Path(output)
    check_output(output, filter(None, (path, quiet_path)), overwrite)
    _check_settings(chosen, selection)
    reference = None
    if quiet_samples is not None or quiet_path:
        if chosen.noise is not None:
            raise SettingsError("give either the noise, or quiet samples to learn it from, not both")
        reference = NoiseReference(selection, quiet_samples, quiet_path, rate, axis)

    record = vars(chosen) | {
        "noise": "profile" if isinstance(chosen.noise, NoiseProfile) else chosen.noise,
        "quiet_samples": quiet_samples,
        "quiet_file": quiet_path and str(quiet_path.absolute()),
        "rate": rate,
        "axis": axis,
    }
    size = sum(result_bytes(source, len(columns), chosen) for source, columns in selection.items())
    total = sum(source.layout.samples * len(columns) for source, columns in selection.items())
    job = _Job(chosen, reference, threads, _Progress(total, progress, cancelled))
    with (
        open_input(path) as file,
        publishing(output, size, overwrite) as scratch,
        create_result(scratch, file, record) as writer,
    ):
        for source, columns in selection.items():
            try:
                job.denoise_source(SourceReader(file, source), columns, writer)
            except (DataError, SettingsError) as error:
                raise type(error)(f"{path}: {source.name}: {error}") from error
    return FileSummary(output, job.summaries, contents.skipped if channels is None else [])


def _check_settings(settings: Settings, selection: Selection) -> None:
    """Refuse now what would otherwise fail part of the way through."""
    channels = sum(map(len, selection.values()))
    if isinstance(settings.noise, NoiseProfile) and len(settings.noise.spectra) not in (1, channels):
        raise SettingsError(f"the noise profile has {len(settings.noise.spectra)} rows; it needs 1 or {channels}")
    for source in selection:
        in_seconds = source.timestamps.seconds_per_unit if source.timestamps else source.rate
        if not in_seconds and (settings.hum or settings.max_bandwidth):
            raise SettingsError(
                f"{source.file}: {source.name} has no time base in seconds, which a frequency in Hz needs; "
                "give --rate, or choose other channels"
            )


@dataclass
class _Progress:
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


class _Job:
    """Denoises one source after another, collecting the summaries."""

    def __init__(self, settings: Settings, reference: NoiseReference | None, threads: int | None, progress: _Progress):
        self._settings, self._reference, self._threads, self._progress = settings, reference, threads, progress
        self.summaries: list[ChannelSummary] = []

    def denoise_source(self, reader: SourceReader, columns: list[int], writer: ResultWriter) -> None:
        source = reader.source
        self._progress.advance(0)
        group = writer.add(reader, columns, self._settings, batch_width(source.layout))
        for batch in batches(source.layout, columns):
            settings = self._settings_for(source, batch.columns)
            if isinstance(settings.noise, NoiseProfile):
                group.write_noise_profile(batch.positions, settings.noise)
            tally = Tally([Channel(source, column) for column in batch.columns], group.path)
            for result in stream_results(reader, batch.columns, settings, self._threads, self._progress.advance):
                group.write(batch.positions, result)
                tally.add(result)
                del result  # so that two blocks are never held at once
            self.summaries += tally.summaries()

    def _settings_for(self, source: Source, columns: range) -> Settings:
        noise, done = self._settings.noise, len(self.summaries)
        if self._reference:
            noise = self._reference.learn(source, columns)
        elif isinstance(noise, NoiseProfile) and len(noise.spectra) > 1:
            noise = NoiseProfile(noise.spectra[done : done + len(columns)])
        return replace(self._settings, noise=noise)
