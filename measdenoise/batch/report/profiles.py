"""Channels of any length, reduced block by block to what a small plot shows."""

from __future__ import annotations

import numpy as np

from measdenoise.data.arraytypes import Doubles, Indices
from measdenoise.measure import within_half_a_turn
from measdenoise.measure.spectra import Welch, segment_length

BINS = 300
LONGEST_FRAME = 512
MOST_FRAMES_PER_BLOCK = 256  # a long block is sampled, since a small plot gains nothing from more
RESIDUAL = 2  # its place along the first axis


class Profiles:
    """The envelopes and spectra of some channels.

    The first axis of each array runs over raw, denoised and residual, and the second over the channels.

    Attributes:
        low, high: The extremes in each bin along time. They are NaN where a bin has no sample.
    """

    def __init__(self, channels: int, samples: int) -> None:
        self._samples = samples
        self.low, self.high = np.full((2, 3, channels, min(samples, BINS)), np.nan)
        self._frame = segment_length(samples, LONGEST_FRAME)
        self._welch = Welch((3, channels), np.hanning(self._frame + 2)[1:-1], detrend="constant")

    def add(self, start: int, raw: Doubles, denoised: Doubles, period: float | None = None) -> None:
        """Take in the block that begins at sample `start`. With a `period`, the residual is taken around the circle."""
        with np.errstate(all="ignore"):
            series = np.stack([raw, denoised, raw - denoised])
            if period:
                series[RESIDUAL] = within_half_a_turn(series[RESIDUAL], period)
            series[np.isinf(series)] = np.nan
            self._add_extremes(start, series)
            # All three spectra must come from the same frames, to be compared.
            np.copyto(series, np.nan, where=np.isnan(series[RESIDUAL]))
            self._welch.add(series, hop=max(self._frame // 2, series.shape[-1] // MOST_FRAMES_PER_BLOCK))

    @property
    def frequencies(self) -> Doubles:
        """The frequencies of `spectra`, in cycles per sample."""
        return self._welch.frequencies

    @property
    def spectra(self) -> Doubles:
        """Welch's estimate, scaled so that white noise of variance v has v everywhere."""
        return self._welch.power

    @property
    def frames(self) -> Indices:
        """For each channel, the number of frames without a hole that went into its spectra."""
        return np.asarray(self._welch.segments[RESIDUAL])

    def _add_extremes(self, start: int, series: Doubles) -> None:
        bins = self.low.shape[-1]
        first = start * bins // self._samples
        last = (start + series.shape[-1] - 1) * bins // self._samples
        first_samples = -(-np.arange(first, last + 1) * self._samples // bins)
        edges = np.maximum(first_samples - start, 0)
        for extremes, pick in ((self.low, np.fmin), (self.high, np.fmax)):
            extremes[..., first : last + 1] = pick(extremes[..., first : last + 1], pick.reduceat(series, edges, -1))
