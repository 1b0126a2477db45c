"""One series of samples in a file, readable in slices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measdenoise.data.patterns import with_groups
from measdenoise.io.hdf5.records import Source
from measdenoise.io.hdf5.samples.reading import open_source


@dataclass(frozen=True, repr=False)
class Channel:
    """A 1-D dataset, or one column of a larger one. Whatever the file does not say is None.

    Attributes:
        source: The dataset and all that is known about it.
        column: Which of the dataset's channels this is.
    """

    source: Source
    column: int = 0

    @property
    def name(self) -> str:
        """What `denoise_file` and `measdenoise run -c` take."""
        return self.source.channel_name(self.column)

    @property
    def label(self) -> str | None:
        """The file's own name for this column, such as a pandas column's."""
        return self.source.labels[self.column] if self.source.labels else None

    @property
    def aliases(self) -> list[str]:
        """Every name that selects this channel: its own, its label, its dataset's and those of the groups above."""
        return [self.name, *filter(None, [self.label]), *with_groups(self.source.name)]

    @property
    def dataset(self) -> str:
        """The absolute HDF5 path of the samples."""
        return self.source.dataset

    @property
    def field(self) -> str | None:
        """The field of a table, or the half of complex numbers, that holds the samples."""
        return "/".join(self.source.location.field) or None

    @property
    def samples(self) -> int:
        return self.source.layout.samples

    @property
    def units(self) -> str | None:
        return self.source.units

    @property
    def rate(self) -> float | None:
        """The stated sample rate in Hz."""
        return self.source.rate.hertz if self.source.rate else None

    @property
    def time(self) -> str | None:
        """The absolute HDF5 path of the timestamps."""
        return self.source.timestamps.dataset if self.source.timestamps else None

    @property
    def time_units(self) -> str | None:
        """The unit of `read_time`."""
        if self.source.timestamps:
            return self.source.timestamps.units
        return "s" if self.source.rate else None

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[np.float64]:
        """The samples [start:stop], in `units`, with NaN for those that are missing."""
        with open_source(self.source) as reader:
            row = reader.samples(range(self.column, self.column + 1), *self._bounds(start, stop))[0]
        return np.asarray(row, np.float64)

    def read_time(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """The times of the samples [start:stop], in `time_units`; their numbers if there is no time base."""
        with open_source(self.source) as reader:
            return reader.times(*self._bounds(start, stop))

    def _bounds(self, start: int, stop: int | None) -> tuple[int, int]:
        start, stop, _ = slice(start, stop).indices(self.samples)
        return start, max(start, stop)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in ("samples", "rate", "time", "units"))
        return f"Channel({self.name!r}, {shown})"
