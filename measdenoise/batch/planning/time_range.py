"""Finding the samples that lie in a range of time."""

from __future__ import annotations

import math
from bisect import bisect_left
from datetime import UTC, date, datetime
from numbers import Real
from typing import Any

import numpy as np

from measdenoise.data.channels import ChannelGroup, Reader
from measdenoise.errors import SettingsError

SCAN = 2**20
ROUNDING = 1e-6  # of a step: 0.3 s is sample 3 at 10 Hz, however either is rounded

Moment = float | datetime
TimeRange = tuple[Moment, Moment]


def check_time_range(given: Any) -> TimeRange | None:
    if given is None:
        return None
    try:
        if not isinstance(given, tuple | list):
            raise TypeError
        start, stop = (_moment(end, unset) for end, unset in zip(given, (-math.inf, math.inf), strict=True))
    except (TypeError, ValueError, OverflowError):
        raise SettingsError(f"time_range={given!r:.80} must be a start and a stop, in seconds or as dates") from None
    if type(start) is type(stop) and _in_utc(start) >= _in_utc(stop):
        raise SettingsError(f"time_range={given!r:.80} must start before it stops")
    return start, stop


def samples_within(reader: Reader, time_range: TimeRange) -> range:
    """From the first sample with start <= time < stop to the last. Timestamps need not be in order."""
    group, samples = reader.group, reader.group.layout.samples
    start, stop = (_on_axis(group, moment) for moment in time_range)
    if not group.timestamps:
        zero, hertz = (group.rate.start, group.rate.hertz) if group.rate else (0.0, 1.0)
        return range(*(bisect_left(range(samples), (end - zero) * hertz - ROUNDING) for end in (start, stop)))
    first, last = samples, 0
    for begin in range(0, samples, SCAN):
        times = reader.times(begin, min(begin + SCAN, samples))
        inside = np.flatnonzero((times >= start) & (times < stop))
        if inside.size:
            first, last = min(first, begin + int(inside[0])), begin + int(inside[-1]) + 1
    return range(first, last)


def _moment(given: Any, unset: float) -> Moment:
    if given is None:
        return unset
    if isinstance(given, Real) and not isinstance(given, bool) and not math.isnan(given):
        return float(given)
    return datetime.fromisoformat(given.isoformat() if isinstance(given, date) else given)


def _in_utc(moment: Any) -> Any:
    return moment.replace(tzinfo=UTC) if isinstance(moment, datetime) and not moment.tzinfo else moment


def _on_axis(group: ChannelGroup, moment: Moment) -> float:
    """A moment in the unit of the group's own time axis."""
    stamps = group.timestamps
    if isinstance(moment, datetime):
        if not (stamps and stamps.date_of_zero):
            raise SettingsError("its time axis is not tied to a date; give the time range in seconds")
        if not stamps.seconds_per_unit:
            raise SettingsError("its time axis has no unit of known length; give the time range in its own numbers")
        if moment.tzinfo and not stamps.date_of_zero.tzinfo:
            raise SettingsError("its dates are in local time, of no stated zone; give the time range without a zone")
        moment = float((_in_utc(moment) - _in_utc(stamps.date_of_zero)).total_seconds())
    if not (stamps and stamps.seconds_per_unit):
        return moment
    unit = stamps.seconds_per_unit
    return moment * round(1 / unit) if unit < 1 else moment / unit
