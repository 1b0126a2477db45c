"""Finding lost samples from timestamps, where a source has a rate and no sequence numbers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from measdenoise.data.arraytypes import Doubles
from measdenoise.live.source import LONGEST_GAP, Block

# A timestamp is exact if it is off by at most this share of the interval between timestamps.
EXACT = 0.02
EXACT_FOR_WAVEFORMS = 0.25
# Timestamps have proved exact once they have been so for both this many samples and this many seconds.
PROOF_SAMPLES = 16
PROOF_SECONDS = 1.0
JITTER_SECONDS = 0.5  # A program that stamps samples as it sends them can be this late, and lose none.


class StampedLosses:
    """Once timestamps have proved exact, one missing sample counts; until then, only a long silence does."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._last_stamp = np.nan
        self._exact_count = 0  # This many of the latest timestamps were exact.

    def split(self, block: Block, stamps: Doubles) -> Iterator[Block]:
        """Cut a block wherever samples are missing. With fewer `stamps` than samples, each stamps a whole waveform."""
        assert block.t is not None
        size = len(block.t) // len(stamps)
        rate = self._rate / size
        tolerance = EXACT if size == 1 else EXACT_FOR_WAVEFORMS
        late = np.nan_to_num(np.diff(stamps, prepend=self._last_stamp) * rate - 1, posinf=0, neginf=0)  # in intervals
        self._last_stamp = stamps[-1]
        lost_before = {0: block.lost}
        exact_since = 0
        for at in np.flatnonzero(np.abs(late) > tolerance).tolist():
            proven = self._exact_count + at - exact_since >= max(PROOF_SAMPLES, PROOF_SECONDS * rate)
            is_exact_loss = proven and late[at] > 0 and abs(late[at] - round(late[at])) < tolerance
            if is_exact_loss or late[at] > max(JITTER_SECONDS * rate, 0.5):
                lost_before[at * size] = min(round(late[at]) * size, LONGEST_GAP)
            if not is_exact_loss:
                self._exact_count = 0
                exact_since = at
        self._exact_count += len(stamps) - exact_since
        for start, stop in pairwise([*lost_before, len(block.t)]):
            yield Block(block.group, block.values[:, start:stop], block.t[start:stop], lost_before[start])
