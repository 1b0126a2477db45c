"""Power spectral densities of samples that may have holes and gaps."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from measdenoise_gui.model.pyramid import Doubles, Mask

SHORTEST_SEGMENT = 8
LONGEST_SEGMENT = 4096


def welch(rows: Sequence[Doubles], gaps: Mask) -> tuple[Doubles, list[Doubles]] | None:
    """Frequencies in cycles per sample, and each row's power, scaled so that white noise of variance v has v.

    Hann segments overlap by half. Those with a hole in any row, or a gap, are left out: filling them would add power.
    """
    missing = np.concatenate([[0], np.cumsum(np.isnan(rows).any(0))])
    breaks = np.cumsum(gaps)
    length = int(np.clip(2 ** (max(len(gaps) // 4, 1).bit_length() - 1), SHORTEST_SEGMENT, LONGEST_SEGMENT))
    while length >= SHORTEST_SEGMENT:
        starts = np.arange(0, len(gaps) - length + 1, length // 2)
        whole = starts[(missing[starts + length] == missing[starts]) & (breaks[starts + length - 1] == breaks[starts])]
        if len(whole) and (2 * len(whole) >= len(starts) or length == SHORTEST_SEGMENT):
            return np.arange(1.0, length // 2 + 1) / length, [
                _power(sliding_window_view(row, length)[whole]) for row in rows
            ]
        length //= 2
    return None


def _power(segments: Doubles) -> Doubles:
    length = segments.shape[1]
    ramp = np.arange(length) - (length - 1) / 2
    level = segments - segments.mean(1, keepdims=True)
    level -= np.outer(level @ ramp / (ramp @ ramp), ramp)
    taper = np.hanning(length + 1)[:-1]
    return np.asarray(np.mean(np.abs(np.fft.rfft(level * taper)[:, 1:]) ** 2, 0) / (taper @ taper))
