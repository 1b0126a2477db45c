"""Finding lost samples from timestamps, where a source has a rate and no sequence numbers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from measdenoise.data.arraytypes import Doubles
from measdenoise.live.source import LONGEST_GAP, Block

EXACT, EXACT_FOR_WAVEFORMS = 0.02, 0.25  # of the interval between timestamps
PROOF_SAMPLES, PROOF_SECONDS = 16, 1.0
JITTER_SECONDS = 0.5  # a program that stamps samples as it sends them can be this late, and lose none


class StampedLosses:
    """Once timestamps have proved exact, one missing sample counts; until then, only a long silence does."""

    def __init__(self, rate: float) -> None:
        self._rate, self._last, self._exact = rate, np.nan, 0

    def split(self, block: Block, stamps: Doubles) -> Iterator[Block]:
        """The block, cut wherever samples are missing. With fewer `stamps` than samples, each is a whole waveform's."""
        assert block.t is not None
        size = len(block.t) // len(stamps)
        rate, exact = self._rate / size, EXACT if size == 1 else EXACT_FOR_WAVEFORMS
        late = np.nan_to_num(np.diff(stamps, prepend=self._last) * rate - 1, posinf=0, neginf=0)
        self._last, cuts, since = stamps[-1], {0: block.lost}, 0
        for at in np.flatnonzero(np.abs(late) > exact).tolist():
            proven = self._exact + at - since >= max(PROOF_SAMPLES, PROOF_SECONDS * rate)
            whole = proven and late[at] > 0 and abs(late[at] - round(late[at])) < exact
            if whole or late[at] > max(JITTER_SECONDS * rate, 0.5):
                cuts[at * size] = min(round(late[at]) * size, LONGEST_GAP)
            if not whole:
                self._exact, since = 0, at
        self._exact += len(stamps) - since
        for start, stop in pairwise([*cuts, len(block.t)]):
            yield Block(block.group, block.values[:, start:stop], block.t[start:stop], cuts[start])
