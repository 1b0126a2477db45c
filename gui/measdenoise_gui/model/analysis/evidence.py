"""What is measured about the view: the sample under the pointer, statistics and spectra."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

import measdenoise as md
from measdenoise.measure import Statistics, welch
from measdenoise_gui.model.clock import nearest_sample
from measdenoise_gui.model.layer import MEASURED, PIECE, Layer
from measdenoise_gui.model.pyramid import Doubles
from measdenoise_gui.model.session import Session
from measdenoise_gui.model.track import Fit, Track
from measdenoise_gui.model.viewport import Range

PAUSE = 0.15  # seconds of rest before costly evidence is gathered, so that it never slows a drag
SPECTRUM_PIECES = 4  # the spectrum of a long view is estimated from this many pieces of it
NOISE_SPOTS = 3  # the noise model's spectrum is the mean of this many places in the view
RECOUNTS_PER_SECOND = 2  # how often the statistics are renewed while samples are still coming in

Finding = TypeVar("Finding")


@dataclass(frozen=True, eq=False)
class Reading:
    """The values of one sample, by row. `position` is on the track's own time axis."""

    track: Track
    sample: int
    position: float
    values: dict[str, float]


@dataclass(frozen=True)
class Measurement:
    """The statistics of a range, by row. `complete` is False while part of it is still being read or denoised."""

    track: Track
    samples: range
    statistics: dict[str, Statistics]
    complete: bool
    cursors: tuple[Reading, Reading] | None


@dataclass(frozen=True)
class Spectra:
    """The spectra of the range in view.

    Attributes:
        curves: The frequencies and the one-sided amplitude density for each role, such as "raw" or "denoised".
        sampled: Whether the range was so long that only pieces of it were used.
    """

    track: Track
    curves: dict[str, tuple[Doubles, Doubles]] = field(default_factory=dict)
    sampled: bool = False


@dataclass(frozen=True, eq=False)
class GcvWindow:
    """The network that GCV fits around one sample. `window` and `centres` are on the track's own time axis."""

    track: Track
    inspection: md.Inspection
    window: Range
    centres: Doubles


class Question(Generic[Finding]):
    """A call of `work` on a worker thread, which is repeated whenever its arguments change.

    The call waits until the arguments have stayed the same for `pause` seconds. Its latest result is in `answer`, and
    `pending` is True while a newer call has yet to start.
    """

    def __init__(self, session: Session, work: Callable[..., Finding | None], pause: float) -> None:
        self.answer: Finding | None = None
        self._errands = session.errands
        self._work = work
        self._pause = pause
        self._wanted: tuple[Any, ...] | None = None
        self._asked: object = None
        self._since = 0.0
        self.pending = False

    def ask(self, arguments: tuple[Any, ...] | None, revision: int = 0) -> None:
        """Set the arguments, or withdraw the question with None. A new `revision` repeats the call without a pause."""
        topic = self._work.__name__
        if arguments != self._wanted:
            self._wanted, self._since = arguments, time.monotonic()
        self.pending = arguments is not None and (arguments, revision) != self._asked
        if arguments is None:
            self._errands.drop(topic)
            self.answer = self._asked = None
        elif self.pending and time.monotonic() - self._since >= self._pause and not self._errands.busy(topic):
            self._asked = arguments, revision
            self._errands.start(topic, partial(self._attempt, arguments), partial(setattr, self, "answer"))

    def _attempt(self, arguments: tuple[Any, ...]) -> Finding | None:
        with suppress(md.MeasdenoiseError):  # the plots report what is wrong with the file or the settings
            return self._work(*arguments)
        return None


