"""`lsl://NAME`: a Lab Streaming Layer stream."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from measdenoise.errors import InputError, SettingsError
from measdenoise.extras import require
from measdenoise.live.source import LONGEST_NAME, PATIENCE, Block, Event, Group, SourceOptions, numbered
from measdenoise.live.sources.stamps import StampedLosses

LSL_TIME_UNITS = "s since the start of this computer's LSL clock"
CONNECT_SECONDS = 2.0
POLL_SECONDS = 0.005
PULLED_VALUES = 2**18
BUFFERED_VALUES = 2**25
IRREGULAR_RATE = 100  # liblsl sizes the buffer of a stream without a rate as if it had this one.
LONGEST_BUFFER = 360  # seconds


def buffer_length(channels: int, rate: float | None) -> int:
    """The length of a buffer in seconds, chosen to bound the memory that liblsl sets aside for it."""
    return max(min(int(BUFFERED_VALUES / (channels + 8) / (rate or IRREGULAR_RATE)), LONGEST_BUFFER), 1)


class LslSource:
    def __init__(self, location: str, _options: SourceOptions) -> None:
        self._lsl = require("pylsl", "lsl")
        key, _, value = location.partition("=")
        self._search = (key, value) if key in ("name", "type", "source_id") and value else ("name", location)
        if not location or "'" in location:
            raise SettingsError(f"lsl://{location} must name a stream, with no ', as in lsl://NAME or lsl://type=EEG")
        self._losses: dict[Group, StampedLosses] = {}

    def read(self) -> Iterator[Event]:
        resolver = self._lsl.ContinuousResolver(*self._search, forget_after=CONNECT_SECONDS)
        given_up = time.monotonic() + 2 * CONNECT_SECONDS
        while not resolver.results():
            if time.monotonic() > given_up:
                raise ConnectionError("no LSL stream has the {} {!r}".format(*self._search))
            time.sleep(PATIENCE)
            yield None
        time.sleep(PATIENCE)  # This lets other streams of the same name answer.
        found = resolver.results()
        del resolver
        if len(found) != 1:
            raise ConnectionError(
                "{} LSL streams have the {} {!r}; choose by source_id".format(len(found), *self._search)
            )
        try:
            yield from self._pull(found[0])
        except (self._lsl.util.LostError, self._lsl.util.TimeoutError):
            raise ConnectionError(f"the LSL stream {found[0].name()!r} has gone") from None

    def _pull(self, info: Any) -> Iterator[Event]:
        if info.channel_format() == self._lsl.cf_string:
            raise InputError(f"the LSL stream {info.name()!r} carries text, not numbers")
        length = buffer_length(info.channel_count(), info.nominal_srate())
        inlet = self._lsl.StreamInlet(info, length, recover=False)
        # A host's name does not tell whose clock it keeps. One offset for the connection keeps exact timestamps exact.
        offset = inlet.time_correction(CONNECT_SECONDS)
        inlet.open_stream(CONNECT_SECONDS)
        group = _describe(inlet.info(CONNECT_SECONDS))  # Without this call, a pull after the outlet's death hangs.
        losses = self._losses.setdefault(group, StampedLosses(group.rate or 1))
        lost: int | None = 0 if group.rate else None
        most = max(PULLED_VALUES // len(group.channels), 1)
        while True:
            samples, stamps = inlet.pull_chunk(0.0, most, as_numpy=True)
            if len(stamps):
                t = np.asarray(stamps, np.float64) + offset
                block = Block(group, samples.T, t, lost)
                lost = 0
                yield from losses.split(block, t) if group.rate else [block]
            if len(stamps) < most:
                time.sleep(POLL_SECONDS)
                yield None


def _describe(info: Any) -> Group:
    name = info.name()[: LONGEST_NAME - 10]  # This leaves room to number the channels.
    count = info.channel_count()
    labels, units = [], []
    channel = info.desc().child("channels").child("channel")
    while not channel.empty():
        labels.append(channel.child_value("label")[:LONGEST_NAME])
        units.append(channel.child_value("unit")[:LONGEST_NAME] or None)
        channel = channel.next_sibling("channel")
    names = tuple(labels) if len(labels) == count and all(labels) else numbered(name, count)
    stated = tuple(units) if len(units) == count else ()
    return Group(name, names, stated, info.nominal_srate() or None, timed=True, time_units=LSL_TIME_UNITS)
