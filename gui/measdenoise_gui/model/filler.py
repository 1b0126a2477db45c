"""Filling the pyramids in the background, what is in view first."""

from __future__ import annotations

from measdenoise_gui.model.errands import Errands
from measdenoise_gui.model.layer import Layer
from measdenoise_gui.model.pyramid import Span

Need = tuple[Layer, Span]


class Filler:
    """Fills layers on a worker thread.

    A need is a span of a layer, and the needs come in tiers. Those of one tier take turns, and a later tier waits until
    the earlier ones are met.
    """

    def __init__(self, errands: Errands, topic: str) -> None:
        self._errands, self._topic = errands, topic
        self._tiers: list[list[Need]] = []

    def want(self, tiers: list[list[Need]]) -> None:
        if tiers != self._tiers:
            self._tiers = tiers
            self._errands.start(self._topic, self._drain)

    def progress(self, tier: int) -> float:
        """Return the share of a tier's work that is done."""
        needs = self._tiers[tier] if self._errands.busy(self._topic) and self._tiers else []
        return sum(layer.progress(span) for layer, span in needs) / len(needs) if needs else 1.0

    def _drain(self) -> None:
        turn = 0
        while True:
            # The tiers are read afresh for each stretch, so that a change of view takes effect at once.
            queue = [(at, need) for tier in self._tiers for at, need in _from(turn, tier)]
            served = next((at for at, (layer, span) in queue if layer.fill(span)), None)
            if served is None:
                return
            turn = served + 1


def _from(turn: int, tier: list[Need]) -> list[tuple[int, Need]]:
    """Number the needs of a tier, and rotate them so that the one whose turn it is comes first."""
    numbered = list(enumerate(tier))
    return numbered[turn:] + numbered[:turn]
