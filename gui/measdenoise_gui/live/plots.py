"""The scrolling plots."""

from __future__ import annotations

from collections.abc import Sequence

import pyqtgraph as pg
from PyQt5.QtCore import QLineF, Qt
from PyQt5.QtGui import QMouseEvent, QPainter, QPen, QWheelEvent
from PyQt5.QtWidgets import QFrame, QGraphicsSimpleTextItem

import measdenoise as md
from measdenoise_gui.model.live_view import Key, LiveView
from measdenoise_gui.model.scales import Scale, time_scale
from measdenoise_gui.plots.axes import ScaleAxis, colour_axis
from measdenoise_gui.plots.lane import Lane
from measdenoise_gui.plots.legend import Legend
from measdenoise_gui.plots.stack import MARGIN, TIME_TICK_LETTERS
from measdenoise_gui.themes import LIGHT, Theme

WHEEL_ZOOM = 0.8 ** (1 / 120)  # for each eighth of a degree
FEW_LANES = 6  # more are drawn in columns two pixels wide


class LiveLane(Lane):
    def __init__(self) -> None:
        super().__init__()
        self.key: Key | None = None
        self.limits: list[float] = []

    @property
    def title(self) -> str:
        name = self.key[0].channels[self.key[1]] if self.key else ""
        return f"{name} ({self._scale.title})" if self._scale.title else name

    def draw(self, painter: QPainter) -> None:
        super().draw(painter)
        painter.setRenderHint(QPainter.Antialiasing, False)
        if self.emphasised:
            painter.fillRect(self.rect(), self.theme.colour("flags", 28))
        painter.setPen(QPen(self.theme.colour("limit"), 0, Qt.DashLine))
        for level in self.limits:
            if self.shown[0] < level < self.shown[1]:
                painter.drawLine(QLineF(0, self._y_of(level), self.width(), self._y_of(level)))


class LivePlots(pg.GraphicsView):  # type: ignore[misc]
    """`alarmed` are the channels to tint."""

    def __init__(self, view: LiveView, limits: Sequence[md.Limit]) -> None:
        super().__init__()
        self.view, self._limits = view, limits
        self.lanes: list[LiveLane] = []
        self.alarmed: set[Key] = set()
        self.shown = (0.0, 1.0)
        self._axis, self._legend, self._title = ScaleAxis("bottom"), Legend(), QGraphicsSimpleTextItem()
        self._theme = LIGHT
        self._left = self._columns = 1
        self._grabbed_at: int | None = None
        self._arranged: object = None
        self._drawn: object = None
        for item in (self._axis, self._legend, self._title):
            self.addItem(item)
        self.setFrameShape(QFrame.NoFrame)
        self.setMinimumSize(360, 220)
        self.setAccessibleName("Plots")

    def set_theme(self, theme: Theme) -> None:
        self._theme = self._legend.theme = theme
        self.setBackground(theme.colour("paper"))
        colour_axis(self._axis, theme)
        self._title.setBrush(theme.colour("faint"))

    def refresh(self) -> None:
        view = self.view
        if (arranged := (view.plotted.copy(), self.size(), self._theme)) != self._arranged:
            self._arranged = arranged
            self._arrange()
        if (drawn := (arranged, view.history.changes, view.range(), self.alarmed)) == self._drawn or not view.plotted:
            return
        self._drawn = drawn
        columns = -(-self._columns // (1 + (len(view.plotted) > FEW_LANES)))
        self.shown, pictures = view.compose(columns)
        metrics, (low, high) = self.fontMetrics(), self.shown
        most_ticks = max(self._columns / metrics.horizontalAdvance("0" * TIME_TICK_LETTERS), 2)
        scale = time_scale(view.history.timeline, low, high, most_ticks)
        ticks = [(position - low) / (high - low) * self._columns for position, _ in scale.ticks]
        room = self._columns + MARGIN
        fitting = (
            tick
            for tick, x in zip(scale.ticks, ticks, strict=True)
            if x + metrics.horizontalAdvance(tick[1]) / 2 < room
        )
        self._axis.display(self.shown, Scale(tuple(fitting), scale.title))
        self._title.setText(scale.title)
        axis = self._axis.geometry()
        self._title.setPos(axis.center().x() - self._title.boundingRect().width() / 2, axis.bottom() - 1)
        for lane, picture in zip(self.lanes, pictures, strict=False):
            picture.pitch, lane.emphasised = self._columns / columns, lane.key in self.alarmed
            lane.display(picture, ticks)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.view.zoom(WHEEL_ZOOM ** event.angleDelta().y(), (event.pos().x() - self._left) / self._columns)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grabbed_at = event.x()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grabbed_at is not None:
            self.view.pan((self._grabbed_at - event.x()) / self._columns)
            self._grabbed_at = event.x()

    def mouseReleaseEvent(self, _event: QMouseEvent) -> None:
        self._grabbed_at = None

    def _arrange(self) -> None:
        plotted, metrics = self.view.plotted, self.fontMetrics()
        while len(self.lanes) < len(plotted):  # idle ones are kept for reuse
            self.lanes.append(LiveLane())
            self.addItem(self.lanes[-1])
            self.addItem(self.lanes[-1].axis)
        left, line = metrics.horizontalAdvance("−0.0000") + 10, metrics.height()
        self._left, self._columns = left, max(self.width() - left - 2 * MARGIN, 1)
        head, bottom = line + MARGIN, self.height() - 2 * line - 8
        for number, lane in enumerate(self.lanes):
            key = plotted[number] if number < len(plotted) else None
            if key != lane.key:
                lane.key, lane.limits = key, self._levels(key) if key else []
                lane.fit_values()
            top, end = (head + round((bottom - head) * n / max(len(plotted), 1)) for n in (number, number + 1))
            lane.theme = self._theme
            lane.stand(left, top, self._columns, end - top)
            lane.setVisible(key is not None)
            lane.axis.setVisible(key is not None)
        self._legend.setGeometry(left, 1, self._columns, head - 2)
        has_limits = any(lane.limits for lane in self.lanes)
        self._legend.display({"raw", "denoised", "provisional", *["limit"] * has_limits}, "")
        self._axis.setHeight(line + 6)
        self._axis.setGeometry(left, bottom, self._columns, line + 6)
        for item in (self._axis, self._legend, self._title):
            item.setVisible(bool(plotted))

    def _levels(self, key: Key) -> list[float]:
        own = (limit for limit in self._limits if key[1] in limit.rows_of(key[0]))
        return [level for limit in own for level in (limit.low, limit.high) if level is not None]
