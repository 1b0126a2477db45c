"""Painting traces. Each choice here is the one that Qt's raster engine draws fastest."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt5 import sip
from PyQt5.QtCore import QPointF, QRectF, Qt
from PyQt5.QtGui import QColor, QPainter, QPainterPath, QPen, QPicture

from measdenoise_gui.model.display.pictures import Picture
from measdenoise_gui.model.pyramid import Doubles
from measdenoise_gui.model.viewport import Range
from measdenoise_gui.themes import Theme

BOLD_ROLES = ("denoised", "provisional", "comparison", "derivative", "noise", "bandwidth")
WIDE_UP_TO = 2500  # points of an exported line; a wide pen through more would take too long

# These are in pixels.
DOTS_FROM = 7  # samples that are further apart than this get a dot each
FLAT = 2.5  # a bold trace is drawn as a smooth line where its bars are shorter than this
FLAG_STRIP = 4  # the height of the marks of flagged samples, along the bottom of a lane
SPIKE_RADIUS = 4
FINE_FROM = 80  # lanes that are lower than this are drawn more plainly, for speed
BOLD_WIDTH = 1.6  # the width of a bold line in an export
FAR = 1e5  # a line's points are kept within this distance of the lane, so that Qt's coordinates cannot overflow


def paint_traces(painter: QPainter, picture: Picture, shown: Range, area: QRectF, theme: Theme) -> None:
    """Paint a picture into `area`, whose height spans the values `shown`. A painter on a `QPicture` is an export."""
    height, pitch = area.height(), picture.pitch
    fine = height >= FINE_FROM
    is_export = isinstance(painter.device(), QPicture)

    def pixels(values: Doubles, beyond: float = 0) -> Doubles:
        return np.maximum(np.minimum((shown[1] - values) * (height / (shown[1] - shown[0])), height + beyond), -beyond)

    for role, trace in picture.traces.items():
        left = trace.x * pitch
        top = pixels(trace.high, FAR * trace.is_line)
        colour = theme.colour(role)
        bold = role in BOLD_ROLES
        if role == "flags":
            fill_bars(painter, left - 1, 0 * top + height - FLAG_STRIP, 3, FLAG_STRIP, colour)
        elif role == "spike":
            _rings(painter, np.tile(left, 2), np.concatenate([top, pixels(trace.low)]), colour)
        elif trace.is_line:
            x, y = _clipped(left, top, area) if is_export else (left, top)
            _line(painter, x, y, colour, bold=bold and fine, smooth=bold or (fine and len(top) < area.width()))
            _dots(painter, left, top, area, colour, everywhere=not bold and len(top) * DOTS_FROM < area.width())
        elif role == "band":
            thickness = pixels(trace.low) - top
            fill_bars(painter, left, np.where(thickness > 1, top, np.nan), pitch, thickness, colour)
        else:
            thickness = pixels(trace.low) - top
            if bold and fine:  # where it is flat, a smooth line looks better than steps of whole pixels
                flat = thickness < FLAT
                middle = np.where(flat | np.roll(flat, 1) | np.roll(flat, -1), top + thickness / 2, np.nan)
                breaks = np.flatnonzero(np.diff(trace.x) > 1) + 1
                x, y = (np.insert(values, breaks, np.nan) for values in (left + pitch / 2, middle))
                _line(painter, x, y, colour, bold=True, smooth=True)
                top = np.where(flat & np.roll(flat, 1), np.nan, top)
            fill_bars(painter, left, top - 0.5, pitch, thickness + 1, colour)


def fill_bars(painter: QPainter, x: Doubles, y: Doubles, width: float, height: Doubles | float, colour: QColor) -> None:
    """Fill rectangles, given by their top left corners. Those whose `y` or `height` is NaN are left out."""
    table = np.empty((len(x), 4))
    table[:, 0], table[:, 1], table[:, 2], table[:, 3] = x, y, width, height
    unknown = np.isnan(y + height)
    if unknown.any():
        table = table[~unknown]
    if len(table):
        painter.setRenderHint(QPainter.Antialiasing, False)
        painter.setPen(Qt.NoPen)
        painter.setBrush(colour)
        if isinstance(painter.device(), QPicture):
            return painter.drawPath(_outline(table))
        # Qt takes this array whole, with no Python object for each bar.
        rectangles: Any = sip.array(QRectF, len(table))  # type: ignore[call-arg]
        np.frombuffer(rectangles)[:] = table.ravel()
        painter.drawRects(rectangles)


def _outline(bars: Doubles) -> QPainterPath:
    """Return one shape for each run of touching bars, since separate ones would show seams in an SVG viewer."""
    left, top, width, height = np.round(bars, 2).T
    run = np.cumsum(np.append(0, np.abs(left[1:] - left[:-1] - width[:-1]) > 0.1)).repeat(2)
    x, runs = np.column_stack([left, left + width]).ravel(), np.append(run, run[::-1])
    order = np.argsort(runs, kind="stable")  # along each run's top, and back along its bottom
    xs, ys = np.append(x, x[::-1]), np.append(top.repeat(2), (top + height).repeat(2)[::-1])
    connect = np.append(np.diff(runs[order]) == 0, False)
    path: QPainterPath = pg.arrayToQPath(xs[order], ys[order], connect=connect, finiteCheck=False)
    return path


def _line(painter: QPainter, x: Doubles, y: Doubles, colour: QColor, bold: bool, smooth: bool) -> None:
    present = ~np.isnan(x + y)
    if not present.any():
        return
    connect = "all" if present.all() else np.append(present[1:], False)[present]
    path = pg.arrayToQPath(np.clip(x[present], -FAR, FAR), y[present], connect=connect, finiteCheck=False)
    painter.setRenderHint(QPainter.Antialiasing, smooth)
    painter.setBrush(Qt.NoBrush)
    if isinstance(painter.device(), QPicture):
        painter.setRenderHint(QPainter.Antialiasing)
        painter.setPen(QPen(colour, BOLD_WIDTH * (bold and len(x) < WIDE_UP_TO), join=Qt.RoundJoin))
        return painter.drawPath(path)
    painter.setPen(QPen(colour, 0))
    # A wide pen is dozens of times slower than several hairlines side by side.
    ratio = painter.device().devicePixelRatioF()
    for step in range(round(ratio * (1 + bold))):
        shift = 0.7 * step / ratio - 0.35 * bold
        painter.translate(shift / 2, shift)
        painter.drawPath(path)
        painter.translate(-shift / 2, -shift)


def _clipped(x: Doubles, y: Doubles, area: QRectF) -> tuple[Doubles, Doubles]:
    """Return the parts of a line that lie inside `area`, since Qt's SVG writer ignores clipping."""
    points = np.array([x, y])
    starts, steps = points[:, :-1], np.diff(points)
    steps[steps == 0] = 1e-12
    near, far = np.sort([-starts / steps, (np.array([[area.width()], [area.height()]]) - starts) / steps], axis=0)
    enter, leave = np.maximum(near.max(0), 0), np.minimum(far.min(0), 1)
    along = np.where(enter < leave, [enter, leave, np.full(len(enter), np.nan)], np.nan)
    xs, ys = (starts[:, :, None] + steps[:, :, None] * along.T).reshape(2, -1)
    # Segments that meet inside stay one stroke.
    kept = np.ones((len(enter), 3), bool)
    kept[:-1, 1:] = ~((along[1, :-1] == 1) & (along[0, 1:] == 0))[:, None]
    return xs[kept.ravel()], ys[kept.ravel()]


