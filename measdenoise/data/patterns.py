"""Matching what a user wrote against the names of channels."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from measdenoise.errors import SettingsError

LONGEST_PATTERN = 1000
_COLUMN = re.compile(r"(.*)\[([\d, ]*:[\d, ]*)\]", re.DOTALL)


def split_column(name: str) -> tuple[str, list[str]]:
    """`imu[:,2]` as the dataset's name and its indices. A name without a column has no indices."""
    match = _COLUMN.fullmatch(name)
    return (match[1], match[2].replace(" ", "").split(",")) if match else (name, [])


def tidy(written: str) -> str:
    """A name as `info` prints it."""
    name, indices = split_column(written.strip("/"))
    return f"{name}[{','.join(indices)}]" if indices else name


def with_groups(name: str) -> list[str]:
    """A dataset's name and those of the groups above it, each of which selects it."""
    parts = name.split("/")
    return ["/".join(parts[:count]) for count in range(len(parts), 0, -1)]


class Patterns:
    """Names in which `*` and `?` are wild. Brackets are not, since names are full of them."""

    def __init__(self, written: Iterable[str]) -> None:
        self._literal: dict[str, list[int]] = {}
        self._wild: list[tuple[int, str]] = []
        for position, pattern in enumerate(map(tidy, written)):
            self._literal.setdefault(pattern, []).append(position)
            if "*" in pattern or "?" in pattern:
                if len(pattern) > LONGEST_PATTERN:
                    raise SettingsError(
                        f"the pattern {pattern!r:.40}… is above the limit of {LONGEST_PATTERN:,} letters"
                    )
                self._wild.append((position, pattern.replace("[", "[[]")))

    def matching(self, names: list[str]) -> tuple[int, ...]:
        """The positions of the patterns that match any of `names`, in order."""
        found = {position for name in names for position in self._literal.get(name, ())}
        found |= {position for position, pattern in self._wild if any(fnmatchcase(name, pattern) for name in names)}
        return tuple(sorted(found))
