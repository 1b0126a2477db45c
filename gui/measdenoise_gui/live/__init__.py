"""The window of `measdenoise monitor`."""

import measdenoise_gui.plots  # noqa: F401  # it chooses the Qt binding
