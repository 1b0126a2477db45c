"""The "gcv" method's place in the pipeline."""

from __future__ import annotations

from dataclasses import dataclass

from measdenoise.data.settings import Settings
from measdenoise.engine.blocks.blend import Smoothed
from measdenoise.engine.blocks.layout import Span
from measdenoise.engine.blocks.stages import Reads, Stage, Work
from measdenoise.engine.fit.gcv.method import reach, smooth_gcv
from measdenoise.engine.noise.preparation import Preparation


@dataclass(eq=False)
class GcvFit(Stage[Smoothed]):
    prepared: Preparation
    settings: Settings

    def reads(self, span: Span) -> Reads:
        return self.prepared.with_noise(span.widened(reach(self.settings)))

    def run(self, span: Span, work: Work) -> Smoothed:
        ready = work[self.prepared]
        noise = ready.noise.scaled(self.settings.smoothing)
        return smooth_gcv(ready.y, ready.layout.wanting(span), noise, self.settings)
