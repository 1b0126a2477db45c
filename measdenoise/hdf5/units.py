"""Units of time and frequency, as files spell them."""

from __future__ import annotations

import math
import re
from datetime import UTC, datetime, timedelta

_PREFIXES = {"": 1.0, "milli": 1e-3, "micro": 1e-6, "nano": 1e-9, "pico": 1e-12}
_SECONDS = {
    **{prefix + word: size for prefix, size in _PREFIXES.items() for word in ("second", "seconds", "sec", "secs")},
    **{"s": 1.0, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "usec": 1e-6, "ns": 1e-9, "nsec": 1e-9, "ps": 1e-12},
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
_HERTZ = {
    **dict.fromkeys(("hz", "hertz", "1/s", "s/s", "sa/s", "sps", "samples/s", "fps"), 1.0),
    **dict.fromkeys(("khz", "kilohertz", "ks/s", "ksa/s", "ksps"), 1e3),
    **dict.fromkeys(("megahertz", "msa/s", "msps"), 1e6),
    **dict.fromkeys(("ghz", "gigahertz", "gs/s", "gsa/s", "gsps"), 1e9),
}
_HERTZ_BY_CASE = {"MHz": 1e6, "MS/s": 1e6, "mHz": 1e-3}
# ISO 8601, and the looser form of CF: "1990-1-1 0:0:0 -6:00".
_DATE = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?):(\d\d?)(?::(\d\d?(?:\.\d*)?))?)? ?(?:Z|UTC|GMT|([-+])(\d\d?):?(\d\d)?)?"
)
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*?)\s*")


def seconds_per(unit: str | None) -> float | None:
    """The seconds in a unit such as "ms" or "minutes since 2015-08-27"; None if it is not one of time."""
    spelling = (unit or "").lower().replace("µ", "u").replace("μ", "u")
    return _SECONDS.get(spelling.partition(" since ")[0].strip())


def hertz_per(unit: str) -> float | None:
    """The hertz in a unit such as "kHz"; None if it is not one of frequency, or could be milli as well as mega."""
    return _HERTZ_BY_CASE.get(unit) or _HERTZ.get(unit.lower())


def split_quantity(value: object) -> tuple[float, str]:
    """A number and the unit written with it, from 1e4 or "10 kHz". Anything else gives NaN."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value), ""
    match = _QUANTITY.fullmatch(value[:100]) if isinstance(value, str) else None
    return (float(match[1]), match[2]) if match else (math.nan, "")


def parse_date(text: str) -> datetime | None:
    """A date without a zone is in UTC."""
    if not (match := _DATE.fullmatch(text.strip())):
        return None
    hours, minutes, seconds, zone_hours, zone_minutes = (float(match[k] or 0) for k in (4, 5, 6, 8, 9))
    zone = (zone_hours * 60 + zone_minutes) * (-1 if match[7] == "-" else 1)
    try:
        day = datetime(int(match[1]), int(match[2]), int(match[3]), tzinfo=UTC)
        return day + timedelta(hours=hours, minutes=minutes - zone, seconds=seconds)
    except (ValueError, OverflowError):
        return None
