"""Lanes above a shared time axis: what the viewer's plots and the monitor's have in common."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import pyqtgraph as pg
from PyQt5.QtCore import QRectF
from PyQt5.QtWidgets import QFrame, QGraphicsSimpleTextItem

from measdenoise_gui.model.display.pictures import Picture
from measdenoise_gui.model.display.scales import Scale, time_scale
from measdenoise_gui.model.display.timeline import Timeline
from measdenoise_gui.model.viewport import Range
from measdenoise_gui.plots.axes import ScaleAxis, colour_axis
from measdenoise_gui.plots.lane import Lane
from measdenoise_gui.plots.legend import Legend
from measdenoise_gui.themes import LIGHT, Theme

MARGIN = 6
TIME_TICK_LETTERS = 11  # the room for each label of the time axis, in digits
DRAWING_SECONDS = 0.03  # at one go; lanes that do not fit in it are drawn next time, so that input never waits long
NOTCH = 120  # one notch of the mouse wheel, in the eighths of a degree that Qt counts
ZOOM_PER_NOTCH = 0.8


class LaneView(pg.GraphicsView):  # type: ignore[misc]
    """A stack of lanes with a legend and a time axis. `area` is what the lanes cover, without their axes."""

    def __init__(self) -> None:
        self.lanes: list[Any] = []  # pyqtgraph resizes the view while making it
        super().__init__()
        self.theme = LIGHT
        self.area = QRectF(0, 0, 1, 1)
        self.time_axis = ScaleAxis("bottom")
        self.time_title = QGraphicsSimpleTextItem()
        self.legend = Legend()
        self._ticks: list[float] = []
        self._spare: list[Lane] = []
        self._due: list[Lane] = []  # the lanes that have yet to be drawn, the longest waiting first
        for item in (self.time_axis, self.time_title, self.legend):
            self.addItem(item)
        self.setFrameShape(QFrame.NoFrame)
        self.setMinimumSize(360, 220)
        self.setAccessibleName("Plots")

    @property
    def columns(self) -> int:
        return int(self.area.width())

    def set_theme(self, theme: Theme) -> None:
        self.theme = self.legend.theme = theme
        self.setBackground(theme.colour("paper"))
        colour_axis(self.time_axis, theme)
        self.time_title.setBrush(theme.colour("faint"))

    def provide_lanes(self, subjects: Sequence[object], new_lane: Callable[[], Lane]) -> None:
        """Give each subject a lane. One that has a lane keeps it, and its range of values. Idle lanes are reused."""
        present = {lane.subject: lane for lane in self.lanes}
        self._spare += [lane for subject, lane in present.items() if subject not in subjects]
        while len(self._spare) < sum(subject not in present for subject in subjects):
            self._spare.append(new_lane())
            self.addItem(self._spare[-1])
            self.addItem(self._spare[-1].axis)
        self.lanes = [present.get(subject) or self._spare.pop() for subject in subjects]
        for lane, subject in (*zip(self.lanes, subjects, strict=True), *((lane, None) for lane in self._spare)):
            lane.assign(subject)
        self._due = []

    def lay_out(self, weights: Sequence[float], foot: int = 0) -> None:
        """Share the height among the lanes, and leave `foot` pixels free below the time axis."""
        metrics = self.fontMetrics()
        line = metrics.height()
        left = metrics.horizontalAdvance("−0.0000") + 10
        head = line + MARGIN
        bottom = self.height() - foot - 2 * line - 8
        width = max(self.width() - left - 2 * MARGIN, 1)
        self.area = QRectF(left, head, width, bottom - head)
        edges = [head, *(head + round((bottom - head) * above / sum(weights)) for above in accumulate(weights))]
        for lane, (top, end) in zip(self.lanes, pairwise(edges), strict=True):
            lane.theme = self.theme
            lane.place(left, top, width, end - top)
        self.legend.setGeometry(left, 1, width, head - 2)
        self.time_axis.setHeight(line + 6)
        self.time_axis.setGeometry(left, bottom, width, line + 6)
        for item in (self.legend, self.time_axis, self.time_title):
            item.setVisible(bool(self.lanes))

    def show_range(self, timeline: Timeline, shown: Range) -> None:
        """Label the time axis. Every lane is then due to be drawn."""
        low, high = shown
        wide = self.fontMetrics().horizontalAdvance
        scale = time_scale(timeline, low, high, max(self.columns / wide("0" * TIME_TICK_LETTERS), 2))
        self._ticks = [(position - low) / (high - low) * self.columns for position, _ in scale.ticks]
        placed = zip(scale.ticks, self._ticks, strict=True)
        fitting = tuple(tick for tick, x in placed if x + wide(tick[1]) / 2 < self.columns + MARGIN)
        self.time_axis.display(shown, Scale(fitting, scale.title))
        self.time_title.setText(scale.title)
        axis = self.time_axis.geometry()
        self.time_title.setPos(axis.center().x() - self.time_title.boundingRect().width() / 2, axis.bottom() - 1)
        self._due += [lane for lane in self.lanes if lane not in self._due]

    @property
    def is_behind(self) -> bool:
        return bool(self._due)

    def draw_due(self, picture_of: Callable[[Any], Picture]) -> None:
        """Draw the lanes that are due, until `DRAWING_SECONDS` are over. `picture_of` is given a lane's subject."""
        deadline = time.perf_counter() + DRAWING_SECONDS
        while self._due:
            lane = self._due.pop(0)
            lane.display(picture_of(lane.subject), self._ticks)
            lane.keep_image(self.viewport())
            if time.perf_counter() > deadline:
                break
