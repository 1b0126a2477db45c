"""One group's way through the engine: gaps, timestamps, and values that must be final early."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measdenoise.engine.inputs import NOT_A_TIME
from measdenoise.engine.stream import Stream
from measdenoise.live.events import Stretch
from measdenoise.live.source import Group
from measdenoise.result import DIAGNOSTIC_STEP, Result
from measdenoise.settings import Settings


class Denoiser:
    """Attributes:
    received, done: The numbers of the next sample to come, and of the first that is not final.
    """

    def __init__(self, group: Group, settings: Settings, threads: int | None) -> None:
        self._group = group
        self._by_timestamps = group.timed and not group.rate
        time_base = {"time_unit": group.time_unit} if self._by_timestamps else {"rate": group.rate}
        self._keywords: dict[str, Any] = {"threads": threads, **time_base, **vars(settings)}
        self._restart(0)

    def push(self, stretch: Stretch) -> Iterator[Stretch]:
        """Yields what is now final. Samples left out since the last push are a gap."""
        missing = stretch.start - self.received
        if missing > self._stream.margin or (missing and not self.received):
            yield from self.settle(self.received)  # nothing reaches across such a gap
            self._restart(stretch.start)
        elif missing:
            t = None
            if stretch.t is not None and self._times is not None:
                t = _times_between(self._times[-1], stretch.t[0], missing)
            yield from self._push(np.full((len(stretch.values), missing), np.nan, np.float32), t)
        yield from self._push(stretch.values, stretch.t)

    def preview(self) -> Stretch:
        """All that is not final, and at least enough to hold a noise level."""
        result = self._stream.preview(max(self.received - self.done, DIAGNOSTIC_STEP))
        return Stretch(self._group, result.start, result.values, result=result)

    def settle(self, stop: int, preview: Stretch | None = None) -> Iterator[Stretch]:
        """Make the samples before `stop` final, as all that has been pushed shows them."""
        if stop > self.done and (result := (preview or self.preview()).result):
            yield self._final(result, stop)

    def _restart(self, start: int) -> None:
        self._stream = Stream(start=start, **self._keywords)
        self.received = self.done = start
        self._times: NDArray[Any] | None = None  # the newest, back to `done` at least

    def _push(self, values: NDArray[Any], t: NDArray[Any] | None) -> Iterator[Stretch]:
        result = self._stream.push(values, t if self._by_timestamps else None)
        if t is not None:
            kept = self._times is not None and self.received > self.done
            self._times = np.concatenate([self._times[self.done - self.received :], t]) if kept else t  # type: ignore[index]
        self.received += values.shape[1]
        if (stop := result.start + result.values.shape[1]) > self.done:
            yield self._final(result, stop)

    def _final(self, result: Result, stop: int) -> Stretch:
        start, self.done = self.done, stop
        result = _cut(result, start, stop)
        t = None if self._times is None else self._times[start - self.received :][: stop - start]
        return Stretch(self._group, start, result.values, t, result)


def _times_between(before: Any, after: Any, count: int) -> NDArray[Any]:
    if NOT_A_TIME in (before, after):
        return np.full(count, NOT_A_TIME)
    return np.asarray(before + (np.arange(1, count + 1) / (count + 1) * (after - before)).astype(after.dtype))


def _cut(result: Result, start: int, stop: int) -> Result:
    """The tally has no time axis, so it stays that of the whole `result`."""

    def columns(record: object, span: slice) -> dict[str, Any]:
        return {name: array[..., span] for name, array in vars(record).items() if isinstance(array, np.ndarray)}

    described = slice(*np.searchsorted(result.diagnostics.sample, (start, stop)))
    diagnostics = replace(result.diagnostics, **columns(result.diagnostics, described))
    arrays = columns(result, slice(start - result.start, stop - result.start))
    del arrays["tally"]
    return replace(result, **arrays, diagnostics=diagnostics, start=start)
