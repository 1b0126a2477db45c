"""Time the live window: `python benchmarks/live_window.py [--seconds 30] [--picture PNG]`.

16 channels at 10 kS/s arrive in 20 ms blocks. A block's delay runs from its arrival to the end of the first painting
that shows its last sample, raw and with a provisional value. Use xvfb-run, or QT_QPA_PLATFORM=offscreen.
"""

import argparse
import time
from collections import deque

import numpy as np
from measdenoise_gui import app
from measdenoise_gui.live.plots import LivePlots
from measdenoise_gui.live.window import LiveWindow
from PyQt5.QtCore import QTimer

import measdenoise as md

SETTLING_SECONDS = 1


class Arrivals(md.Listener):
    def __init__(self):
        self.waiting = deque()

    def raw(self, stretch):
        self.waiting.append((stretch.stop, time.perf_counter()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--picture")
    options = parser.parse_args()
    application, arrivals = app.application(), Arrivals()
    monitor = md.Monitor("sim://?channels=16&rate=10000", listeners=[arrivals])
    frames, delays, composed = [], [], [0]
    refresh, paint = LivePlots.refresh, LivePlots.paintEvent

    def timed_refresh(plots):
        """A frame counts once every lane has been drawn."""
        if not plots.is_behind:
            trails = plots.view.history.trails.values()
            composed[0] = min((min(trail.raw.stop, trail.provisional.stop) for trail in trails), default=0)
        refresh(plots)

    def timed_paint(plots, event):
        paint(plots, event)
        if plots.is_behind:
            return
        frames.append(now := time.perf_counter())
        while arrivals.waiting and arrivals.waiting[0][0] <= composed[0]:
            delays.append((now, now - arrivals.waiting.popleft()[1]))

    LivePlots.refresh, LivePlots.paintEvent = timed_refresh, timed_paint
    window = LiveWindow(monitor)
    window.resize(*map(int, options.size.split("x")))
    with monitor:
        window.show()
        app.keep_responsive(window)
        QTimer.singleShot(int(1000 * options.seconds), application.quit)
        application.exec()
        if options.picture:
            window.grab().save(options.picture)
    times = np.array([at for at in frames if at > frames[0] + SETTLING_SECONDS])
    waits = 1000 * np.array([delay for at, delay in delays if at >= times[0]])
    fewest = np.bincount((times - times[0]).astype(int))[:-1].min()
    print(f"{options.size} on {application.platformName()}")
    print(f"{(len(times) - 1) / np.ptp(times):.1f} frames a second; {fewest} in the worst second")
    print(
        "on screen after {:.0f} ms (median), {:.0f} (99%), {:.0f} (most)".format(*np.percentile(waits, [50, 99, 100]))
    )


if __name__ == "__main__":
    main()
