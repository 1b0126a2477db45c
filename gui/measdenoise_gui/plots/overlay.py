"""What lies over the lanes: the crosshair, the cursors and the inspected network."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt5.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt5.QtGui import QFontMetricsF, QPainter, QPen
from PyQt5.QtWidgets import QWidget

from measdenoise_gui.model.analysis.evidence import Evidence
from measdenoise_gui.model.display.pictures import Kind
from measdenoise_gui.model.session import Session
from measdenoise_gui.model.track import Track
from measdenoise_gui.model.viewport import Range
from measdenoise_gui.plots.strokes import FLAG_STRIP, fill_bars
from measdenoise_gui.plots.track_lane import TrackLane
from measdenoise_gui.themes import LIGHT

CENTRE_HEIGHT = 7  # the height in pixels of the mark for a network's centre
CENTRE_SPACING = 2  # centres that have fewer pixels each than this are not marked


class Overlay(pg.GraphicsWidget):  # type: ignore[misc]
    """A transparent sheet over all lanes.

    Attributes:
        pointer: Where the crosshair is, in the overlay's own pixels.
        band: The range that is being dragged out to zoom to.
    """

    def __init__(self, session: Session, evidence: Evidence) -> None:
        super().__init__()
        self._session, self._evidence = session, evidence
        self.theme = LIGHT
        self.lanes: list[TrackLane] = []
        self.pointer: QPointF | None = None
        self.band: Range | None = None
        self.setZValue(10)

    def x_of(self, position: Any) -> Any:
        viewport = self._session.viewport
        return np.clip((position - viewport.range[0]) / viewport.width, -1, 2) * self.width()

    def position_at(self, x: float) -> float:
        return self._session.viewport.at(x / max(self.width(), 1))

    def paint(self, painter: QPainter, _option: object, screen: QWidget | None = None) -> None:
        painter.setClipRect(self.rect(), Qt.IntersectClip)
        painter.setFont(self.font())
        if screen:
            self._paint_network(painter)
        if self.band:
            painter.fillRect(self._strip(self.band), self.theme.colour("denoised", 40))
        if cursors := self._session.viewport.cursors:
            painter.fillRect(self._strip(cursors) & self.rect(), self.theme.colour("cursor", 22))
            for name, position in zip("AB", cursors, strict=True):
                if 0 <= self.x_of(position) <= self.width():
                    self._paint_cursor(painter, name, self.x_of(position))
        if screen and self.pointer:
            painter.setPen(QPen(self.theme.colour("faint"), 0, Qt.DotLine))
            painter.drawLine(QLineF(self.pointer.x(), 0, self.pointer.x(), self.height()))
            painter.drawLine(QLineF(0, self.pointer.y(), self.width(), self.pointer.y()))

    def _strip(self, positions: Range) -> QRectF:
        left, right = sorted(map(self.x_of, positions))
        return QRectF(left, 0, right - left, self.height())

    def _paint_cursor(self, painter: QPainter, name: str, x: float) -> None:
        painter.setPen(QPen(self.theme.colour("cursor"), 1))
        painter.drawLine(QLineF(x, 0, x, self.height()))
        size = QFontMetricsF(self.font()).height()
        tab = QRectF(x - size / 2, self.height() - size, size, size)
        painter.fillRect(tab, self.theme.colour("cursor"))
        painter.setPen(self.theme.colour("paper"))
        painter.drawText(tab, Qt.AlignCenter, name)

    def _paint_network(self, painter: QPainter) -> None:
        network = self._evidence.network.answer
        if network and (lane := self._lane_of(network.track)):
            offset = self._session.offset(network.track)
            bottom = lane.geometry().bottom() - self.y() - FLAG_STRIP
            window = self._strip((network.window[0] + offset, network.window[1] + offset))
            colour = self.theme.colour("model")
            painter.fillRect(QRectF(window.left(), bottom - 2, max(window.width(), 2), 2), colour)
            x = np.floor(self.x_of(network.centres + offset))
            visible = np.count_nonzero((x >= 0) & (x < self.width()))
            if visible * CENTRE_SPACING > min(window.width(), self.width()):  # too close to tell apart
                x = np.array([window.left(), window.right() - 1])
            fill_bars(painter, x, np.full(len(x), bottom - CENTRE_HEIGHT), 1, CENTRE_HEIGHT, colour)

    def _lane_of(self, track: Track) -> TrackLane | None:
        return next((lane for lane in self.lanes if lane.subject == (track, Kind.SIGNAL)), None)
