"""`sim://?channels=4&rate=1000`: an instrument that is not there."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from measdenoise.data.arraytypes import Doubles
from measdenoise.errors import SettingsError
from measdenoise.live.source import MOST_CHANNELS, Block, Event, Group, SourceOptions
from measdenoise.live.sources.pacing import ticks
from measdenoise.live.sources.parameters import split_parameters

PERIOD = 24_000  # samples after which the signals repeat; the noise does not
MOST_VALUES = 1e8  # a second
NOISE_POOL = 2**19

# Name, unit, noise level, and the signal at each sample number.
SIGNALS: tuple[tuple[str, str, float, Callable[[Doubles], Doubles]], ...] = (
    ("temperature", "°C", 0.12, lambda k: 24 + 1.2 * np.sin(k * np.pi / 12_000) + 0.3 * np.sin(k * np.pi / 2400)),
    ("valve", "V", 0.3, lambda k: np.array([0, 2.5, 1, 4, 3, 0.5, 2, 3.5])[(k // 1500).astype(int) % 8]),
    ("vibration", "m/s^2", 0.15, lambda k: np.exp(-(k % 3000) / 700) * np.sin(k % 3000 * 0.03)),
    ("detector", "nA", 0.5, lambda k: 1 + (4 + k // 2000 % 3 * 2) * np.exp(-(((k % 2000 - 1000) / 70) ** 2))),
)


class Simulator:
    def __init__(self, location: str, options: SourceOptions) -> None:
        place, chosen = split_parameters(
            location, channels=(4, 1, MOST_CHANNELS), rate=(options.rate or 1000, 0.01, 1e7)
        )
        if place.strip("/"):
            raise SettingsError(f"sim://{location} must be like sim:// or sim://?channels=4&rate=1000")
        count, self._rate = int(chosen["channels"]), float(chosen["rate"])
        if count * self._rate > MOST_VALUES:
            raise SettingsError(f"sim://{location}: the simulator makes at most {MOST_VALUES:g} values a second")
        kinds = [SIGNALS[row % len(SIGNALS)] for row in range(count)]
        suffixes = [f" {row // len(SIGNALS) + 1}" * (count > len(SIGNALS)) for row in range(count)]
        names = tuple(kind[0] + suffix for kind, suffix in zip(kinds, suffixes, strict=True))
        self._group = Group("simulator", names, tuple(kind[1] for kind in kinds), self._rate)

    def read(self) -> Iterator[Event]:
        rng, rows, sent = np.random.default_rng(), len(self._group.channels), 0
        longest = int(self._rate / 40) + 2
        k = np.arange(PERIOD + longest, dtype=np.float64) % PERIOD
        signals = np.array([signal(k) for *_, signal in SIGNALS], np.float32)
        # Drawing new noise would take most of a core at the highest rates, so each block is a random cut of a pool.
        pools = np.outer([kind[2] for kind in SIGNALS], rng.normal(size=NOISE_POOL)).astype(np.float32)
        buffer = np.empty(rows * longest, np.float32)
        for elapsed in ticks():
            count = int(elapsed * self._rate + 1e-6) + 1 - sent
            values = buffer[: rows * count].reshape(rows, count)
            for row, cut in enumerate(rng.integers(NOISE_POOL - count, size=rows).tolist() if count else ()):
                kind, at = row % len(SIGNALS), (sent + 700 * (row // len(SIGNALS))) % PERIOD
                np.add(signals[kind, at : at + count], pools[kind, cut : cut + count], out=values[row])
            sent += count
            yield Block(self._group, values) if count else None
