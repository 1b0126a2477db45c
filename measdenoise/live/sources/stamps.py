"""Finding lost samples from timestamps, where a source has a rate and no sequence numbers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from measdenoise.arraytypes import Doubles
from measdenoise.live.source import LONGEST_GAP, Block

EXACT = 0.02  # of a sample's interval
PROOF_SAMPLES, PROOF_SECONDS = 16, 1.0
JITTER_SECONDS = 0.5  # a program that stamps samples as it sends them can be this late, and lose none


class StampedLosses:
    """Once timestamps have proved exact, one missing sample counts; until then, only a long silence does."""

    def __init__(self, rate: float) -> None:
        self._rate, self._last, self._exact = rate, np.nan, 0

    def split(self, block: Block, t: Doubles) -> Iterator[Block]:
        """The block, cut wherever samples are missing."""
        late = np.nan_to_num(np.diff(t, prepend=self._last) * self._rate - 1, posinf=0, neginf=0)
        self._last, cuts, since = t[-1], {0: block.lost}, 0
        for at in np.flatnonzero(np.abs(late) > EXACT).tolist():
            proven = self._exact + at - since >= max(PROOF_SAMPLES, PROOF_SECONDS * self._rate)
            whole = proven and late[at] > 0 and abs(late[at] - round(late[at])) < EXACT
            if whole or late[at] > max(JITTER_SECONDS * self._rate, 0.5):
                cuts[at] = min(round(late[at]), LONGEST_GAP)
            if not whole:
                self._exact, since = 0, at
        self._exact += len(t) - since
        for start, stop in pairwise([*cuts, len(t)]):
            yield Block(block.group, block.values[:, start:stop], t[start:stop], cuts[start])