class Evidence:
    """The questions that the readouts and the evidence panel keep asking about the view.

    Attributes:
        pointer: The track under the mouse and the position on the shared time axis, or None.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self.pointer: tuple[Track, float] | None = None
        self._inspected: tuple[Track, float] | None = None
        self._revision = 0
        self.reading = Question(session, read_sample, 0)
        self.cursors = Question(session, read_cursors, 0)
        self.network = Question(session, inspect_window, PAUSE / 3)
        self.measurement = Question(session, measure, PAUSE)
        self.spectra = Question(session, find_spectra, PAUSE)

    @property
    def pending(self) -> bool:
        questions = self.reading, self.cursors, self.network, self.measurement, self.spectra
        return any(question.pending for question in questions)

    def tick(self, wanted: bool = True) -> None:
        """Bring the questions up to date. Unless `wanted`, only the samples at the pointer and cursors are read."""
        session, viewport = self._session, self._session.viewport
        reading = pair = network = measurement = spectra = None
        if self.pointer and self.pointer[0] in session.tracks:
            track, position = self._inspected = self.pointer
            reading = track, _usable(track), position - session.offset(track)
        active = session.active
        cursors = session.own(active, viewport.cursors) if active and viewport.cursors else None
        if active and cursors:
            pair = active, _usable(active), cursors
        if active and wanted:
            track, position = self._place_to_inspect(active)
            if track.fit and not track.fit.failure:
                network = track, track.fit, position - session.offset(track)
            layers = _usable(active)
            measurement = active, layers, session.own(active, viewport.selection), cursors
            spectra = active, layers, session.own(active, viewport.range)
            if not (self.measurement.answer and self.measurement.answer.complete):
                filling = session.errands.busy("read", "denoise")  # when this ends, the revision changes once more
                self._revision = int(RECOUNTS_PER_SECOND * time.monotonic()) if filling else 0
        self.reading.ask(reading)
        self.cursors.ask(pair)
        self.network.ask(network)
        self.measurement.ask(measurement, self._revision)
        self.spectra.ask(spectra)

    def _place_to_inspect(self, active: Track) -> tuple[Track, float]:
        """Return where the pointer last was if that is still in view, and otherwise the middle of the active track."""
        viewport = self._session.viewport
        if self._inspected:
            track, position = self._inspected
            if track in self._session.tracks and viewport.range[0] <= position <= viewport.range[1]:
                return track, position
        self._inspected = None
        return active, viewport.at(0.5)


def _usable(track: Track) -> list[Layer]:
    """Return the layers that can be read. Damage in one part of the file leaves the rest of a layer usable."""
    computed = (layer for layer in (track.fit, track.compared) if layer)
    return [track.raw, *(layer for layer in computed if isinstance(layer.failure, md.InputError | None))]


def read_sample(track: Track, layers: list[Layer], position: float) -> Reading | None:
    sample = nearest_sample(track.clock, position)
    if sample is None:
        return None
    values = {row: float(layer.exact(sample, sample + 1, row)[0]) for layer in layers for row in layer.rows}
    return Reading(track, sample, float(track.clock.read(sample, sample + 1)[0][0]), values)


def read_cursors(track: Track, layers: list[Layer], cursors: Range) -> tuple[Reading, Reading] | None:
    a, b = (read_sample(track, layers, position) for position in cursors)
    return (a, b) if a and b else None


def inspect_window(track: Track, fit: Fit, position: float) -> GcvWindow | None:
    sample = nearest_sample(track.clock, position)
    if sample is None:
        return None
    inspection = fit.inspect(sample)
    first, last = max(inspection.window.start, 0), min(inspection.window.stop, fit.samples)
    positions = track.clock.read(first, last)[0]
    centres = np.interp(inspection.centres, np.arange(first, last), positions, np.nan, np.nan)
    return GcvWindow(track, inspection, (positions[0], positions[-1]), centres[~np.isnan(centres)])


def measure(track: Track, layers: list[Layer], selection: Range, cursors: Range | None) -> Measurement:
    samples = track.clock.between(*selection)
    found = {
        row: layer.statistics(samples.start, samples.stop, row)
        for layer in layers
        for row in layer.rows
        if row in MEASURED
    }
    return Measurement(
        track,
        samples,
        {row: statistics for row, (statistics, _) in found.items()},
        all(complete for _, complete in found.values()),
        read_cursors(track, layers, cursors) if cursors else None,
    )


def find_spectra(track: Track, layers: list[Layer], shown: Range) -> Spectra:
    samples = track.clock.between(*shown)
    sampled = len(samples) > (SPECTRUM_PIECES + 1) * PIECE
    parts = [(samples.start, samples.stop)]
    if sampled:
        pieces = np.linspace(-(-samples.start // PIECE), samples.stop // PIECE - 1, SPECTRUM_PIECES).astype(int)
        parts = [(piece * PIECE, (piece + 1) * PIECE) for piece in pieces.tolist()]
    if len(samples) < 2:
        return Spectra(track)
    clocks = [track.clock.read(*part) for part in parts]
    gaps = np.concatenate([np.append(True, gaps[1:]) for _, gaps in clocks])
    steps = np.abs(np.diff(np.concatenate([positions for positions, _ in clocks])))[~gaps[1:]]
    rows = {layer.rows[0]: np.concatenate([layer.exact(*part, layer.rows[0]) for part in parts]) for layer in layers}
    found = welch(np.array(list(rows.values())), gaps) if rows else None
    if not found or not np.nansum(steps):
        return Spectra(track)
    powers = {role: (found.frequencies, power) for role, power in zip(rows, found.power, strict=True)}
    for fit in (layer for layer in layers if isinstance(layer, Fit)):
        powers |= _noise_model(fit, samples)
    step = float(np.nanmean(steps))
    return Spectra(track, {role: (f / step, np.sqrt(2 * step * power)) for role, (f, power) in powers.items()}, sampled)


def _noise_model(fit: Fit, samples: range) -> dict[str, tuple[Doubles, Doubles]]:
    """Return the noise spectrum that the fit assumes, under the role "model", or nothing if it has none here."""
    inspections = []
    for spot in range(1, 2 * NOISE_SPOTS, 2):
        with suppress(md.DataError):  # in a long hole
            inspections.append(fit.inspect(samples[spot * len(samples) // (2 * NOISE_SPOTS)]))
    if not inspections:
        return {}
    return {"model": (inspections[0].noise_frequencies, np.mean([found.noise_power for found in inspections], 0))}
