"""One plot of the stack."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt5.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt5.QtGui import QFont, QFontMetricsF, QImage, QPainter, QPen, QPicture
from PyQt5.QtWidgets import QWidget

from measdenoise_gui.model.display.pictures import Picture
from measdenoise_gui.model.display.scales import Scale, steady_range, value_scale
from measdenoise_gui.model.viewport import Range
from measdenoise_gui.plots.axes import ScaleAxis, colour_axis
from measdenoise_gui.plots.strokes import paint_traces
from measdenoise_gui.themes import LIGHT

TICK_SPACING = 36  # pixels
TITLE_HEIGHT = 18  # pixels
# The most room that is left above the data for the title, as a share of their range.
MOST_HEADROOM, MOST_HEADROOM_FROM_ZERO = 0.12, 0.3
# Zooming in on values stops before rounding shows, and zooming either way before the scaling to pixels overflows.
NARROWEST_SHARE, NARROWEST, WIDEST = 1e-13, 1e-280, 1e280
METRES_PER_INCH = 0.0254


class Lane(pg.GraphicsWidget):  # type: ignore[misc]
    """A plot of one picture, with its axis of values.

    Attributes:
        subject: What the lane plots, or None while it is idle.
        shown: The range of values in view.
        held: Whether the user has set that range. Otherwise it follows the data.
    """

    def __init__(self) -> None:
        super().__init__()
        self.axis = ScaleAxis("left")
        self.subject: Any = None
        self.theme = LIGHT
        self.picture = Picture(None)
        self.shown: Range = (-1.0, 1.0)
        self.held = self.emphasised = False
        self._fitted: Range | None = None
        self._scale = Scale((), "")
        self._scaled: object = None  # what `_scale` was made for
        self._levels: list[float] = []  # the heights of the grid's lines, in pixels
        self._time_ticks: list[float] = []
        self._image = QImage()
        self._image_is_current = False

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def starts_at_zero(self) -> bool:
        return False

    @property
    def title(self) -> str:
        return f"{self.name} ({self._scale.title})" if self._scale.title else self.name

    def assign(self, subject: object) -> None:
        if subject != self.subject:
            self.subject = subject
            self.picture = Picture(None)
            self._image_is_current = False
            self._scaled = None
            self.axis.display(self.shown, Scale((), ""))
            self.fit_values()
        self.setVisible(subject is not None)
        self.axis.setVisible(subject is not None)

    def place(self, left: int, top: int, width: int, height: int) -> None:
        """Take this place, with the axis to its left."""
        self.setGeometry(left, top, width, height)
        self.axis.setWidth(left)
        self.axis.setGeometry(0, top, left, height)
        colour_axis(self.axis, self.theme)

    def fit_values(self) -> None:
        self.held, self._fitted = False, None

    def zoom_values(self, factor: float, y: float) -> None:
        anchor, (low, high) = self.value_at(y), self.shown
        if NARROWEST_SHARE * abs(anchor) + NARROWEST < (high - low) * factor < WIDEST:
            self.shown = anchor + (low - anchor) * factor, anchor + (high - anchor) * factor
            self.held = True

    def pan_values(self, pixels: float) -> None:
        shift = self.value_at(0) - self.value_at(pixels)
        self.shown = self.shown[0] + shift, self.shown[1] + shift

    def value_at(self, y: float) -> float:
        return float(self.shown[1] - y / max(self.height(), 1) * (self.shown[1] - self.shown[0]))

    def display(self, picture: Picture, time_ticks: list[float]) -> None:
        self.picture, self._time_ticks = picture, time_ticks
        if not self.held:
            least, greatest = picture.limits
            if self.starts_at_zero:
                least = 0.0
            low, high = steady_range(least, greatest, self._fitted)
            self._fitted = (low, high) if np.isfinite(greatest) else self._fitted
            most = MOST_HEADROOM_FROM_ZERO if self.starts_at_zero else MOST_HEADROOM
            headroom = min(TITLE_HEIGHT / max(self.height(), 1), most)
            self.shown = low, high + headroom * (high - low)
        if (scaled := (self.shown, picture.unit, self.height())) != self._scaled:
            self._scaled, self._scale = scaled, self._legible_scale(picture.unit)
            self._levels = [self._y_of(value) for value, _ in self._scale.ticks]
            self.axis.display(self.shown, self._scale)
        self._image_is_current = False
        self.update()

    def paint(self, painter: QPainter, _option: object, screen: QWidget | None = None) -> None:
        """Copy the kept image to the screen, so that moving the crosshair is cheap.

        Qt's own cache would blur at high DPI. An export has no `screen`, and gets the lane from `record`.
        """
        if screen is not None:
            self.keep_image(screen)
            painter.drawImage(QPointF(), self._image)

    def keep_image(self, screen: QWidget) -> None:
        """Draw the lane into its kept image, unless that is up to date."""
        ratio = screen.devicePixelRatioF()
        if (size := (self.size() * ratio).toSize()) != self._image.size():
            self._image, self._image_is_current = QImage(size, QImage.Format_RGB32), False
            self._image.setDevicePixelRatio(ratio)
            self._image.setDotsPerMeterY(round(screen.logicalDpiY() / METRES_PER_INCH))
        if not self._image_is_current and not size.isEmpty():
            with QPainter(self._image) as onto_image:
                self.draw(onto_image)
            self._image_is_current = True

    def draw(self, painter: QPainter) -> None:
        painter.setClipRect(self.rect(), Qt.IntersectClip)
        self._paint_paper(painter)
        paint_traces(painter, self.picture, self.shown, self.rect(), self.theme)
        self._paint_title(painter)

    def record(self) -> Callable[[], list[QPicture]]:
        """Return a function that gives the lane, as it is now, as pictures for an export.

        The traces take long to paint, so that is left to the function, which any thread may call.
        """
        area, corner = self.rect(), self.pos()
        paint = partial(paint_traces, picture=self.picture, shown=self.shown, area=area, theme=self.theme)

        def recorded(part: Callable[[QPainter], None]) -> QPicture:
            picture = QPicture()
            with QPainter(picture) as painter:
                painter.translate(corner)
                painter.setClipRect(area)
                part(painter)
            return picture

        paper, title = recorded(self._paint_paper), recorded(self._paint_title)
        return lambda: [paper, recorded(paint), title]

    def _paint_paper(self, painter: QPainter) -> None:
        area = self.rect()
        painter.fillRect(area, self.theme.colour("paper"))
        painter.setPen(QPen(self.theme.colour("grid"), 0))
        lines = [QLineF(x, 0, x, area.height()) for x in self._time_ticks]
        painter.drawLines([*lines, *(QLineF(0, y, area.width(), y) for y in self._levels)] or [QLineF()])
        painter.setPen(QPen(self.theme.colour("raw"), 0))
        painter.drawLine(QLineF(0, area.height() - 1, area.width(), area.height() - 1))

    def _y_of(self, value: float) -> float:
        return float((self.shown[1] - value) / (self.shown[1] - self.shown[0]) * self.height())

    def _legible_scale(self, unit: str | None) -> Scale:
        """Return a scale whose labels do not touch. A low lane tries finer steps, since one label gives no scale."""
        line = QFontMetricsF(self.font()).height() - 2
        for most in (max(self.height() / TICK_SPACING, 4), 8, 16):
            scale = value_scale(*self.shown, unit, most)
            ticks = [tick for tick in scale.ticks if line / 2 < self._y_of(tick[0]) < self.height() - line / 2]
            if len(ticks) > 1:
                stride = math.ceil(line / (self._y_of(ticks[0][0]) - self._y_of(ticks[1][0])))
                first = next((number for number, tick in enumerate(ticks) if tick[0] == 0), 0) % stride
                ticks = ticks[first if first + stride < len(ticks) else 0 :: stride]
            if len(ticks) > 1 or self.height() < 2 * line:
                break
        return Scale(tuple(ticks), scale.title)

    def _paint_title(self, painter: QPainter) -> None:
        font = QFont(self.font())
        font.setBold(self.emphasised)
        metrics = QFontMetricsF(font)
        text = metrics.elidedText(" ".join(self.title.split()), Qt.ElideLeft, self.width() - 20)
        box = QRectF(3, 0, metrics.horizontalAdvance(text) + 8, metrics.height())
        painter.fillRect(box, self.theme.colour("paper", 200))
        painter.setFont(font)
        painter.setPen(self.theme.colour("ink"))
        painter.drawText(box, Qt.AlignCenter, text)
