"""What a run would do with each channel, for programs that show a part of its result."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from measdenoise.batch.options import Options
from measdenoise.batch.planning.noise_reference import NoiseReference
from measdenoise.batch.planning.tasks import Part, Task
from measdenoise.batch.planning.wrapping import periods_by_unit
from measdenoise.batch.workers.denoising import survey_task
from measdenoise.data.settings import NoiseProfile, Settings
from measdenoise.errors import SettingsError
from measdenoise.io.guard import vet
from measdenoise.io.hdf5.channel import Channel
from measdenoise.io.hdf5.contents import Contents, read_contents
from measdenoise.io.hdf5.samples.reading import open_source


class Preview:
    """Takes the keywords of `denoise_file`, as `load_settings` gives them, and checks them."""

    def __init__(self, *, follow_links: bool = False, **keywords: Any) -> None:
        self._options, self._follow_links = Options(keywords), follow_links

    def contents(self, path: str | os.PathLike[str]) -> Contents:
        """The file's `channels`, and what is `skipped` with each `reason`."""
        vet(path, self._follow_links)
        return read_contents(path, self._options.time_choices, self._follow_links)

    def settings(self, channel: Channel) -> Settings:
        """With the channel's overrides. Reads no file, so a noise or period that is to be found is still None."""
        return self._options.for_channel(channel).settings

    def stream_settings(self, channel: Channel, found: dict[Any, Any] | None = None) -> Settings:
        """With the noise and the period found too: a `Stream` with these gives the values that `denoise_file` writes.

        What is found in the samples is kept in `found`. Pass the same dictionary again, to any `Preview`, and the
        channel is surveyed again only for another `hum` or `period`.
        """
        chosen, found = self._options.for_channel(channel), {} if found is None else found
        settings, columns = chosen.settings, range(channel.column, channel.column + 1)
        if isinstance(settings.noise, NoiseProfile) and len(settings.noise.spectra) > 1:
            raise SettingsError(
                "this noise profile has several rows; to preview a channel, give its row as an override"
            )
        if channel not in found and not settings.period:
            with open_source(channel.source) as reader:
                found[channel] = periods_by_unit(reader, columns).get(channel.column)
        settings = replace(settings, period=settings.period or found[channel])
        if chosen.quiet_samples or chosen.quiet_file:
            reference = NoiseReference(self._options.time_choices, self._follow_links)
            noise = reference.learn(channel.source, columns, chosen.quiet_samples, chosen.quiet_file, settings.period)
            return replace(settings, noise=noise)
        if settings.noise is not None:
            return settings
        if (key := (channel, Settings(hum=settings.hum, period=settings.period))) not in found:
            found[key] = _survey(*key)
        return replace(settings, noise=found[key])


def _survey(channel: Channel, settings: Settings) -> NoiseProfile:
    columns = range(channel.column, channel.column + 1)
    task = Task([Part(0, channel.source, columns, range(1), columns)], range(channel.samples), settings, False)
    with open_source(channel.source) as reader:
        reader.samples(columns, 0, 0)  # A file that cannot be opened now must not pass for one without samples.
        return survey_task(task, [reader], 1)
