"""The key to the lanes, in a line above them."""

from __future__ import annotations

import pyqtgraph as pg
from PyQt5.QtCore import QRectF, Qt
from PyQt5.QtGui import QFontMetricsF, QPainter
from PyQt5.QtWidgets import QWidget

from measdenoise_gui.themes import LIGHT

NAMES = {
    "raw": "raw",
    "denoised": "denoised",
    "provisional": "provisional",
    "limit": "alarm limit",
    "band": "±2 standard errors",
    "comparison": "filter",
    "spike": "spike",
    "flags": "missing, clipped or invalid",
    "model": "GCV window and centres",
}
KEY_WIDTH = 14


class Legend(pg.GraphicsWidget):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.theme = LIGHT
        self.entries: dict[str, str] = {}

    def display(self, roles: set[str], filter_name: str) -> None:
        entries = {role: name for role, name in (NAMES | {"comparison": filter_name}).items() if role in roles}
        if entries != self.entries:
            self.entries = entries
            self.update()

    def paint(self, painter: QPainter, _option: object, screen: QWidget | None = None) -> None:
        painter.setFont(self.font())
        metrics, left = QFontMetricsF(self.font()), 6.0
        for role, name in self.entries.items():
            if role == "model" and not screen:  # an export leaves out what follows the pointer
                continue
            colour, key = self.theme.colour(role), QRectF(left, self.height() // 2 - 4, KEY_WIDTH, 8)
            painter.setRenderHint(QPainter.Antialiasing, role == "spike")
            if role == "spike":
                painter.setPen(colour)
                painter.setBrush(Qt.NoBrush)
                painter.drawEllipse(key.adjusted(5, 0, -1, 0))
            elif role == "model":
                painter.fillRect(key.adjusted(0, 6, -1, 0), colour)
                for tooth in range(0, KEY_WIDTH, 4):
                    painter.fillRect(QRectF(left + tooth, key.top(), 1, 8), colour)
            else:
                inset = {"band": 0, "flags": 2}.get(role, 3)
                painter.fillRect(key.adjusted(0, inset, 0, -inset), colour)
            box = QRectF(key.right() + 5, 0, metrics.horizontalAdvance(name) + KEY_WIDTH, self.height())
            painter.setPen(self.theme.colour("faint"))
            painter.drawText(box, Qt.AlignVCenter, name)
            left = box.right()
