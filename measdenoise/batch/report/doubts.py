"""Reasons to look at a channel before trusting it. Their weights only order the report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from measdenoise.arraytypes import Doubles

FEW_SAMPLES = 64
TOO_MUCH, TOO_LITTLE = 1.3, 0.4  # the residual over the noise level
LINE_HEIGHT, LINE_REACH, FEWEST_FRAMES = 8, 8, 8  # noise alone stays far below this in a mean of so many frames
FLAG_SHARES = {"missing": 0.1, "clipped": 0.01, "spike": 0.01}


def doubts(
    summary: Mapping[str, Any], removed: float, residual_spectrum: Doubles, frames: float, hum: bool
) -> Iterator[tuple[float, str]]:
    """Each doubt about one channel, with its weight. `summary` is its entry in the JSON summary."""
    samples, noise = summary["samples"], summary["noise"]
    if summary["only_zeros"]:
        yield 2, "Every value is 0, so it was probably never acquired."
    if noise and removed > TOO_MUCH * noise and not hum:
        yield (
            4 + min(removed / noise, 20) / 4,
            f"The residual is {removed / noise:.1f} times the noise: signal may be lost.",
        )
    elif noise and removed < TOO_LITTLE * noise:
        yield 1, f"The residual is only {removed / noise:.0%} of the noise: most of the noise is still there."
    if frames >= FEWEST_FRAMES and not hum and _has_line(residual_spectrum):
        yield 4, "The residual's spectrum has a line: a tone was removed with the noise."
    for flag, limit in FLAG_SHARES.items():
        share = summary["flagged"].get(flag, 0) / samples
        if share > limit:
            yield 1 + 2 * share, f"{share:.0%} of the samples are flagged as {flag}."
    if samples < FEW_SAMPLES:
        yield 0.5, f"With only {samples} samples, noise is hard to tell from signal."


def _has_line(spectrum: Doubles) -> bool:
    """A line stands above both of its sides, which the edge of a band of noise does not."""
    if spectrum.size <= 2 * LINE_REACH:
        return False
    around = sliding_window_view(spectrum, 2 * LINE_REACH + 1)
    sides = np.maximum(np.median(around[:, :LINE_REACH], axis=1), np.median(around[:, -LINE_REACH:], axis=1))
    return bool(np.any(around[:, LINE_REACH] > LINE_HEIGHT * sides))
