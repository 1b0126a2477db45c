"""Learning each channel's noise from a quiet stretch or a quiet recording."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from measdenoise.data.settings import NoiseProfile
from measdenoise.data.time_choice import TimeChoices
from measdenoise.engine.noise.reference import learn_noise
from measdenoise.errors import DataError, SettingsError
from measdenoise.io.hdf5.contents import read_contents
from measdenoise.io.hdf5.records import Source
from measdenoise.io.hdf5.samples.reading import open_source

FEWEST_QUIET_SAMPLES = 32
MOST_QUIET_SAMPLES = 2**20  # more would not sharpen the estimate, only cost memory
RATE_TOLERANCE = 1e-3


class NoiseReference:
    """Finds the quiet samples of a source: in a stretch of itself, or of its namesake in another file."""

    def __init__(self, choices: TimeChoices, follow_links: bool) -> None:
        self._choices, self._follow_links = choices, follow_links
        self._held: dict[Path, dict[str, Source]] = {}

    def learn(
        self, source: Source, columns: range, stretch: tuple[int, int] | None, file: Path | None, period: float | None
    ) -> NoiseProfile:
        quiet = self._namesake(source, file) if file else source
        start, stop = stretch or (0, quiet.layout.samples)
        if not 0 <= start <= stop - FEWEST_QUIET_SAMPLES <= quiet.layout.samples - FEWEST_QUIET_SAMPLES:
            raise SettingsError(
                f"the quiet stretch {start}:{stop} must be a start and a stop at least "
                f"{FEWEST_QUIET_SAMPLES} samples apart, within the {quiet.layout.samples} samples of {quiet.name}"
            )
        rows: list[tuple[float, ...]] = []
        with open_source(quiet) as reader:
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

    def _namesake(self, source: Source, file: Path) -> Source:
        if file not in self._held:
            sources = read_contents(file, self._choices, self._follow_links).sources
            self._held[file] = {held.name: held for held in sources}
        if not (quiet := self._held[file].get(source.name)):
            raise SettingsError(f"the quiet recording {file} has no dataset {source.name!r}; it needs the same names")
        if quiet.layout.channels != source.layout.channels:
            difference = f"{quiet.layout.channels} channels, not {source.layout.channels}"
        elif quiet.units and source.units and quiet.units != source.units:
            difference = f"the unit {quiet.units}, not {source.units}"
        elif (
            quiet.rate and source.rate and not math.isclose(quiet.rate.hertz, source.rate.hertz, rel_tol=RATE_TOLERANCE)
        ):
            difference = f"a rate of {quiet.rate.hertz:g} Hz, not {source.rate.hertz:g} Hz"
        else:
            return quiet
        raise SettingsError(f"in {file} it has {difference}; record the quiet file with the same set-up")
