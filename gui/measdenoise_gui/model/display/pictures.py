"""What each lane of the plots shows."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from measdenoise_gui.model.clock import Clock
from measdenoise_gui.model.display import quantities
from measdenoise_gui.model.display.timeline import SAMPLES, SECONDS
from measdenoise_gui.model.display.traces import Placement, Trace
from measdenoise_gui.model.layer import Layer
from measdenoise_gui.model.pyramid import FANOUT, Doubles
from measdenoise_gui.model.session import FEW_TRACKS, Session
from measdenoise_gui.model.track import Track
from measdenoise_gui.model.viewport import Range

BAND_ERRORS = 2  # the uncertainty band reaches this many standard errors to each side


class Kind(Enum):
    """What a lane plots. Each name but `SIGNAL`, in lower case, is also the name of a row of the fit."""

    SIGNAL = "Signal"
    DERIVATIVE = "Derivative"
    RESIDUAL = "Residual"
    NOISE = "Noise level"
    BANDWIDTH = "Bandwidth"


@dataclass
class Picture:
    """The traces of one lane.

    Attributes:
        traces: The traces from back to front. Each key is a role, such as "raw" or "band", which sets colour and style.
        pitch: The width in pixels of one column, which is the unit of the traces' `x`.
    """

    unit: str | None
    traces: dict[str, Trace] = field(default_factory=dict)
    pitch: float = 1.0

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest value that the lane's axis should hold, or NaN if there are none."""
        ends = [trace.limits for role, trace in self.traces.items() if role not in ("flags", "band")]
        lows, highs = np.reshape(ends, (-1, 2)).T
        return np.fmin.reduce(lows, initial=np.nan), np.fmax.reduce(highs, initial=np.nan)


class Composer:
    """Makes the pictures of one range of time. It reads only the pyramids, so a long range costs no more.

    If `coarse`, each column is two pixels wide, which halves the work.
    """

    def __init__(self, session: Session, shown: Range, columns: int, coarse: bool = False) -> None:
        self._session = session
        self._shown = shown
        self._columns = math.ceil(columns / 2) if coarse else columns
        self._pitch = columns / self._columns
        self._placements: dict[Clock, Placement] = {}

    def picture(self, track: Track, kind: Kind) -> Picture:
        picture = Picture(unit_of(track, kind), {}, self._pitch)
        placement, fit = self._placement(track), track.shown_fit

        def envelope(layer: Layer, row: str) -> Doubles:
            return layer.pyramid.envelope(placement.span, row)

        if kind is not Kind.SIGNAL:
            if fit and (row := kind.name.lower()) in fit.rows:
                picture.traces[row] = placement.curve(envelope(fit, row))
            return picture
        picture.traces["raw" if fit or track.compared else "alone"] = placement.curve(envelope(track.raw, "raw"))
        denoised = envelope(fit, "denoised") if fit else None
        if fit and denoised is not None and "std" in fit.rows:
            picture.traces["band"] = placement.area(denoised + np.outer([-1, 1], BAND_ERRORS * envelope(fit, "std")[1]))
        if track.compared:
            picture.traces["comparison"] = placement.curve(envelope(track.compared, "comparison"))
        if fit and denoised is not None:
            picture.traces["denoised"] = placement.curve(denoised)
            for row in fit.marks:
                if not np.isnan((marks := envelope(fit, row))[0]).all():
                    picture.traces[row] = placement.bars(marks)
        return picture

    def overview(self, track: Track) -> Picture:
        placement = self._placement(track)
        return Picture(None, {"raw": placement.curve(track.raw.pyramid.envelope(placement.span, "raw"))})

    def _placement(self, track: Track) -> Placement:
        if track.clock not in self._placements:
            low, high = self._session.own(track, self._shown)
            densest = FANOUT if len(self._session.tracks) <= FEW_TRACKS else 1  # bars are drawn much faster
            self._placements[track.clock] = Placement(track.clock, low, high, self._columns, densest)
        return self._placements[track.clock]


def unit_of(track: Track, kind: Kind) -> str | None:
    unit, timeline = track.channel.units, track.clock.timeline
    if kind is Kind.BANDWIDTH:
        return quantities.frequency_unit(timeline)
    if kind is Kind.DERIVATIVE and track.fit:
        per = {SECONDS: "s", SAMPLES: "sample"}.get(timeline.unit, "t") + "²" * (track.fit.settings.derivative == 2)
        return f"({unit})/{per}" if unit and "/" in unit else f"{unit or 1}/{per}"
    return unit
