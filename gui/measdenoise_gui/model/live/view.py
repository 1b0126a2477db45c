"""Which channels and which range of time the live window shows."""

from __future__ import annotations

import math

import measdenoise as md
from measdenoise_gui.model.display.pictures import Picture
from measdenoise_gui.model.display.timeline import SAMPLES
from measdenoise_gui.model.live.history import History
from measdenoise_gui.model.session import MOST_TRACKS
from measdenoise_gui.model.viewport import Range

Key = tuple[md.Group, int]  # a channel: its group, and its row there

FIRST_PLOTTED = 16  # the most channels that are plotted without being chosen
# The view begins with this width, which is adjusted to hold neither too few nor too many samples.
FIRST_SECONDS, FIRST_SAMPLES = 10.0, 1000.0
FEWEST_FIRST_SAMPLES, MOST_FIRST_SAMPLES = 120, 10**5
NARROWEST, WIDEST = 1e-6, 1e9  # the limits of the view's width
NARROWEST_SHARE = 1e-9  # the least width as a share of the position, so that rounding never shows


class LiveView:
    """The state of the live plots. While they are paused the monitor goes on, and values in view still turn final."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.plotted: list[Key] = []
        self.width = FIRST_SECONDS
        self._held_at: float | None = None
        self._groups: dict[str, md.Group] = {}
        self._chosen = False

    @property
    def paused(self) -> bool:
        return self._held_at is not None

    def extent(self) -> Range:
        ends = [self.history.trails[group].extent() for group in {group for group, _ in self.plotted}]
        return (min(low for low, _ in ends), max(high for _, high in ends)) if ends else (0.0, 0.0)

    def range(self) -> Range:
        oldest, newest = self.extent()
        end = max(newest, oldest + self.width) if self._held_at is None else self._held_at
        return end - self.width, end

    def notice_groups(self) -> None:
        """Plot the channels of new groups while there is room, unless the user has chosen channels."""
        if (current := self.history.current.copy()) == self._groups:
            return
        for name, group in current.items():
            if not self._groups:
                self.width = _first_width(group, self.history.timeline.unit)
            if group != self._groups.get(name):
                kept = [key for key in self.plotted if key[0].name != name]
                if not self._chosen or kept != self.plotted:  # the table no longer lists what has been replaced
                    room = max(FIRST_PLOTTED - len(kept), 0)
                    self.plotted = kept + [(group, row) for row in range(len(group.channels))][:room]
                self._groups[name] = group

    def toggle(self, key: Key) -> None:
        self._chosen = True
        if key in self.plotted:
            self.plotted = [other for other in self.plotted if other != key]
        elif key[0] in self.history.trails:
            self.plotted = [*self.plotted, key][-MOST_TRACKS:]

    def toggle_pause(self) -> None:
        self._held_at = None if self.paused else self.range()[1]

    def resume(self) -> None:
        self._held_at = None

    def hold_at(self, end: float) -> None:
        oldest, newest = self.extent()
        self._held_at = max(min(end, newest), oldest + self.width)

    def pan(self, widths: float) -> None:
        if self.paused or widths < 0:
            self.hold_at(self.range()[1] + widths * self.width)

    def zoom(self, factor: float, fraction: float = 0.5) -> None:
        """A factor below 1 zooms in: on the newest sample or, if paused, on this fraction of the way across."""
        before = self.width
        narrowest = max(NARROWEST, NARROWEST_SHARE * abs(self.range()[1]))
        self.width = min(max(before * factor, narrowest), WIDEST)
        if self._held_at is not None:
            self.hold_at(self._held_at + (1 - fraction) * (self.width - before))

    def compose(self, pixels: int, coarse: bool = False) -> tuple[Range, dict[Key, Picture]]:
        """Return the range in view and each channel's picture.

        The range moves by whole columns, so that what has been drawn does not shimmer as it scrolls.
        """
        columns = -(-pixels // (1 + coarse))
        step = self.width / columns
        end = (math.floor(self.range()[1] / step) + 1) * step
        shown = end - self.width, end
        pictures = {}
        for group in {group for group, _ in self.plotted}:
            rows = [row for own, row in self.plotted if own == group]
            for row, traces in zip(rows, self.history.trails[group].traces(rows, shown, columns), strict=True):
                pictures[group, row] = Picture(group.units[row], traces, pixels / columns)
        return shown, pictures


def _first_width(group: md.Group, unit: str) -> float:
    if unit == SAMPLES:
        return FIRST_SAMPLES
    if not group.rate:
        return 3 * FIRST_SECONDS
    return min(max(FIRST_SECONDS, FEWEST_FIRST_SAMPLES / group.rate), MOST_FIRST_SAMPLES / group.rate)
