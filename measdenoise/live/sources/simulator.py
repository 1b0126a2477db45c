"""`sim://?channels=4&rate=1000`: a simulated instrument."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from measdenoise.data.arraytypes import Doubles
from measdenoise.errors import SettingsError
from measdenoise.live.source import MOST_CHANNELS, Block, Event, Group, SourceOptions
from measdenoise.live.sources.pacing import ticks
from measdenoise.live.sources.parameters import split_parameters

PERIOD = 24_000  # The signals repeat after this many samples. The noise does not.
MOST_VALUES = 1e8  # This is the limit for one second.
COPY_SHIFT = 700  # Channels that show the same signal are this many samples apart.
NOISE_POOL = 2**19


class Signal(NamedTuple):
    """`at` gives the true value at each sample number."""

    name: str
    unit: str
    noise: float
    at: Callable[[Doubles], Doubles]


SIGNALS = (
    Signal("temperature", "°C", 0.12, lambda k: 24 + 1.2 * np.sin(k * np.pi / 12_000) + 0.3 * np.sin(k * np.pi / 2400)),
    Signal("valve", "V", 0.3, lambda k: np.array([0, 2.5, 1, 4, 3, 0.5, 2, 3.5])[(k // 1500).astype(int) % 8]),
    Signal("vibration", "m/s^2", 0.15, lambda k: np.exp(-(k % 3000) / 700) * np.sin(k % 3000 * 0.03)),
    Signal("detector", "nA", 0.5, lambda k: 1 + (4 + k // 2000 % 3 * 2) * np.exp(-(((k % 2000 - 1000) / 70) ** 2))),
)


class Simulator:
    def __init__(self, location: str, options: SourceOptions) -> None:
        place, chosen = split_parameters(
            location, channels=(4, 1, MOST_CHANNELS), rate=(options.rate or 1000, 0.01, 1e7)
        )
        if place.strip("/"):
            raise SettingsError(f"sim://{location} must be like sim:// or sim://?channels=4&rate=1000")
        count = int(chosen["channels"])
        self._rate = float(chosen["rate"])
        if count * self._rate > MOST_VALUES:
            raise SettingsError(f"sim://{location}: the simulator makes at most {MOST_VALUES:g} values a second")
        kinds = [SIGNALS[row % len(SIGNALS)] for row in range(count)]
        suffixes = [f" {row // len(SIGNALS) + 1}" * (count > len(SIGNALS)) for row in range(count)]
        names = tuple(kind.name + suffix for kind, suffix in zip(kinds, suffixes, strict=True))
        self._group = Group("simulator", names, tuple(kind.unit for kind in kinds), self._rate)

    def read(self) -> Iterator[Event]:
        rng = np.random.default_rng()
        rows = len(self._group.channels)
        sent = 0
        longest = int(self._rate / 40) + 2  # No block has more samples than this.
        k = np.arange(PERIOD + longest, dtype=np.float64) % PERIOD
        signals = np.array([kind.at(k) for kind in SIGNALS], np.float32)
        # Drawing new noise would take most of a core at the highest rates, so each block is a random cut of a pool.
        pools = np.outer([kind.noise for kind in SIGNALS], rng.normal(size=NOISE_POOL)).astype(np.float32)
        buffer = np.empty(rows * longest, np.float32)
        for elapsed in ticks():
            count = int(elapsed * self._rate + 1e-6) + 1 - sent
            values = buffer[: rows * count].reshape(rows, count)
            for row, cut in enumerate(rng.integers(NOISE_POOL - count, size=rows).tolist() if count else ()):
                kind = row % len(SIGNALS)
                at = (sent + COPY_SHIFT * (row // len(SIGNALS))) % PERIOD
                np.add(signals[kind, at : at + count], pools[kind, cut : cut + count], out=values[row])
            sent += count
            yield Block(self._group, values) if count else None
