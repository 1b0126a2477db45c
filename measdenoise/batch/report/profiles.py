"""Channels of any length, reduced block by block to what a small plot shows."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from measdenoise.data.arraytypes import Doubles

BINS = 300
SHORTEST_FRAME, LONGEST_FRAME = 8, 512
MOST_FRAMES_PER_BLOCK = 256


class Profiles:
    """Raw, denoised and residual, in that order along the first axis, and then the channels.

    Attributes:
        low, high: The extremes in each bin along time; NaN where it has no sample.
        frames: For each channel, how many frames without a hole went into its spectra.
    """

    def __init__(self, channels: int, samples: int) -> None:
        self._samples, bins = samples, min(samples, BINS)
        self.low, self.high = np.full((2, 3, channels, bins), np.nan)
        self._frame = int(np.clip(2 ** int(np.log2(max(samples // 4, 1))), SHORTEST_FRAME, LONGEST_FRAME))
        self._power = np.zeros((3, channels, self._frame // 2))
        self.frames = np.zeros(channels)

    def add(self, start: int, raw: Doubles, denoised: Doubles, period: float | None = None) -> None:
        """With a `period`, the residual is taken around the circle."""
        with np.errstate(all="ignore"):
            series = np.stack([raw, denoised, raw - denoised])
            if period:
                series[2] -= period * np.rint(series[2] / period)
            series[np.isinf(series)] = np.nan
            self._add_extremes(start, series)
            if series.shape[-1] >= self._frame:
                self._add_power(series)

    @property
    def frequencies(self) -> Doubles:
        """In cycles per sample."""
        return np.arange(1, self._frame // 2 + 1) / self._frame

    @property
    def spectra(self) -> Doubles:
        """Welch's estimate, scaled so that white noise of variance v has v everywhere."""
        return np.asarray(self._power / np.where(self.frames, self.frames, np.nan)[:, None])

    def _add_extremes(self, start: int, series: Doubles) -> None:
        bins = self.low.shape[-1]
        first, last = (sample * bins // self._samples for sample in (start, start + series.shape[-1] - 1))
        edges = np.maximum(-(-np.arange(first, last + 1) * self._samples // bins) - start, 0)
        for extremes, pick in ((self.low, np.fmin), (self.high, np.fmax)):
            extremes[..., first : last + 1] = pick(extremes[..., first : last + 1], pick.reduceat(series, edges, -1))

    def _add_power(self, series: Doubles) -> None:
        hop = max(self._frame // 2, series.shape[-1] // MOST_FRAMES_PER_BLOCK)
        taper = np.hanning(self._frame + 2)[1:-1]
        for row in range(series.shape[1]):
            frames = sliding_window_view(series[:, row], self._frame, axis=-1)[:, ::hop]
            frames = frames[:, np.isfinite(frames[2]).all(axis=-1)]
            lines = np.fft.rfft((frames - frames.mean(axis=-1, keepdims=True)) * taper)[..., 1:]
            self._power[:, row] += (np.abs(lines) ** 2).sum(axis=1) / (taper @ taper)
            self.frames[row] += frames.shape[1]
