"""Units of time, frequency and angle, as files spell them."""

from __future__ import annotations

import math
import re
from datetime import UTC, datetime, timedelta

_PREFIXES = {"": 1.0, "milli": 1e-3, "micro": 1e-6, "nano": 1e-9, "pico": 1e-12, "femto": 1e-15}
_SECONDS = {
    **{prefix + word: size for prefix, size in _PREFIXES.items() for word in ("second", "seconds", "sec", "secs")},
    **{"s": 1.0, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "usec": 1e-6, "ns": 1e-9, "nsec": 1e-9, "ps": 1e-12},
    **{"psec": 1e-12, "fs": 1e-15},
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
_HERTZ = {
    **dict.fromkeys(("hz", "hertz", "1/s", "s/s", "sa/s", "sps", "samples/s", "fps"), 1.0),
    **dict.fromkeys(("s-1", "s^-1", "1/sec", "samples/sec", "samples/second", "samples per second"), 1.0),
    **dict.fromkeys(("khz", "kilohertz", "ks/s", "ksa/s", "ksps"), 1e3),
    **dict.fromkeys(("megahertz", "msa/s", "msps"), 1e6),
    **dict.fromkeys(("ghz", "gigahertz", "gs/s", "gsa/s", "gsps"), 1e9),
}
_HERTZ_BY_CASE = {"MHz": 1e6, "MS/s": 1e6, "mHz": 1e-3}
# A compass point makes a degree an angle. "degC", "degrees_K" and the like are temperatures, and match nothing here.
_DEGREES = re.compile(
    r"(°|º|degs?|(angular|arc|decimal)?[ _]?degrees?)[ _]?(true|t|magnetic|mag|east|e|west|w|north|n)?"
)
_RADIANS = re.compile(r"rads?|radians?")
# ISO 8601, and the looser forms of CF: "1990-1-1 0:0:0 -6:00", "1990-1-1 0:0:0 0:00".
_DATE = re.compile(
    r"""(?P<year>\d{4})-(?P<month>\d\d?)-(?P<day>\d\d?)
    (?:[ T](?P<hours>[01]?\d|2[0-4])(?::(?P<minutes>[0-5]?\d)(?::(?P<seconds>(?:[0-5]?\d|60)(?:\.\d*)?))?)?)?
    (?:\ ?(?:Z|UTC|GMT)|\ 0?0:00|\ ?(?P<sign>[-+])(?P<zone_hours>1[0-4]|0?\d)(?::?(?P<zone_minutes>[0-5]\d))?)?""",
    re.VERBOSE | re.IGNORECASE,
)
_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(.*)")
_OTHER_UNITS = re.compile(r"[munpµμ]?S|H|D|FS")  # siemens, henry, debye, full scale; but "mS" is also a slip for "ms"
LONGEST_QUANTITY = 100
LOWEST_RATE, HIGHEST_RATE = 1e-30, 1e30  # in Hz; beyond them, times and derivatives overflow


def seconds_per(unit: str | None) -> float | None:
    """The seconds in a unit such as "ms" or "minutes since 2015-08-27"; None if it is not one of time."""
    spelling = (unit or "").lower().replace("µ", "u").replace("μ", "u")
    return _SECONDS.get(_bare(spelling.partition(" since ")[0]))


def is_time_unit(unit: str) -> bool:
    """True if the unit alone shows that it is one of time. So "µS" counts as a conductance."""
    return counts_from_date(unit) or bool(seconds_per(unit) and not _OTHER_UNITS.fullmatch(_bare(unit)))


def counts_from_date(unit: str | None) -> bool:
    return " since " in (unit or "").lower()


def hertz_per(unit: str) -> float | None:
    """The hertz in a unit such as "kHz"; None if it is not one of frequency, or could be milli as well as mega."""
    return _HERTZ_BY_CASE.get(_bare(unit)) or _HERTZ.get(_bare(unit).lower())


def one_turn_in(unit: str | None) -> float | None:
    """The size of a whole turn in a unit such as "deg"; None if it is not one of angle."""
    spelling = _bare(unit or "").lower()
    return 360.0 if _DEGREES.fullmatch(spelling) else math.tau if _RADIANS.fullmatch(spelling) else None


def split_quantity(value: object) -> tuple[float, str]:
    """A number and the unit written with it, from 1e4 or "10 kHz". Anything else gives NaN."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value), ""
    match = _QUANTITY.fullmatch(value.strip()) if isinstance(value, str) and len(value) <= LONGEST_QUANTITY else None
    return (float(match[1]), match[2].strip()) if match else (math.nan, "")


def parse_date(text: str) -> datetime | None:
    """The date that a text gives, or None. A date without a zone is in UTC."""
    if not (match := _DATE.fullmatch(" ".join(text.split()))):
        return None
    clock = {name: float(match[name] or 0) for name in ("hours", "minutes", "seconds")}
    zone = timedelta(hours=int(match["zone_hours"] or 0), minutes=int(match["zone_minutes"] or 0))
    try:
        day = datetime(int(match["year"]), int(match["month"]), int(match["day"]), tzinfo=UTC)
        return day + timedelta(**clock) + (zone if match["sign"] == "-" else -zone)
    except (ValueError, OverflowError):
        return None


def _bare(unit: str) -> str:
    return unit.strip().strip("[]()").strip()
