"""The stacked plots, their shared time axis and the overview."""

from __future__ import annotations

import pyqtgraph as pg
from PyQt5.QtCore import QRectF, Qt
from PyQt5.QtGui import QPainter, QPicture, QResizeEvent
from PyQt5.QtWidgets import QFrame, QGraphicsSimpleTextItem

from measdenoise_gui.model.evidence import Evidence
from measdenoise_gui.model.pictures import Composer, Kind
from measdenoise_gui.model.scales import Scale, time_scale
from measdenoise_gui.model.session import Session
from measdenoise_gui.model.track import Track
from measdenoise_gui.plots.axes import ScaleAxis, colour_axis
from measdenoise_gui.plots.lane import Lane
from measdenoise_gui.plots.legend import Legend
from measdenoise_gui.plots.overlay import Overlay
from measdenoise_gui.plots.overview import Overview
from measdenoise_gui.themes import LIGHT, Theme

MARGIN = 6
OVERVIEW_HEIGHT = 34
TIME_TICK_LETTERS = 15
WELCOME = "Drop an HDF5 file here, or choose File › Open"


class PlotStack(pg.GraphicsView):  # type: ignore[misc]
    """`extras` are the lanes of evidence that follow the signals, for the active channel."""

    def __init__(self, session: Session, evidence: Evidence) -> None:
        self.lanes: list[Lane] = []
        self._stale = True
        super().__init__()
        self.session, self.evidence = session, evidence
        self.extras: set[Kind] = set()
        self.overlay, self.overview = Overlay(session, evidence), Overview(session)
        self.time_axis, self.legend = ScaleAxis("bottom"), Legend()
        self.time_title, self._welcome = QGraphicsSimpleTextItem(), QGraphicsSimpleTextItem(WELCOME)
        self._theme = LIGHT
        self._spare: list[Lane] = []
        self._arranged: object = None
        self._drawn: object = None
        self._outlined: object = None
        for item in (self.overlay, self.overview, self.legend, self.time_axis, self.time_title, self._welcome):
            self.addItem(item)
        self.setFrameShape(QFrame.NoFrame)
        self.setFocusPolicy(Qt.StrongFocus)
        self.setAcceptDrops(False)  # the window takes them
        self.setMinimumSize(360, 220)
        self.setAccessibleName("Plots")

    def set_theme(self, theme: Theme) -> None:
        self._theme = self.overlay.theme = self.overview.theme = self.legend.theme = theme
        self.setBackground(theme.colour("paper"))
        colour_axis(self.time_axis, theme)
        for text in (self.time_title, self._welcome):
            text.setBrush(theme.colour("faint"))
        self._arranged = None
        self.invalidate()

    def invalidate(self) -> None:
        """Draw again at the next `refresh`, even if the view has not moved."""
        self._stale = True

    def refresh(self) -> bool:
        """Bring the picture up to date. Returns False if it was."""
        session = self.session
        self._arrange()
        inspected = bool(self.evidence.network.answer)
        view = session.viewport.range, session.viewport.extent, self._arranged, session.hurried, inspected
        if not self._stale and view == self._drawn:
            return False
        self._stale, self._drawn = False, view
        if session.active:
            self._draw_lanes()
            self._draw_overview(session.active)
        return True

    def toggle(self, kind: Kind) -> None:
        self.extras ^= {kind}

    def fit_values(self) -> None:
        for lane in self.lanes:
            lane.fit_values()
        self.invalidate()

    def record(self) -> list[QPicture]:
        """The lanes and then their axes, without what follows the pointer. Any thread may play them."""
        area = self.export_area()
        paper, axes, *lanes = (QPicture() for _ in range(2 + len(self.lanes)))
        with QPainter(paper) as painter:
            painter.fillRect(area, self._theme.colour("paper"))
        for lane, picture in zip(self.lanes, lanes, strict=True):
            with QPainter(picture) as painter:
                painter.translate(lane.pos())
                lane.draw(painter)
        with QPainter(axes) as painter:
            self.scene().render(painter, area, area)
        return [paper, *lanes, axes]

    def export_area(self) -> QRectF:
        return QRectF(0, 0, self.width(), self.overview.y() - 1)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if self.lanes:
            self.refresh()

    def _wanted_lanes(self) -> list[tuple[Track, Kind]]:
        wanted = [(track, Kind.SIGNAL) for track in self.session.tracks]
        if (active := self.session.active) and active.fit:
            extras = self.extras | ({Kind.DERIVATIVE} if active.fit.settings.derivative else set())
            wanted += [(active, kind) for kind in Kind if kind in extras]
        return wanted

    def _arrange(self) -> None:
        wanted = self._wanted_lanes()
        if (wanted, self.size(), self.session.active) == self._arranged:
            return
        self._arranged = wanted, self.size(), self.session.active
        self._provide_lanes(wanted)
        metrics = self.fontMetrics()
        left, line = metrics.horizontalAdvance("−0.0000") + 10, metrics.height()
        width = self.session.columns = max(self.width() - left - 2 * MARGIN, 1)
        head, bottom = line + MARGIN, self.height() - OVERVIEW_HEIGHT - MARGIN - 2 * line - 8
        weights = [1.0 if kind is Kind.SIGNAL else min(0.3 + 0.1 * len(self.session.tracks), 1) for _, kind in wanted]
        for number, lane in enumerate(self.lanes):
            top, end = (head + round((bottom - head) * sum(weights[:n]) / sum(weights)) for n in (number, number + 1))
            lane.emphasised = lane.track is self.session.active and lane.kind is Kind.SIGNAL
            lane.one_of_many = len(self.session.tracks) > 1
            lane.theme = self._theme
            lane.stand(left, top, width, end - top)
        self.overlay.lanes = self.lanes
        self.overlay.setGeometry(left, head, width, bottom - head)
        self.legend.setGeometry(left, 1, width, head - 2)
        self.time_axis.setHeight(line + 6)
        self.time_axis.setGeometry(left, bottom, width, line + 6)
        self.overview.setGeometry(left, self.height() - OVERVIEW_HEIGHT - MARGIN, width, OVERVIEW_HEIGHT)
        for item in (self.overlay, self.overview, self.legend, self.time_axis, self.time_title):
            item.setVisible(bool(wanted))
        self._welcome.setVisible(not self.session.document)
        self._welcome.setPos(QRectF(self.rect()).center() - self._welcome.boundingRect().center())

    def _provide_lanes(self, wanted: list[tuple[Track, Kind]]) -> None:
        """A lane stays with its channel, and keeps its range of values. Idle ones are kept for reuse."""
        present = {(lane.track, lane.kind): lane for lane in self.lanes}
        self._spare += [lane for key, lane in present.items() if key not in wanted]
        self.lanes = [present.get(key) or self._spare_lane() for key in wanted]
        for lane, key in (
            *zip(self.lanes, wanted, strict=True),
            *((lane, (None, Kind.SIGNAL)) for lane in self._spare),
        ):
            lane.assign(*key)
            lane.setVisible(lane.track is not None)
            lane.axis.setVisible(lane.track is not None)

    def _spare_lane(self) -> Lane:
        if self._spare:
            return self._spare.pop()
        lane = Lane()
        self.addItem(lane)
        self.addItem(lane.axis)
        return lane

    def _draw_lanes(self) -> None:
        session, shown = self.session, self.session.viewport.range
        most_ticks = max(session.columns / self.fontMetrics().horizontalAdvance("0" * TIME_TICK_LETTERS), 2)
        scale = time_scale(session.timeline, *shown, most_ticks * 1.4)
        fitting = (
            (position, text)
            for position, text in scale.ticks
            if self.overlay.x_of(position) + self.fontMetrics().horizontalAdvance(text) / 2 < session.columns + MARGIN
        )
        self.time_axis.display(shown, Scale(tuple(fitting), scale.title))
        self.time_title.setText(scale.title)
        axis = self.time_axis.geometry()
        self.time_title.setPos(axis.center().x() - self.time_title.boundingRect().width() / 2, axis.bottom() - 1)
        ticks = [float(self.overlay.x_of(position)) for position, _ in scale.ticks]
        composer = Composer(session, shown, session.columns, session.hurried)
        for lane in self.lanes:
            if lane.track:
                lane.display(composer.picture(lane.track, lane.kind), ticks)
        roles = {role for lane in self.lanes for role in lane.picture.traces}
        roles |= {"model"} if self.evidence.network.answer else set()
        self.legend.display(roles, session.comparison.kind if session.comparison else "")
        self.overlay.update()

    def _draw_overview(self, track: Track) -> None:
        extent, columns = self.session.viewport.extent, self.session.columns
        state = track, extent, columns, [layer.fills for layer in (track.raw, track.clock.layer) if layer]
        if state != self._outlined:
            self._outlined = state
            self.overview.picture = Composer(self.session, extent, columns).overview(track)
        self.overview.update()
