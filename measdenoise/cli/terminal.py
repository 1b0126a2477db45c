"""Printing text that came from files, without letting it control the terminal."""

from __future__ import annotations

import sys
from collections.abc import Sequence


def printable(text: object) -> str:
    """The text as one line, with control characters spelt out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def say(text: object = "") -> None:
    print(printable(text))


def complain(problem: object) -> None:
    sys.stdout.flush()
    print(f"measdenoise: {printable(problem)}", file=sys.stderr)


def table_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def say_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    for line in table_lines(rows):
        print(indent + line)


def hertz(value: float, digits: int) -> str:
    """A frequency with an SI prefix."""
    rounded = float(f"{value:.{digits}g}")
    prefixes = ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""), (1e-3, "m"), (1e-6, "µ"))
    size, prefix = next((entry for entry in prefixes if rounded >= entry[0]), (1, ""))
    return f"{rounded / size:.{digits}g} {prefix}Hz"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
