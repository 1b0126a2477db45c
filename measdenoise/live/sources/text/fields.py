"""Parsing one line of text into numbers."""

from __future__ import annotations

import csv
import math
import re
from datetime import UTC, datetime
from typing import Literal, NamedTuple

Stamp = Literal["date", "clock", "moment", "zoned"]  # A moment has a date and a clock, and "zoned" adds a zone.

MISSING = ("", "na", "n/a", "#n/a", "null", "none", "ovf")  # Arduino prints the last on overflow.
_NOT_A_VALUE = rf"(?!(?:nan|inf|{'|'.join(MISSING[1:])})\s)"
_LABEL = re.compile(rf"(?<![^\s,;]){_NOT_A_VALUE}([^\W\d][^\0-\x1f,;:=]{{0,99}}?) ?[:=] *", re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_DATE_THEN_CLOCK = re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d)")
_CLOCK = re.compile(r"(\d\d?):(\d\d):(\d\d(?:\.\d*)?)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T.+)?")


class Row(NamedTuple):
    """One parsed line.

    Attributes:
        numbers: NaN for a missing value. Dates are in seconds since 1970, and times of day in seconds.
        separator: What parts the fields; None for spaces.
        labels: The names in a line such as `oven:181.5,flow:2.03`.
        stamps: The position and kind of each column that holds a date or a time of day.
        open_ended: The line ends with its separator: either a value is missing, or a loop printed one after each.
    """

    numbers: list[float]
    separator: str | None
    labels: tuple[str, ...] = ()
    stamps: tuple[tuple[int, Stamp], ...] = ()
    open_ended: bool = False


def separator_of(text: str) -> str | None:
    """The first of semicolon, tab and comma that lies between fields; None for spaces."""
    unquoted = _QUOTED.sub("q", text) if '"' in text else text
    for part in (unquoted.rstrip(";\t"), unquoted):
        for mark in ";\t,":
            if mark in part:
                return mark
    return None


def fields_of(text: str, separator: str | None) -> list[str]:
    if '"' in text:
        fields = next(csv.reader([text], delimiter=separator or " ", skipinitialspace=True))
    else:
        fields = text.split(separator)
    return [field.strip().removesuffix(",") for field in fields]


def parse_row(text: str) -> Row:
    """Parse a line, or raise `ValueError` with a reason that can follow the words "a line that"."""
    separator = separator_of(text)
    try:
        return Row(list(map(float, text.split(separator))), separator)
    except ValueError:  # Anything but plain numbers takes the slow way.
        pass
    labels = tuple(_LABEL.findall(text)) if ":" in text or "=" in text else ()
    bare = _DATE_THEN_CLOCK.sub("T", _LABEL.sub("", text) if labels else text)
    try:
        fields = fields_of(bare.rstrip(";\t") if separator == "," else bare, separator)
    except csv.Error:
        raise ValueError("has a quotation that is too long") from None
    values = [_value(field) for field in fields or [""]]
    marks = {
        mark for field, (_, kind) in zip(fields, values, strict=False) for mark in ".," if mark in field and not kind
    }
    if len(marks) > 1:
        raise ValueError("has numbers with both points and commas, of which either may group thousands")
    stamps = tuple((at, kind) for at, (_, kind) in enumerate(values) if kind)
    open_ended = len(fields) > 1 and not fields[-1]
    return Row([number for number, _ in values], separator, labels, stamps, open_ended)


def _value(field: str) -> tuple[float, Stamp | None]:
    text = field.replace(",", ".").replace("−", "-")
    try:
        if clock := _CLOCK.fullmatch(text):
            return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]), "clock"
        if date := _DATE.fullmatch(text):
            moment = datetime.fromisoformat(text)
            kind: Stamp = "zoned" if moment.tzinfo else "moment" if date[1] else "date"
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), kind
        return math.nan if text.lower() in MISSING else float(text), None
    except ValueError:
        raise ValueError(f"has {field[:30]!r}, which is neither a number nor an ISO date") from None
