"""What a run would do with each channel, for programs that show a part of its result."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from measdenoise.batch.noise_reference import NoiseReference
from measdenoise.batch.options import Options
from measdenoise.batch.vetting import vet
from measdenoise.errors import SettingsError
from measdenoise.hdf5.channel import Channel
from measdenoise.hdf5.discovery import Contents, read_contents
from measdenoise.settings import NoiseProfile, Settings


class Preview:
    """Takes the keywords of `denoise_file`, as `load_settings` gives them, and checks them."""

    def __init__(self, *, follow_links: bool = False, **keywords: Any) -> None:
        self._options, self._follow_links = Options(keywords), follow_links

    def contents(self, path: str | os.PathLike[str]) -> Contents:
        """The file's `channels`, and what is `skipped` with each `reason`."""
        vet(path, self._follow_links)
        return read_contents(path, self._options.time_choices, self._follow_links)

    def settings(self, channel: Channel) -> Settings:
        """With the channel's overrides. Reads no file, so noise that is to be learnt is still None."""
        return self._options.for_channel(channel).settings

    def stream_settings(self, channel: Channel) -> Settings:
        """With the noise learnt too: a `Stream` with these gives the values that `denoise_file` writes."""
        chosen = self._options.for_channel(channel)
        if isinstance(chosen.settings.noise, NoiseProfile) and len(chosen.settings.noise.spectra) > 1:
            raise SettingsError(
                "this noise profile has several rows; to preview a channel, give its row as an override"
            )
        if not (chosen.quiet_samples or chosen.quiet_file):
            return chosen.settings
        reference = NoiseReference(self._options.time_choices, self._follow_links)
        columns = range(channel.column, channel.column + 1)
        noise = reference.learn(channel.source, columns, chosen.quiet_samples, chosen.quiet_file)
        return replace(chosen.settings, noise=noise)
