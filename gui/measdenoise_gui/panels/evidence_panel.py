"""The spectra, the GCV curves and the statistics, side by side."""

from __future__ import annotations

from PyQt5.QtCore import Qt
from PyQt5.QtGui import QPalette, QResizeEvent
from PyQt5.QtWidgets import QFrame, QSplitter, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from measdenoise_gui.model.analysis.evidence import Evidence, Measurement
from measdenoise_gui.model.display.readouts import Table, tabulate
from measdenoise_gui.plain_text import plain_label
from measdenoise_gui.plots.charts import GcvChart, SpectrumChart
from measdenoise_gui.themes import Theme


class StatisticsTable(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.caption, self.table = plain_label(), QTableWidget()
        self.shown = Table("", [], [])
        self.table.setEditTriggers(QTableWidget.NoEditTriggers)
        self.table.setSelectionMode(QTableWidget.NoSelection)
        self.table.setFocusPolicy(Qt.NoFocus)
        self.table.setShowGrid(False)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.setWordWrap(False)
        self.table.setAlternatingRowColors(True)
        self.table.setFrameShape(QFrame.NoFrame)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignRight | Qt.AlignVCenter)
        rows = self.table.verticalHeader()
        rows.hide()
        rows.setMinimumSectionSize(1)
        rows.setDefaultSectionSize(self.fontMetrics().height() + 2)
        self.caption.setIndent(4)
        self.setBackgroundRole(QPalette.Base)
        self.setAutoFillBackground(True)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 2, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(self.caption)
        layout.addWidget(self.table)

    def display(self, measurement: Measurement | None) -> None:
        shown = self.shown = tabulate(measurement) if measurement else Table("Statistics", [], [])
        self.caption.setText(shown.caption)
        self.table.setColumnCount(len(shown.header))
        self.table.setRowCount(len(shown.rows))
        self.table.setHorizontalHeaderLabels(shown.header)
        for row, cells in enumerate(shown.rows):
            for column, text in enumerate(cells):
                item = QTableWidgetItem(text)
                item.setTextAlignment(int(Qt.AlignVCenter | (Qt.AlignRight if column else Qt.AlignLeft)))
                self.table.setItem(row, column, item)
        self._fit_columns()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_columns()

    def _fit_columns(self) -> None:
        """Share the spare width among the columns. A number is never cut short: the table scrolls instead."""
        self.table.resizeColumnsToContents()
        widths = [self.table.columnWidth(column) for column in range(self.table.columnCount())]
        spare = max(self.width() - sum(widths) - self.table.verticalScrollBar().sizeHint().width(), 0)
        for column, width in enumerate(widths):
            self.table.setColumnWidth(column, width + spare // len(widths))

    def as_text(self) -> str:
        """Return the table for pasting into a spreadsheet, which wants plain minus signs and no formulas."""
        header = (
            [f"Statistic ({' '.join(self.shown.header[0].split())})", *self.shown.header[1:]]
            if self.shown.header
            else []
        )
        return "\n".join("\t".join(row) for row in (header, *self.shown.rows)).replace("−", "-")


class EvidencePanel(QSplitter):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__()
        self._evidence = evidence
        self.spectrum = SpectrumChart()
        self.gcv = GcvChart()
        self.statistics = StatisticsTable()
        self._shown: dict[object, object] = {}
        for part in (self.spectrum, self.gcv, self.statistics):
            self.addWidget(part)
        self.setSizes([1050, 900, 1100])

    def set_theme(self, theme: Theme) -> None:
        self.spectrum.set_theme(theme)
        self.gcv.set_theme(theme)
        self._shown.clear()

    def catch_up(self) -> bool:
        """Bring just one part up to date, so that no call is long. Returns False if there was nothing to do."""
        found = self._evidence
        for part, answer in (
            (self.statistics, found.measurement.answer),
            (self.spectrum, found.spectra.answer),
            (self.gcv, found.network.answer),
        ):
            if part not in self._shown or self._shown[part] is not answer:
                self._shown[part] = answer
                part.display(answer)  # type: ignore[arg-type]
                return True
        return False
