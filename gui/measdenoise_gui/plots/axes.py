"""An axis that shows a ready-made scale."""

from __future__ import annotations

import pyqtgraph as pg

from measdenoise_gui.model.display.scales import Scale
from measdenoise_gui.model.viewport import Range
from measdenoise_gui.themes import Theme

TIME_LABEL_OVERHANG = 30  # the pixels by which a label may reach beyond the ends of the time axis


class ScaleAxis(pg.AxisItem):  # type: ignore[misc]
    def __init__(self, orientation: str) -> None:
        super().__init__(orientation, maxTickLength=3)
        self.setStyle(hideOverlappingLabels=True if orientation == "left" else TIME_LABEL_OVERHANG, tickAlpha=255)
        self.setTicks([[]])  # else pyqtgraph works out its own until the first scale comes
        self._shown: object = None

    def display(self, shown: Range, scale: Scale) -> None:
        if (shown, scale.ticks) != self._shown:
            self._shown = shown, scale.ticks
            self.setTicks([list(scale.ticks)])
            self.setRange(*shown)


def colour_axis(axis: pg.AxisItem, theme: Theme) -> None:
    axis.setPen(theme.colour("raw"))
    axis.setTextPen(theme.colour("faint"))
