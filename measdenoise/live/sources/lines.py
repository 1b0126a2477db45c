"""Lines of numbers, as loggers and microcontrollers print them."""

from __future__ import annotations

import codecs
import math
import re
from collections.abc import Iterator

import numpy as np

from measdenoise.errors import SettingsError
from measdenoise.hdf5.conventions import is_time_name, unit_in_name
from measdenoise.live.source import LONGEST_NAME, MOST_CHANNELS, Block, Group, Notice, SourceOptions, numbered

LONGEST_LINE = 2**18  # bytes
_LABEL = re.compile(r"(?<![^\s,;])([^\W\d][^\s,;:=]{0,99})\s?[:=]\s*")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_WITH_UNIT = re.compile(r"(.+?) ?[(\[]([^()\[\]]+)[)\]]")


class LineReader:
    """Turns bytes into blocks. A header, or two lines in a row that agree, settle how many columns there are."""

    def __init__(self, name: str, options: SourceOptions) -> None:
        self._name, self._options = name, options
        self._rest, self._overlong, self._cut_off = b"", False, False
        self._lost: int | None = 0
        self._header: str | None = None
        self._separator: str | None = None  # of the latest line
        self._first: tuple[list[str], list[float]] | None = None
        self._group: Group | None = None
        self._columns, self._time_column = 0, -1
        self._labels: list[str] = []
        self._rows: list[list[float]] = []
        self._skipped, self._reason = 0, ""

    def connect(self, midway: bool) -> None:
        """Lines have been missed, and if `midway`, perhaps the start of the next."""
        self._rest, self._cut_off, self._lost = b"", midway, None

    def take(self, data: bytes) -> Iterator[Block | Notice]:
        *lines, self._rest = (self._rest + data).replace(b"\r", b"\n").split(b"\n")
        for line in lines:
            if self._overlong or len(line) > LONGEST_LINE:
                self._skip(f"is longer than {LONGEST_LINE:,} bytes")
            elif text := line.removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip(" "):
                self._take_line(text)
            self._overlong = self._cut_off = False
        if len(self._rest) > LONGEST_LINE:
            self._rest, self._overlong = b"", True
        return self._gathered()

    def finish(self) -> Iterator[Block | Notice]:
        yield from self.take(b"\n")
        if self._first:
            self._settle(*self._first)
            yield from self._gathered()

    def _take_line(self, text: str) -> None:
        self._separator = _separator(text)
        labels = _LABEL.findall(text) if ":" in text or "=" in text else []
        numbers = _numbers(_LABEL.sub("", text) if labels else text)
        if numbers and text[-1] in ",;\t" and len(numbers) != self._columns and not self._header_names(len(numbers)):
            numbers.pop()  # a separator after every number, as a loop prints it
        if numbers is None:
            if not self._group:
                self._skipped += bool(self._header and not self._header.startswith("#"))
                self._header, self._reason = text, "is not numbers"
            elif text != self._header and not text.startswith("#"):
                self._skip(f"is not numbers: {text[:40]!r}")
        elif self._cut_off:
            return
        elif not self._group:
            self._take_early_line(labels, numbers)
        elif len(numbers) != self._columns or labels != self._labels:
            self._skip(f"does not have the {self._columns} columns of those before: {text[:40]!r}")
        else:
            self._rows.append(numbers)

    def _take_early_line(self, labels: list[str], numbers: list[float]) -> None:
        first, self._first = self._first, (labels, numbers)
        if len(numbers) > MOST_CHANNELS:
            self._first = first
            self._skip(f"has more than {MOST_CHANNELS:,} columns")
        elif first and (first[0], len(first[1])) == (labels, len(numbers)):
            self._settle(*first)
            self._rows.append(numbers)
        else:
            if first:
                self._skip("does not have the columns of the next")
            if len(numbers) > 1 and self._header_names(len(numbers)):
                self._settle(labels, numbers)

    def _header_names(self, count: int) -> list[str]:
        if _separator(self._header or "") != self._separator:  # as a greeting of two words is no header
            return []
        names = [name.strip('"')[:LONGEST_NAME] for name in _fields((self._header or "").lstrip("# "))]
        return names if len(names) == count and all(name and name.isprintable() for name in names) else []

    def _settle(self, labels: list[str], numbers: list[float]) -> None:
        self._first, self._labels, self._columns = None, labels, len(numbers)
        titles = labels if len(labels) == len(numbers) else self._header_names(len(numbers))
        if self._header and not self._header.startswith("#") and not self._header_names(len(numbers)):
            self._skip(f"is not numbers: {self._header[:40]!r}")
        split = [match.groups() if (match := _WITH_UNIT.fullmatch(title)) else (title, None) for title in titles]
        names = [name for name, _ in split] or list(numbered("ch", len(numbers)))
        units = [unit for _, unit in split] or [None] * len(numbers)
        self._time_column, time_units = self._find_time(names), None
        if timed := self._time_column >= 0:
            name, own = names.pop(self._time_column), units.pop(self._time_column)
            time_units = self._options.time_units or own or unit_in_name(name)
        self._group = Group(self._name, tuple(names), tuple(units), None, timed, time_units)
        self._rows.append(numbers)

    def _find_time(self, names: list[str]) -> int:
        given = self._options.time
        if given is None:
            found = [at for at, name in enumerate(names) if is_time_name(name)]
            return found[0] if found and len(names) > 1 else -1
        numbers = [str(at) for at in range(len(names))]
        if len(names) < 2 or given not in (*names, *numbers):
            raise SettingsError(f"time={given!r} must name or number (from 0) one of several columns: {names[:8]}")
        return (names if given in names else numbers).index(given)

    def _skip(self, reason: str) -> None:
        self._skipped, self._reason = self._skipped + 1, reason

    def _gathered(self) -> Iterator[Block | Notice]:
        if self._skipped:
            yield Notice(f"skipped a line that {self._reason}", self._skipped)
            self._skipped = 0
        if self._group and self._rows:
            columns, lost, self._rows, self._lost = np.array(self._rows).T, self._lost, [], 0
            t = columns[self._time_column] if self._group.timed else None
            yield Block(self._group, columns if t is None else np.delete(columns, self._time_column, 0), t, lost)


def _separator(text: str) -> str | None:
    """The first of semicolon, tab and comma that the line has parts it; else spaces do."""
    return next((mark for mark in ";\t," if mark in text), None)


def _fields(text: str) -> list[str]:
    return [field.strip(" ,") for field in text.split(_separator(text))]


def _numbers(text: str) -> list[float] | None:
    """An empty field is a missing value."""
    fields = _fields(_DECIMAL_COMMA.sub(".", text) if ";" in text or "\t" in text else text)
    try:
        return [float(field.strip('"')) if field else math.nan for field in fields] if any(fields) else None
    except ValueError:
        return None
