"""Learning each channel's noise from a quiet stretch or a quiet recording."""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path

from measdenoise.engine.noise import learn_noise
from measdenoise.errors import DataError, SettingsError
from measdenoise.hdf5.discovery import read_contents
from measdenoise.hdf5.reading import open_source
from measdenoise.hdf5.records import Source
from measdenoise.settings import NoiseProfile

FEWEST_QUIET_SAMPLES = 32
MOST_QUIET_SAMPLES = 2**20  # more would not sharpen the estimate, only cost memory
RATE_TOLERANCE = 1e-3


class NoiseReference:
    """Where the quiet samples of each source lie: in `stretch` of itself, or of its namesake in `file`."""

    def __init__(
        self,
        sources: Iterable[Source],
        stretch: tuple[int, int] | None,
        file: Path | None,
        rate: float | None,
        axis: int | None,
    ) -> None:
        self._stretch = stretch
        self._quiet = _namesakes(sources, file, rate, axis) if file else {source: source for source in sources}
        for quiet in self._quiet.values():
            self._bounds(quiet)

    def learn(self, source: Source, columns: range) -> NoiseProfile:
        quiet = self._quiet[source]
        rows: list[tuple[float, ...]] = []
        with open_source(quiet) as reader:
            for column in columns:
                try:
                    rows += learn_noise(reader.samples(range(column, column + 1), *self._bounds(quiet))).spectra
                except DataError as error:
                    raise DataError(f"quiet samples of {quiet.channel_name(column)}: {error}") from error
        return NoiseProfile(tuple(rows))

    def _bounds(self, quiet: Source) -> tuple[int, int]:
        samples = quiet.layout.samples
        stretch = (0, samples) if self._stretch is None else self._stretch
        is_pair = isinstance(stretch, tuple | list) and [isinstance(end, Integral) for end in stretch] == [True, True]
        if not is_pair or not 0 <= stretch[0] <= stretch[1] - FEWEST_QUIET_SAMPLES <= samples - FEWEST_QUIET_SAMPLES:
            raise SettingsError(
                f"{quiet.file}: the quiet stretch {stretch!r} must be a start and a stop at least "
                f"{FEWEST_QUIET_SAMPLES} samples apart, within the {samples} samples of {quiet.name}"
            )
        return stretch[0], min(stretch[1], stretch[0] + MOST_QUIET_SAMPLES)


def _namesakes(sources: Iterable[Source], file: Path, rate: float | None, axis: int | None) -> dict[Source, Source]:
    contents = read_contents(file, rate=rate, axis=axis)
    held = [*(entry.source for entry in contents.skipped), *(channel.source for channel in contents.channels)]
    by_name = {source.name: source for source in held if source}
    matched = {}
    for source in sources:
        if source.name not in by_name:
            raise SettingsError(f"{file}: the quiet recording has no dataset {source.name!r}; it needs the same names")
        quiet = matched[source] = by_name[source.name]
        if quiet.layout.channels != source.layout.channels:
            difference = f"{quiet.layout.channels} channels, not {source.layout.channels}"
        elif quiet.units and source.units and quiet.units != source.units:
            difference = f"the unit {quiet.units}, not {source.units}"
        elif (
            quiet.rate and source.rate and not math.isclose(quiet.rate.hertz, source.rate.hertz, rel_tol=RATE_TOLERANCE)
        ):
            difference = f"a rate of {quiet.rate.hertz:g} Hz, not {source.rate.hertz:g} Hz"
        else:
            continue
        raise SettingsError(f"{file}: {quiet.name} has {difference}; record the quiet file with the same set-up")
    return matched
