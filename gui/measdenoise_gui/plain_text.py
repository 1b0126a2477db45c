"""Widgets that show any text as it is. Qt would otherwise take markup in a name for rich text."""

from __future__ import annotations

import html

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QLabel, QSizePolicy


def plain_label(text: str = "", wrap: bool = False) -> QLabel:
    """Make a label that shows markup as it is, and whose text never widens the window."""
    label = QLabel(text)
    label.setTextFormat(Qt.PlainText)
    label.setWordWrap(wrap)
    policy = QSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)
    policy.setHeightForWidth(wrap)
    label.setSizePolicy(policy)
    return label


def plain_tooltip(text: str) -> str:
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>"
