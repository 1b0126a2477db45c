"""The `?name=value&…` at the end of an address."""

from __future__ import annotations

from urllib.parse import parse_qsl

from measdenoise.errors import SettingsError
from measdenoise.settings import check_number


def split_parameters(location: str, **allowed: tuple[float, float, float]) -> tuple[str, dict[str, float]]:
    """`allowed` gives each parameter's default, least and greatest value."""
    place, _, query = location.partition("?")
    found = {name: default for name, (default, _, _) in allowed.items()}
    for name, text in parse_qsl(query, keep_blank_values=True):
        if name not in allowed:
            raise SettingsError(f"{location}: there is no parameter {name!r}, only {' and '.join(allowed)}")
        try:
            found[name] = float(text)
        except ValueError:
            raise SettingsError(f"{location}: {name}={text!r} must be a number") from None
        check_number(name, found[name], *allowed[name][1:])
    return place, found
