"""What the columns of lines of numbers are: their names and units, and which of them holds the time."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence

import numpy as np

from measdenoise.data.conventions import is_time_name, unit_in_name
from measdenoise.data.units import seconds_per
from measdenoise.errors import SettingsError
from measdenoise.live.source import LONGEST_NAME, UNIX_TIME, Block, Group, SourceOptions, numbered
from measdenoise.live.sources.text.fields import Row, fields_of, separator_of

STAMP_UNITS = {"clock": "s", "zoned": UNIX_TIME} | dict.fromkeys(("date", "moment"), UNIX_TIME.removesuffix(" UTC"))
_WITH_UNIT = re.compile(r"(.+?) ?[(\[]([^()\[\]]+)[)\]]")
_UNIT_APART = re.compile(r"(?<=[^\s)\]]) (?=[(\[])")
_STARTS_AS_A_ROW = re.compile(r"[-+(]?[\d.,:/ T-]*\d[-)Z]?")
_MEASURED = re.compile(r"[-+]?\d*[.,]\d+")  # A decimal number is no title, though a whole one can be.


def titles_in(text: str, separator: str | None) -> list[str]:
    """The fields of a line, if it may be the header of rows with this separator; otherwise an empty list."""
    text = text.lstrip("# ")
    if separator_of(text) != separator:  # A greeting of two words is no header.
        return []
    try:
        fields = fields_of(text if separator else _UNIT_APART.sub("", text), separator)
    except csv.Error:
        return []
    titles = [field[:LONGEST_NAME] for field in fields]
    is_text = any(titles) and all(map(str.isprintable, titles))
    is_text = is_text and not (_STARTS_AS_A_ROW.fullmatch(titles[0]) or any(map(_MEASURED.fullmatch, titles)))
    return titles if is_text else []


def find_header(texts: Sequence[str], row: Row) -> tuple[list[str], list[str]]:
    """Find the last header among `texts` that fits the row. Return its titles, and the lines that gave them."""
    count = len(row.numbers)
    fitting: list[tuple[list[str], str]] = []
    for text in texts:
        titles = titles_in(text, row.separator)
        # An empty last field comes from a closing separator, unless it is a unit below a line of as many names.
        if titles and not titles[-1] and not (fitting and len(titles) == len(fitting[-1][0])):
            titles.pop()
        if titles and len(titles) in (count, count - row.open_ended):
            fitting.append((titles, text))
    if not fitting:
        return [], []
    last, text = fitting[-1]
    names, above = fitting[-2] if len(fitting) > 1 else fitting[-1]
    if above == text or len(names) != len(last) or not _are_units(last, names):
        return last, [text]
    units = [unit.strip("()[]-") for unit in last]
    pairs = zip(names, units, strict=True)
    return [f"{name} ({unit})" if name and unit else name for name, unit in pairs], [above, text]


def _are_units(fields: list[str], above: list[str]) -> bool:
    pairs = zip(above, fields, strict=True)
    timed = any(is_time_name(name) and (unit in "-" or seconds_per(unit)) for name, unit in pairs)
    return timed or all(field[:1] in "([" for field in fields)


class Columns:
    """The columns of lines that are like `row`. `titles` are those of the header, if there is one."""

    def __init__(self, name: str, row: Row, titles: list[str], options: SourceOptions) -> None:
        self._row = row
        self._count = len(titles) or len(row.numbers) - row.open_ended
        self.titles = list(row.labels) if len(row.labels) == self._count else titles
        if row.labels and len(row.labels) + len(row.stamps) == self._count > len(row.labels):
            labels, stamped = iter(row.labels), dict(row.stamps)
            self.titles = ["time" if at in stamped else next(labels) for at in range(self._count)]
        split = [match.groups() if (match := _WITH_UNIT.fullmatch(title)) else (title, None) for title in self.titles]
        split = split or [("", None)] * self._count
        spare = numbered("ch", self._count)
        names = [own[:LONGEST_NAME] or spare[at] for at, (own, _) in enumerate(split)]
        units = [unit and unit[:LONGEST_NAME] for _, unit in split]
        self._times = self._find_time(names, options.time)
        time_units = None
        if self._times:
            at = self._times[0]
            stamp = dict(row.stamps).get(at)
            stated = options.time_units or units[at] or unit_in_name(names[at])
            time_units = STAMP_UNITS[stamp] if stamp else stated
        self._kept = [at for at in range(self._count) if at not in self._times]
        kept_names = tuple(names[at] for at in self._kept)
        kept_units = tuple(units[at] for at in self._kept)
        self.group = Group(name, kept_names, kept_units, timed=bool(self._times), time_units=time_units)

    @property
    def separator(self) -> str | None:
        return self._row.separator

    def fits(self, row: Row) -> bool:
        spare = len(row.numbers) - self._count
        return 0 <= spare <= row.open_ended and row.labels == self._row.labels and row.stamps == self._row.stamps

    def was_a_sample(self, text: str) -> bool:
        """True if a damaged line has these columns and some numbers, and no timestamp would show that it is missing."""
        fields = text.split(self.separator)
        return not self._times and len(fields) == self._count > 1 and any(map(_MEASURED.search, fields))

    def block(self, rows: list[Row], lost: int | None) -> Block:
        table = np.array([row.numbers[: self._count] for row in rows]).T
        return Block(self.group, table[self._kept], table[self._times].sum(0) if self._times else None, lost)

    def _find_time(self, names: list[str], given: str | None) -> list[int]:
        """The columns whose sum is the time. There are two if a date and a time of day stand apart."""
        if given is not None:
            numbers = [str(at) for at in range(len(names))]
            if len(names) < 2 or given not in (*names, *numbers):
                raise SettingsError(f"time={given!r} must name or number (from 0) one of several columns: {names[:8]}")
            return [(names if given in names else numbers).index(given)]
        stamps = self._row.stamps
        found = [at for at, _ in stamps] or [at for at, name in enumerate(names) if is_time_name(name)]
        found = found[: 1 + ([kind for _, kind in stamps[:2]] == ["date", "clock"])]
        return found if len(found) < len(names) else []
