"""Learning each channel's noise from a quiet stretch or a quiet recording."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from measdenoise.data.channels import ChannelGroup
from measdenoise.data.settings import NoiseProfile
from measdenoise.data.time_choice import TimeChoices
from measdenoise.engine.noise.reference import learn_noise
from measdenoise.errors import DataError, SettingsError
from measdenoise.io.opening import open_file

FEWEST_QUIET_SAMPLES = 32
MOST_QUIET_SAMPLES = 2**20  # more would not sharpen the estimate, only cost memory
RATE_TOLERANCE = 1e-3


class NoiseReference:
    """Finds the quiet samples of a group: in a stretch of itself, or of its namesake in another file."""

    def __init__(self, choices: TimeChoices, follow_links: bool, timeout: float | None) -> None:
        self._choices, self._follow_links, self._timeout = choices, follow_links, timeout
        self._held: dict[Path, dict[str, ChannelGroup]] = {}

    def learn(
        self,
        group: ChannelGroup,
        columns: range,
        stretch: tuple[int, int] | None,
        file: Path | None,
        period: float | None,
    ) -> NoiseProfile:
        quiet = self._namesake(group, file) if file else group
        start, stop = stretch or (0, quiet.layout.samples)
        if not 0 <= start <= stop - FEWEST_QUIET_SAMPLES <= quiet.layout.samples - FEWEST_QUIET_SAMPLES:
            raise SettingsError(
                f"the quiet stretch {start}:{stop} must be a start and a stop at least "
                f"{FEWEST_QUIET_SAMPLES} samples apart, within the {quiet.layout.samples} samples of {quiet.name}"
            )
        rows: list[tuple[float, ...]] = []
        with quiet.open() as reader:
            for column in columns:
                samples = reader.samples(range(column, column + 1), start, min(stop, start + MOST_QUIET_SAMPLES))
                if period:  # a wrap is no noise
                    samples, known = samples.astype(np.float64), np.isfinite(samples)
                    samples[known] = np.unwrap(samples[known], period=period)
                try:
                    rows += learn_noise(samples, axis=1).spectra
                except DataError as error:
                    raise DataError(f"quiet samples of {quiet.channel_name(column)}: {error}") from error
        return NoiseProfile(tuple(rows))

    def _namesake(self, group: ChannelGroup, file: Path) -> ChannelGroup:
        if file not in self._held:
            groups = open_file(file, self._choices, self._follow_links, self._timeout).groups
            self._held[file] = {held.name: held for held in groups}
        if not (quiet := self._held[file].get(group.name)):
            raise SettingsError(f"the quiet recording {file} has no dataset {group.name!r}; it needs the same names")
        if quiet.layout.channels != group.layout.channels:
            difference = f"{quiet.layout.channels} channels, not {group.layout.channels}"
        elif quiet.units and group.units and quiet.units != group.units:
            difference = f"the unit {quiet.units}, not {group.units}"
        elif quiet.rate and group.rate and not math.isclose(quiet.rate.hertz, group.rate.hertz, rel_tol=RATE_TOLERANCE):
            difference = f"a rate of {quiet.rate.hertz:g} Hz, not {group.rate.hertz:g} Hz"
        else:
            return quiet
        raise SettingsError(f"in {file} it has {difference}; record the quiet file with the same set-up")