def _dots(painter: QPainter, x: Doubles, y: Doubles, area: QRectF, colour: QColor, everywhere: bool) -> None:
    """Mark samples with dots. Unless `everywhere`, only those with no neighbour get one, since they have no line."""
    if not everywhere:
        absent = np.concatenate([[True], np.isnan(y), [True]])
        lonely = absent[2:] & absent[:-2]
        x, y = x[lonely], y[lonely]
    inside = (x >= 0) & (x <= area.width()) & (y >= 0) & (y <= area.height())
    fill_bars(painter, x[inside] - 2, y[inside] - 2, 4, 4, colour)


def _rings(painter: QPainter, x: Doubles, y: Doubles, colour: QColor) -> None:
    """Ring the spikes. Of those that fall into one cell of a ring's size, only the first is ringed."""
    painter.setRenderHint(QPainter.Antialiasing)
    painter.setPen(QPen(colour, 1))
    painter.setBrush(Qt.NoBrush)
    points = np.column_stack([x + 0.5, y])[~np.isnan(y)]
    apart = np.unique(points // (2 * SPIKE_RADIUS) @ [1, 1e4], return_index=True)[1]
    for point in points[apart].tolist():
        painter.drawEllipse(QPointF(*point), SPIKE_RADIUS, SPIKE_RADIUS)
