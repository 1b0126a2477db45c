"""One denoising job: its settings and time base, and how its samples are divided into blocks."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measdenoise.arraytypes import Doubles
from measdenoise.engine.block import context, process
from measdenoise.engine.cleaning import Block
from measdenoise.engine.inputs import Rows, Times
from measdenoise.engine.memory import Remembered
from measdenoise.engine.noise.model import CELL
from measdenoise.engine.threads import default_threads, run_all
from measdenoise.errors import SettingsError
from measdenoise.result import DIAGNOSTIC_STEP, Diagnostics, Flag, Result
from measdenoise.settings import NoiseProfile, Settings, check_number, check_positive

# Samples in all channels of a block. Threads wait for the interpreter less in long blocks, but each holds more memory.
BLOCK = {"gcv": 1 << 19, "adaptive": 1 << 18}
TIMED_BLOCK = 1 << 18  # uneven samples take several times the memory
SMALLEST_SHARED_BLOCK = 1 << 14  # less is not worth another thread
# A stream remembers its work for groups of channels, and goes through them in steps. A long push has no need to.
LARGEST_GROUP, LONGEST_STEP, LONG_PUSH = 32, 4 * CELL, 16 * CELL

Memories = dict[int, Remembered | None]  # by each group's first row
Task = tuple[slice, list[int]]  # channels, and the bounds of blocks to be worked in turn

_DIAGNOSTICS = ("noise", "dof", "bandwidth", "lam", "width")


@dataclass(frozen=True)
class Job:
    """Attributes:
    seconds: Seconds per unit of the timestamps if `timed`, else per sample; None if unknown.
    channels, axis: The shape of the input without its time axis, and where that axis was.
    """

    settings: Settings
    seconds: float | None
    timed: bool
    channels: tuple[int, ...]
    axis: int
    threads: int

    @cached_property
    def context(self) -> tuple[int, int]:
        return context(self.settings, None if self.timed else self.seconds, self.timed)

    def run(
        self, raw: Rows, t: Times | None, origin: int, first: int, last: int, masked: bool,
        memories: Memories | None = None, final: bool = False,
    ) -> Result:  # fmt: skip
        """Denoise samples `first` to `last`. `raw` starts at sample `origin`, and its ends count as the record's.

        A stream passes its `memories`. If the samples are `final`, those are brought up to `last`.
        """
        rows = len(raw)
        entry = -(-first // DIAGNOSTIC_STEP)
        samples = np.arange(entry * DIAGNOSTIC_STEP, last, DIAGNOSTIC_STEP)
        extras = [name for name in ("std", "derivative") if getattr(self.settings, name)]
        arrays: dict[str, NDArray[Any]] = {name: np.empty((rows, last - first)) for name in ("values", *extras)}
        arrays["flags"] = np.empty((rows, last - first), np.uint8)
        arrays |= {name: np.empty((rows, len(samples))) for name in _DIAGNOSTICS}

        def work(task: Task) -> None:
            channels, bounds = task
            remembered = (
                memories.pop(channels.start, None) if memories and final else (memories or {}).get(channels.start)
            )
            for a, b in pairwise(bounds):
                own, entries = (
                    slice(a - first, b - first),
                    slice(*(-(-each // DIAGNOSTIC_STEP) - entry for each in (a, b))),
                )
                into = {
                    name: array[channels, entries if name in _DIAGNOSTICS else own] for name, array in arrays.items()
                }
                remembered = process(self.block(raw, t, origin, channels, a, b), self.settings, into, remembered, final)
            if memories is not None and final:
                memories[channels.start] = remembered

        if rows and last > first:
            if memories and last - first >= LONG_PUSH:
                memories.clear()
            if last - first >= LONG_PUSH or not (final or memories):
                memories, final, tasks = None, False, self._tasks(rows, first, last, raw.shape[1])
            else:
                tasks = self._groups(
                    rows, [*range(first - first % CELL, last, LONGEST_STEP)][1:] if final else [], first, last
                )
            run_all(work, tasks, self.threads if rows * (last - first) >= 2 * SMALLEST_SHARED_BLOCK else 1)
        shaped = {name: self._shaped(array) for name, array in arrays.items()}
        if masked:
            hidden = shaped["flags"] & (Flag.MISSING | Flag.FILLED) == Flag.MISSING
            shaped |= {name: np.ma.array(shaped[name], mask=hidden.copy()) for name in ("values", *extras)}
        unit = "Hz" if self.seconds else "1/t" if self.timed else "1/sample"
        diagnostics = Diagnostics(samples, **{name: shaped[name] for name in _DIAGNOSTICS}, bandwidth_unit=unit)
        return Result(
            shaped["values"],
            shaped.get("std"),
            shaped.get("derivative"),
            shaped["flags"],
            diagnostics,
            first,
            self.axis,
        )

    def block(self, raw: Rows, t: Times | None, origin: int, channels: slice, first: int, last: int) -> Block:
        spectra = None if self._spectra is None else self._spectra[channels]
        return Block(raw[channels], t, origin, first, last, self.seconds, spectra)

    def _groups(self, rows: int, inner: list[int], first: int, last: int) -> list[Task]:
        """The same groups every time, as many for each thread."""
        groups = -(-rows // LARGEST_GROUP)
        groups = max(min(groups + -groups % self.threads, rows * CELL // SMALLEST_SHARED_BLOCK), groups)
        return [(slice(k * rows // groups, (k + 1) * rows // groups), [first, *inner, last]) for k in range(groups)]

    def _tasks(self, rows: int, first: int, last: int, available: int) -> list[Task]:
        """Blocks of about equal size, as many for each thread."""
        size = max(TIMED_BLOCK if self.timed else BLOCK[self.settings.method], 4 * sum(self.context))
        width = min(last - first + sum(self.context), available)
        blocks = -(-rows * max(width, DIAGNOSTIC_STEP) // size)
        if rows * (last - first) >= 2 * SMALLEST_SHARED_BLOCK:
            blocks = min(blocks + -blocks % self.threads, max(blocks, rows * (last - first) // SMALLEST_SHARED_BLOCK))
        groups = min(rows, blocks)
        pieces = -(-blocks // groups)
        inner = {(first + k * (last - first) // pieces) // CELL * CELL for k in range(1, pieces)}
        edges = sorted({first, last} | {edge for edge in inner if edge > first})
        channels = [slice(k * rows // groups, (k + 1) * rows // groups) for k in range(groups)]
        return [(group, [a, b]) for group in channels for a, b in pairwise(edges)]

    def _shaped(self, rows: NDArray[Any]) -> NDArray[Any]:
        return np.moveaxis(rows.reshape(*self.channels, rows.shape[1]), -1, self.axis)

    @cached_property
    def _spectra(self) -> Doubles | None:
        noise, rows = self.settings.noise, math.prod(self.channels)
        if noise is None:
            return None
        spectra = np.array(noise.spectra if isinstance(noise, NoiseProfile) else [[float(noise) ** 2] * 2])
        if len(spectra) not in (1, rows):
            raise SettingsError(f"the noise profile has {len(spectra)} channels and the samples have {rows}")
        return np.broadcast_to(spectra, (rows, spectra.shape[1]))


def check_options(rate: float | None, time_unit: float | None, threads: int | None) -> int:
    """Refuse bad values early. Returns the number of threads to use."""
    for name, value in (("rate", rate), ("time_unit", time_unit)):
        if value is not None:
            check_positive(name, value)
    if threads is None:
        return default_threads()
    check_number("threads", threads, 1, 256, whole=True)
    return threads


def seconds_per_step(settings: Settings, rate: float | None, timed: bool, time_unit: float | None) -> float | None:
    """The value of `Job.seconds`."""
    if timed and rate is not None:
        raise SettingsError(f"rate={rate} and timestamps were both given; give one or the other")
    seconds = time_unit if timed else None if rate is None else 1 / rate
    for name in ("max_bandwidth", "hum"):
        if seconds is None and getattr(settings, name):
            raise SettingsError(f"{name} is in Hz, so it needs a rate, or timestamps with their time_unit in seconds")
    return seconds
