"""What a stream carries from one block to the next, so that it works on each sample once.

The engine is a chain of stages, each of which reads a fixed distance either way. Before a block is worked, each stage,
from the last to the first, asks which part of its output is `missing` and works out what it must read for that. Then
the stages run in order, and each has the remembered part of its output put back by `join` or `carry`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from measdenoise.data.arraytypes import Array, Doubles, Indices
from measdenoise.engine.simd.workspace import SLACK, aligned_zeros, working


class Span(NamedTuple):
    """Sample numbers from `start` to `stop`. The block that follows this one will ask from `resume` on."""

    start: int
    stop: int
    resume: int

    def widened(self, behind: int, ahead: int | None = None) -> Span:
        return Span(self.start - behind, self.stop + (behind if ahead is None else ahead), self.resume - behind)

    def aligned(self, step: int) -> Span:
        return Span(self.start // step * step, -(-self.stop // step) * step, self.resume // step * step)

    def __or__(self, other: Span) -> Span:
        return Span(min(self.start, other.start), max(self.stop, other.stop), min(self.resume, other.resume))


class Tail(NamedTuple):
    """A stage's output from `start` to `stop`. Its `arrays` begin at `origin`, which is later at a record's start."""

    start: int
    stop: int
    origin: int
    arrays: tuple[Array, ...]


class Carried(NamedTuple):
    """An `array` that begins at sample `origin`, and lies `offset` entries into a flat `buffer`."""

    array: Array
    origin: int
    buffer: Array
    offset: int

    @classmethod
    def unset(cls, origin: int, shape: tuple[int, ...], dtype: DTypeLike) -> Carried:
        size = math.prod(shape)
        buffer = aligned_zeros((size + size // 4 + 2 * SLACK,), dtype)
        return cls(buffer[SLACK : SLACK + size].reshape(shape), origin, buffer, SLACK)

    def moved(self, origin: int, dropped: int) -> Carried:
        """Rows lie end to end, so a move along the buffer drops the head of every row, and seldom copies anything."""
        shape, size, buffer = self.array.shape, self.array.size, self.buffer
        offset = self.offset + dropped * math.prod(shape[2:])
        if offset + size + SLACK > len(buffer):
            kept = buffer[offset : self.offset + size]
            buffer[SLACK : SLACK + len(kept)], offset = kept, SLACK
        return Carried(buffer[offset : offset + size].reshape(shape), origin, buffer, offset)


class Remembered(NamedTuple):
    """The stages' tails, the arrays that are carried whole, and the `units` that all are in."""

    tails: dict[str, Tail]
    carried: dict[str, Carried]
    units: dict[str, Doubles]


class CannotResumeError(Exception):
    """The block must be worked from its whole context."""


class Memory:
    """One block's view of what came `before` it. If it `keeps`, it gathers the tails for the next."""

    def __init__(self, before: Remembered | None = None, keeps: bool = False) -> None:
        self.units = {} if before is None else dict(before.units)
        self._before = {} if before is None else before.tails
        self._carried = {} if before is None else dict(before.carried)
        self.resumes = before is not None
        self._after: dict[str, Tail] | None = {} if keeps else None
        self._needs: dict[str, Span] = {}

    @property
    def keeps(self) -> bool:
        return self._after is not None

    def missing(self, stage: str, need: Span) -> Span:
        """The part of `need` that the stage must work out."""
        self._needs[stage], tail = need, self._before.get(stage)
        if self._after is not None:
            self._after[stage] = Tail(need.resume, need.stop, need.stop, ())
        if tail is None:
            return Span(need.start, need.stop, need.stop)
        if not tail.start <= need.start:
            raise CannotResumeError
        return Span(max(tail.stop, need.start), need.stop, need.stop)

    def join(self, stage: str, origin: int, steps: tuple[int, ...], *arrays: Array) -> None:
        """Complete arrays (rows × time × …) that begin at sample `origin` and have an entry every `steps` samples."""
        if (tail := self._before.get(stage)) and tail.stop > origin:
            first = max(tail.origin, origin)
            for step, array, old in zip(steps, arrays, tail.arrays, strict=True):
                old = old[:, (first - tail.origin) // step :]
                array[:, (first - origin) // step :][:, : old.shape[1]] = old
        if self._after is not None:
            _, stop, resume = self._needs[stage]
            first = max(resume, origin)
            parts = (a[:, (first - origin) // s : (stop - origin) // s] for s, a in zip(steps, arrays, strict=True))
            self._after[stage] = Tail(resume, stop, first, tuple(part.copy() for part in parts))

    def carry(self, name: str, origin: int, step: int, shape: tuple[int, ...], dtype: DTypeLike, blank: float) -> Array:
        """In place of `join`, for a long tail: an array with what is remembered already in it.

        The missing entries must be set. Any gap before them is `blank`.
        """
        old = self._carried.get(name)
        dropped = 0 if old is None else (origin - old.origin) // step
        if old is not None and self.keeps and old.array.shape == shape and dropped < shape[1]:
            self._carried[name] = moved = old.moved(origin, dropped)
            return moved.array
        if self.keeps:
            self._carried[name] = Carried.unset(origin, shape, dtype)
        array = self._carried[name].array if self.keeps else working(name, shape, dtype)
        if old is not None:
            kept = old.array[:, dropped : dropped + shape[1]]
            array[:, : kept.shape[1]], array[:, kept.shape[1] :] = kept, blank
        return array

    def join_events(self, stage: str, places: Indices, *fields: Array) -> tuple[Array, ...]:
        """Likewise for things that were found at some sample numbers, with a row in each field."""
        events, (start, stop, resume) = (places, *fields), self._needs[stage]
        tail = self._before.get(stage)
        if len(places):
            own = (places >= max(tail.stop if tail else start, start)) & (places < stop)
            events = tuple(each[own] for each in events)
        if tail and len(tail.arrays[0]):
            old = tail.arrays[0] >= start
            events = tuple(np.concatenate([a[old], b]) for a, b in zip(tail.arrays, events, strict=True))
        if self._after is not None:
            self._after[stage] = Tail(resume, stop, resume, tuple(each[events[0] >= resume] for each in events))
        return events

    def refuse(self) -> None:
        """For samples whose treatment depends on more than the tails hold."""
        if self.resumes:
            raise CannotResumeError
        self._after = None

    def remembered(self) -> Remembered | None:
        return None if self._after is None else Remembered(self._after, self._carried, self.units)
