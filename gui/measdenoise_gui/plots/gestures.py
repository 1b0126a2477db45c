"""What the mouse does on the plots."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PyQt5.QtCore import QEvent, QObject, QPointF, Qt
from PyQt5.QtGui import QMouseEvent, QWheelEvent

from measdenoise_gui.plots.lane_view import NOTCH, ZOOM_PER_NOTCH
from measdenoise_gui.plots.stack import PlotStack
from measdenoise_gui.plots.track_lane import TrackLane

PAN_PER_NOTCH = 0.1  # as a share of the view's width
GRIP = 6  # pixels within which a cursor or an edge can be taken
SHORTEST_BAND = 4  # pixels; a shorter drag is taken for a click, and does not zoom

Drag = Callable[[QPointF], None]


class Gestures(QObject):
    def __init__(self, stack: PlotStack) -> None:
        super().__init__(stack)
        self._stack = stack
        self._session = stack.session
        self._overlay = stack.overlay
        self._drag: Drag | None = None
        self._last = QPointF()
        stack.viewport().setMouseTracking(True)
        stack.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Leave:
            self._point_at(None)
        elif not isinstance(event, QMouseEvent | QWheelEvent) or not self._stack.lanes:
            return False
        elif isinstance(event, QWheelEvent):
            self._turn_wheel(event)
        elif event.type() == QEvent.MouseButtonPress:
            self._stack.setFocus()
            self._drag, self._last = self._begin_drag(event), event.localPos()
        elif event.type() == QEvent.MouseButtonDblClick:
            self._stack.fit_values()
        elif event.type() == QEvent.MouseButtonRelease:
            self._end_drag()
        else:
            if self._drag:
                self._drag(event.localPos())
            self._last = event.localPos()
            self._point_at(event.localPos())
        return event.type() != QEvent.Leave

    def _position(self, point: QPointF) -> float:
        return self._overlay.position_at(point.x() - self._overlay.x())

    def _lane_at(self, point: QPointF) -> TrackLane | None:
        return next((lane for lane in self._stack.lanes if 0 <= point.y() - lane.y() < lane.height()), None)

    def _cursor_at(self, point: QPointF) -> int | None:
        x = point.x() - self._overlay.x()
        distances = [abs(self._overlay.x_of(position) - x) for position in self._session.viewport.cursors or ()]
        return distances.index(min(distances)) if distances and min(distances) <= GRIP else None

    def _point_at(self, point: QPointF | None) -> None:
        lane = self._lane_at(point) if point and self._overlay.geometry().contains(point) else None
        self._stack.evidence.pointer = (lane.track, self._position(point)) if point and lane and lane.track else None
        self._overlay.pointer = point - self._overlay.pos() if point and lane else None
        on_cursor = point and lane and self._cursor_at(point) is not None
        self._stack.viewport().setCursor(Qt.SplitHCursor if on_cursor else Qt.ArrowCursor)
        self._overlay.update()

    def _turn_wheel(self, event: QWheelEvent) -> None:
        point, turn, viewport = event.posF(), event.angleDelta(), self._session.viewport
        factor = ZOOM_PER_NOTCH ** (turn.y() / NOTCH)
        lane = self._lane_at(point)
        if lane and (event.modifiers() & Qt.ControlModifier or point.x() < lane.x()):
            lane.zoom_values(factor, point.y() - lane.y())
            self._stack.invalidate()
        elif event.modifiers() & Qt.ShiftModifier or abs(turn.x()) > abs(turn.y()):
            viewport.pan(-PAN_PER_NOTCH * (turn.x() or turn.y()) / NOTCH)
        else:
            viewport.zoom(factor, self._position(point) if lane else None)

    def _begin_drag(self, event: QMouseEvent) -> Drag:
        """Decide what a press begins, and return the function that is to follow the mouse until its release."""
        point, lane = event.localPos(), self._lane_at(event.localPos())
        if self._stack.overview.geometry().contains(point):
            return self._take_overview(point)
        if lane and lane.track and lane.track is not self._session.active:
            self._session.activate(lane.track)
        if event.button() == Qt.RightButton:
            return partial(self._stretch_band, self._position(point))
        if event.modifiers() & Qt.ShiftModifier:
            return partial(self._select, self._position(point))
        if (index := self._cursor_at(point)) is not None:
            return partial(self._move_cursor, index)
        return partial(self._pan, lane)

    def _end_drag(self) -> None:
        band = self._overlay.band
        self._overlay.band = self._drag = None
        if band and abs(self._overlay.x_of(band[1]) - self._overlay.x_of(band[0])) >= SHORTEST_BAND:
            self._session.viewport.jump(*band)
        self._overlay.update()

    def _pan(self, lane: TrackLane | None, point: QPointF) -> None:
        self._session.viewport.pan((self._last.x() - point.x()) / self._overlay.width())
        if lane and lane.held:
            lane.pan_values(point.y() - self._last.y())
            self._stack.invalidate()

    def _stretch_band(self, anchor: float, point: QPointF) -> None:
        self._overlay.band = anchor, self._position(point)

    def _select(self, anchor: float, point: QPointF) -> None:
        self._session.viewport.place_cursor(0, anchor)
        self._move_cursor(1, point)

    def _move_cursor(self, index: int, point: QPointF) -> None:
        self._session.viewport.place_cursor(index, self._position(point))

    def _take_overview(self, point: QPointF) -> Drag:
        """An edge of the mark resizes the view, its inside moves it, and a click elsewhere centres it there."""
        overview, viewport = self._stack.overview, self._session.viewport
        mark = overview.mark().translated(overview.pos())
        low, high = viewport.range

        def position(point: QPointF) -> float:
            return overview.position_at(point.x() - overview.x())

        if mark.width() > 3 * GRIP:
            for edge, other in ((mark.left(), high), (mark.right(), low)):
                if abs(point.x() - edge) <= GRIP:
                    return partial(lambda other, to: viewport.show(other, position(to)), other)
        if viewport.range == viewport.extent:
            return lambda to: viewport.show(position(point), position(to))
        held = position(point) if mark.contains(point) else (low + high) / 2
        viewport.jump(low + position(point) - held, high + position(point) - held)
        return lambda to: viewport.show(low + position(to) - held, high + position(to) - held)
