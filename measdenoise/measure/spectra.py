"""Welch's estimate of the power spectrum, for samples that may have holes and gaps.

A hole is a sample that is not finite, and a gap is a jump in time between two samples. Segments that hold either are
left out, since filling them would add power.
"""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from measdenoise.data.arraytypes import Doubles, Mask

SHORTEST_SEGMENT = 8
LONGEST_SEGMENT = 4096
SEGMENTS_END_TO_END = 4  # a record is at least this many segments long, so that there is something to average


class Welch:
    """The mean of |FFT(taper · segment)|² / Σ taper² over the segments of each channel, gathered block by block.

    White noise of variance v has the power v at every frequency. The one-sided density is 2 · power / rate.

    Args:
        channels: The shape of a block without its last axis, which is time.
        taper: The window. Its length is the length of a segment.
        detrend: What is taken out of each segment: its mean ("constant"), or a straight line ("linear").

    Attributes:
        segments: How many segments of each channel have been averaged so far.
    """

    def __init__(
        self, channels: tuple[int, ...], taper: Doubles, detrend: Literal["constant", "linear"] = "linear"
    ) -> None:
        self.segments = np.zeros(channels, np.intp)
        self._taper = taper
        self._detrend = detrend
        self._total = np.zeros((*channels, len(taper) // 2))

    @property
    def frequencies(self) -> Doubles:
        """The frequencies of `power` in cycles per sample. They leave out 0, which detrending empties."""
        length = len(self._taper)
        return np.arange(1, length // 2 + 1) / length

    @property
    def power(self) -> Doubles:
        """The spectra (channels × frequencies). A channel that has had no usable segment is NaN."""
        return np.asarray(self._total / np.where(self.segments, self.segments, np.nan)[..., None])

    def add(self, block: Doubles, gaps: Mask | None = None, hop: int | None = None) -> None:
        """Average in the segments of one block (channels × samples). No segment spans two blocks.

        Args:
            gaps: For each sample, whether a gap comes before it.
            hop: The number of samples from one segment's start to the next. By default, segments overlap by half.
        """
        length = len(self._taper)
        if block.shape[-1] < length:
            return
        hop = hop or length // 2
        segments = sliding_window_view(block, length, axis=-1)[..., ::hop, :]
        usable = _usable(segments, gaps, hop)
        self.segments += usable.sum(-1)
        for channel in np.ndindex(self.segments.shape):  # one at a time, which bounds the memory
            self._total[channel] += self._summed_power(segments[channel][usable[channel]])

    def _summed_power(self, segments: Doubles) -> Doubles:
        segments = segments - segments.mean(1, keepdims=True)
        if self._detrend == "linear":
            ramp = np.arange(len(self._taper)) - (len(self._taper) - 1) / 2
            segments -= np.outer(segments @ ramp / (ramp @ ramp), ramp)
        lines = np.fft.rfft(segments * self._taper)[:, 1:]
        return np.asarray((np.abs(lines) ** 2).sum(0) / (self._taper @ self._taper))


def welch(samples: Doubles, gaps: Mask | None = None) -> Welch | None:
    """Return the spectra of a whole record (channels × samples), or None if it has no usable segment.

    The Hann segments are as long as they can be while at least half of them stay usable. A hole in one channel counts
    in all, so that their spectra describe the same stretches of time and can be compared.
    """
    present = np.isfinite(samples).all(axis=tuple(range(samples.ndim - 1)))
    if present.size < SHORTEST_SEGMENT:
        return None
    holes = np.where(present, 0.0, np.nan)
    length = segment_length(present.size)
    while length > SHORTEST_SEGMENT:
        hop = length // 2
        if _usable(sliding_window_view(holes, length)[::hop], gaps, hop).mean() >= 0.5:
            break
        length //= 2
    spectra = Welch(samples.shape[:-1], np.hanning(length + 1)[:-1])
    spectra.add(samples + holes, gaps)
    return spectra if spectra.segments.any() else None


def segment_length(samples: int, longest: int = LONGEST_SEGMENT) -> int:
    """Return the power of two that suits a record of this many samples as the length of a segment."""
    fitting = 1 << (max(samples // SEGMENTS_END_TO_END, 1).bit_length() - 1)
    return min(max(fitting, SHORTEST_SEGMENT), longest)


def _usable(segments: Doubles, gaps: Mask | None, hop: int) -> Mask:
    """Tell for each segment whether it is free of holes and gaps. A gap just before a segment does it no harm."""
    usable = np.isfinite(segments).all(-1)
    if gaps is not None:
        usable &= ~sliding_window_view(gaps, segments.shape[-1])[::hop, 1:].any(-1)
    return np.asarray(usable)
