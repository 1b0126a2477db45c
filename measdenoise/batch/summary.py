"""What a run found, in a few numbers for each channel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from measdenoise.hdf5.channel import Channel
from measdenoise.hdf5.discovery import Skipped
from measdenoise.result import Flag, Result


@dataclass(frozen=True)
class ChannelSummary:
    """One denoised channel.

    Attributes:
        channel: The channel in the input.
        group: The path of the NXdata group that holds it in the output.
        noise: The mean noise level, in the channel's unit. NaN if it has no samples to tell from.
        bandwidth: The mean bandwidth kept, in `bandwidth_unit`.
        bandwidth_unit: As in `Diagnostics`.
        flagged: How many samples carry each flag.
        only_zeros: True if every value is 0, which usually means that nothing was acquired.
    """

    channel: Channel
    group: str
    noise: float
    bandwidth: float
    bandwidth_unit: str
    flagged: dict[Flag, int]
    only_zeros: bool


@dataclass(frozen=True)
class FileSummary:
    """What `denoise_file` wrote and where, and, if it chose the channels, what it left out."""

    output: Path
    channels: list[ChannelSummary]
    skipped: list[Skipped]


class Tally:
    """Running totals over the results of one stream."""

    def __init__(self, channels: Sequence[Channel], group: str) -> None:
        self._channels, self._group = channels, group
        self._sums = np.zeros((2, len(channels)))
        self._counts = np.zeros((2, len(channels)))
        self._flagged = {flag: np.zeros(len(channels), np.int64) for flag in Flag}
        self._only_zeros = np.ones(len(channels), bool)
        self._bandwidth_unit = ""

    def add(self, result: Result) -> None:
        figures = np.stack([result.diagnostics.noise, result.diagnostics.bandwidth])
        known = np.isfinite(figures)
        self._sums += figures.sum(axis=-1, where=known)
        self._counts += known.sum(axis=-1)
        self._bandwidth_unit = result.diagnostics.bandwidth_unit
        if self._only_zeros.any():
            self._only_zeros &= ~result.values.any(axis=-1)
        if result.flags.any():
            for flag, counts in self._flagged.items():
                counts += np.count_nonzero(result.flags & np.uint8(flag), axis=-1)

    def summaries(self) -> list[ChannelSummary]:
        noise, bandwidth = (self._sums / np.where(self._counts, self._counts, np.nan)).tolist()
        return [
            ChannelSummary(
                channel,
                self._group,
                noise[row],
                bandwidth[row],
                self._bandwidth_unit,
                {flag: int(counts[row]) for flag, counts in self._flagged.items()},
                bool(self._only_zeros[row]),
            )
            for row, channel in enumerate(self._channels)
        ]
