"""The strip above the plots in which errors and remarks appear."""

from __future__ import annotations

from collections.abc import Callable

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QFrame, QHBoxLayout, QToolButton

from measdenoise_gui.model.session import Message
from measdenoise_gui.plain_text import plain_label
from measdenoise_gui.themes import Theme

MOST_LETTERS = 600


class Banner(QFrame):
    def __init__(self, dismissed: Callable[[], object]) -> None:
        super().__init__()
        self._shown: object = None
        self.label, self.dismiss = plain_label(wrap=True), QToolButton()
        self.label.setTextInteractionFlags(Qt.TextSelectableByMouse)
        self.dismiss.setText("×")
        self.dismiss.setAccessibleName("Dismiss")
        self.dismiss.setAutoRaise(True)
        self.dismiss.clicked.connect(lambda: dismissed())
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 2, 2, 2)
        layout.addWidget(self.label, 1)
        layout.addWidget(self.dismiss)
        self.hide()

    def display(self, message: Message | None, theme: Theme) -> None:
        if message and (message, theme) != self._shown:
            self._shown = message, theme
            tint = theme.css("flags" if message.is_error or message.is_warning else "denoised", 60)
            self.setStyleSheet(f"Banner {{ background: {tint}; }}")
            self.label.setText(("Error: " * message.is_error + message.text)[:MOST_LETTERS])
        self.setVisible(bool(message))
