"""The plots."""

import PyQt5.QtCore  # noqa: F401  # pyqtgraph would choose Qt 6 if it found no binding loaded
