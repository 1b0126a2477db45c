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
from measdenoise.data.channels import Channel, Contents
from measdenoise.data.settings import NoiseProfile, Settings
from measdenoise.errors import SettingsError
from measdenoise.io.isolation import STALL_SECONDS
from measdenoise.io.opening import open_file


class Preview:
    """Tells what `denoise_file` would do with these keywords, which are checked at once. It writes nothing."""

    def __init__(self, *, follow_links: bool = False, **keywords: Any) -> None:
        self._options, self._follow_links = Options(keywords), follow_links

    def contents(self, path: str | os.PathLike[str]) -> Contents:
        """The file's `channels`, and what is `skipped` with each `reason`."""
        return open_file(path, self._options.time_choices, self._follow_links)

    def settings(self, channel: Channel) -> Settings:
        """The settings with the channel's overrides. No file is read, so a noise or period yet to be found is None."""
        return self._options.for_channel(channel).settings

    def stream_settings(self, channel: Channel, found: dict[Any, Any] | None = None) -> Settings:
        """The channel's settings with its noise and period found too.

        With these, a `Stream` or `ChannelReader.denoise` gives the values that `denoise_file` writes.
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
            with channel.group.open() as reader:
                found[channel] = periods_by_unit(reader, columns).get(channel.column)
        settings = replace(settings, period=settings.period or found[channel])
        if chosen.quiet_samples or chosen.quiet_file:
            reference = NoiseReference(self._options.time_choices, self._follow_links, STALL_SECONDS)
            noise = reference.learn(channel.group, columns, chosen.quiet_samples, chosen.quiet_file, settings.period)
            return replace(settings, noise=noise)
        if settings.noise is not None:
            return settings
        if (key := (channel, Settings(hum=settings.hum, period=settings.period))) not in found:
            found[key] = _survey(*key)
        return replace(settings, noise=found[key])


def _survey(channel: Channel, settings: Settings) -> NoiseProfile:
    columns = range(channel.column, channel.column + 1)
    task = Task([Part(0, channel.group, columns, range(1), columns)], range(channel.samples), settings, False)
    with channel.group.open() as reader:
        reader.samples(columns, 0, 0)  # A file that cannot be opened now must not pass for one without samples.
        return survey_task(task, [reader], 1)
