"""The table of each channel's value, noise level, lag and losses. Ticking a channel plots it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from PyQt5.QtCore import QAbstractTableModel, QModelIndex, Qt
from PyQt5.QtWidgets import QAbstractItemView, QHeaderView, QTableView

import measdenoise as md
from measdenoise_gui.model.display.quantities import count, quantity
from measdenoise_gui.model.live.view import LiveView
from measdenoise_gui.plain_text import plain_tooltip
from measdenoise_gui.themes import LIGHT

# For each column: its heading, the widest text that it usually holds, and its tooltip.
COLUMNS = (
    ("Channel", "temperature 16", "Tick a channel to plot it"),
    ("Value", "−00.000 ± 0.000 m/s^2", "The newest denoised value, with its standard error"),
    ("Noise", "000 mm/s^2", "The noise's standard deviation"),
    ("Lag", "000 ms", "How long the oldest value that is not final has waited"),
    ("Lost", "0,000", "Samples that never came, or that the monitor was too busy to denoise"),
    ("Alarm", "INVALID", "The alarms that are raised"),
)
ROOT = QModelIndex()


class ChannelModel(QAbstractTableModel):
    def __init__(self, view: LiveView) -> None:
        super().__init__()
        self.theme = LIGHT
        self._view = view
        self.channels: list[md.ChannelStatus] = []

    def display(self, channels: list[md.ChannelStatus]) -> None:
        if len(channels) != len(self.channels):
            self.beginResetModel()
            self.channels = channels
            self.endResetModel()
        elif channels:
            self.channels = channels
            self.dataChanged.emit(self.index(0, 0), self.index(len(channels) - 1, len(COLUMNS) - 1))

    def rowCount(self, parent: QModelIndex = ROOT) -> int:
        return len(self.channels)

    def columnCount(self, parent: QModelIndex = ROOT) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.DisplayRole) -> Any:
        if orientation == Qt.Horizontal and role in (Qt.DisplayRole, Qt.ToolTipRole):
            return COLUMNS[section][0 if role == Qt.DisplayRole else 2]
        return None

    def data(self, index: QModelIndex, role: int = Qt.DisplayRole) -> Any:
        channel, column = self.channels[index.row()], index.column()
        if role == Qt.DisplayRole:
            return _TEXTS[column](channel)
        if role == Qt.ToolTipRole:
            return plain_tooltip(_TEXTS[column](channel))
        if role == Qt.CheckStateRole and column == 0:
            return Qt.Checked if (channel.group, channel.row) in self._view.plotted else Qt.Unchecked
        return self.theme.colour("flags", 70) if role == Qt.BackgroundRole and channel.alarms else None

    def toggle(self, index: QModelIndex) -> None:
        channel = self.channels[index.row()]
        self._view.toggle((channel.group, channel.row))
        self.display(self.channels)


_TEXTS: tuple[Callable[[md.ChannelStatus], str], ...] = (
    lambda channel: " ".join(channel.name.split()),
    lambda channel: channel.reading,
    lambda channel: quantity(channel.noise, channel.units, 2),
    lambda channel: quantity(channel.lag, "s", 2),
    lambda channel: count(channel.lost + channel.dropped),
    lambda channel: " ".join(channel.alarms).upper(),
)


class ChannelTable(QTableView):
    def __init__(self, view: LiveView) -> None:
        super().__init__()
        self.rows = ChannelModel(view)
        self.setModel(self.rows)
        self.clicked.connect(self.rows.toggle)
        self.setSelectionMode(QAbstractItemView.NoSelection)
        self.setFocusPolicy(Qt.NoFocus)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setAccessibleName("Channels")
        metrics, header = self.fontMetrics(), self.horizontalHeader()
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(metrics.height() + 6)
        header.setDefaultAlignment(Qt.AlignLeft)
        widths = [metrics.horizontalAdvance(widest) + 12 for _, widest, _ in COLUMNS]
        widths[0] += metrics.height() + 6
        for column, width in enumerate(widths):
            self.setColumnWidth(column, width)
        header.setSectionResizeMode(0, QHeaderView.Stretch)
        self.natural_width = sum(widths) + 4
