"""The plots. They paint their own traces, so that a lane can be kept as an image or exported on a worker thread."""

import PyQt5.QtCore  # noqa: F401  # pyqtgraph would choose Qt 6 if it found no binding loaded
