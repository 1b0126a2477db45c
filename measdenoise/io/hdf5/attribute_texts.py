"""A channel's attributes as text, for people to read."""

from __future__ import annotations

from typing import Any

import numpy as np

from measdenoise.io.hdf5.attributes import decode, readable_attributes
from measdenoise.io.hdf5.channel import Channel
from measdenoise.io.hdf5.opening import open_input, reporting_damage

MOST_ELEMENTS = 12
MOST_LETTERS = 500


def read_attributes(channel: Channel) -> dict[str, dict[str, str]]:
    """The attributes of its dataset and of each group above it, innermost first, by path. Long values are cut."""
    place = channel.source.location
    names = place.dataset.split("/")
    paths = ["/".join(names[:count]) or "/" for count in range(len(names), 0, -1)]
    with open_input(place.file) as file, reporting_damage(place.file, f"the attributes of {place.dataset}"):
        return {path: {name: _text(value) for name, value in readable_attributes(file[path].id)} for path in paths}


def _text(value: Any) -> str:
    elements = np.ravel(value)
    text = ", ".join(decode(item) if isinstance(item, str | bytes) else str(item) for item in elements[:MOST_ELEMENTS])
    return text[:MOST_LETTERS] + " …" * (len(elements) > MOST_ELEMENTS or len(text) > MOST_LETTERS)
