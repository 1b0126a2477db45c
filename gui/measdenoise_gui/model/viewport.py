"""The range of time in view, and the cursors."""

from __future__ import annotations

import math
from collections import deque

Range = tuple[float, float]

FEWEST_INTERVALS = 2  # the narrowest view spans this many sample intervals
FEWEST_ULPS = 1e4  # and this many steps of a double, so that every pixel has a position of its own
HISTORY = 50  # the number of earlier views that `back` can return to


class Viewport:
    """A range of the shared time axis, which zooming and panning keep within the data.

    Attributes:
        extent: The range that holds every plotted sample.
        cursors: The positions of A and B, in either order, or None.
    """

    def __init__(self) -> None:
        self.extent: Range = (0.0, 1.0)
        self.cursors: Range | None = None
        self._zoomed: Range | None = None
        self._narrowest = 1.0
        self._history: deque[Range | None] = deque(maxlen=HISTORY)

    @property
    def range(self) -> Range:
        return self._zoomed or self.extent

    @property
    def width(self) -> float:
        return self.range[1] - self.range[0]

    @property
    def selection(self) -> Range:
        """What is measured and exported: the range between the cursors, or else the range in view."""
        return (min(self.cursors), max(self.cursors)) if self.cursors else self.range

    def bound(self, extent: Range, interval: float) -> None:
        """Follow the plotted samples, of which the closest are about `interval` apart."""
        low, high = extent
        before = self.extent
        self.extent = (low, high) if high > low else (low - 0.5, low + 0.5)
        self._narrowest = max(FEWEST_INTERVALS * interval, FEWEST_ULPS * math.ulp(max(map(abs, self.extent))))
        if self._zoomed and self.extent != before:
            self.show(*self._zoomed)

    def show(self, low: float, high: float) -> None:
        first, last = self.extent
        width = max(abs(high - low), self._narrowest)
        start = min(max((low + high - width) / 2, first), last - width)
        self._zoomed = (start, start + width) if width < last - first else None

    def zoom(self, factor: float, anchor: float | None = None) -> None:
        """A factor below 1 zooms in. The position `anchor`, by default the middle, stays where it is."""
        low, high = self.range
        anchor = (low + high) / 2 if anchor is None else anchor
        factor = max(factor, self._narrowest / self.width)
        self.show(anchor + (low - anchor) * factor, anchor + (high - anchor) * factor)

    def pan(self, widths: float) -> None:
        low, high = self.range
        self.show(low + widths * self.width, high + widths * self.width)

    def jump(self, low: float, high: float) -> None:
        """Show a range, and remember the present one so that `back` can return to it."""
        self._history.append(self._zoomed)
        self.show(low, high)

    def back(self) -> None:
        self.show(*((self._history.pop() if self._history else None) or self.extent))

    def at(self, fraction: float) -> float:
        """Return the position that lies this fraction of the way across the view."""
        return self.range[0] + fraction * self.width

    def toggle_cursors(self) -> None:
        self.cursors = None if self.cursors else (self.at(1 / 3), self.at(2 / 3))

    def place_cursor(self, index: int, position: float) -> None:
        first, second = self.cursors or (self.at(1 / 3), self.at(2 / 3))
        position = min(max(position, self.extent[0]), self.extent[1])
        self.cursors = (first, position) if index else (position, second)
