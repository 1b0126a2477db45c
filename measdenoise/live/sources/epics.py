"""`epics://PV,PV,…`: EPICS process variables, over Channel Access. Each has its own timestamps, so is its own group."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from measdenoise.errors import SettingsError
from measdenoise.extras import require
from measdenoise.live.source import MOST_CHANNELS, UNIX_TIME, Block, Event, Group, Notice, SourceOptions
from measdenoise.live.sources.epics_units import Unit
from measdenoise.live.sources.stamps import StampedLosses

NEVER_PROCESSED = 631_152_001  # EPICS counts from 1990, and stamps such records 0
INVALID = 3  # the severity of a value that is not to be trusted
QUEUED_UPDATES = 50_000  # for each variable
POLL_SECONDS, ROLL_CALL_SECONDS, CONNECT_SECONDS = 0.01, 0.5, 3.0


class EpicsSource:
    def __init__(self, location: str, options: SourceOptions) -> None:
        self._client = require("caproto.threading.client", "epics")
        self._names, self._rate = list(dict.fromkeys(name.strip() for name in location.split(","))), options.rate
        if not all(self._names) or len(self._names) > MOST_CHANNELS:
            raise SettingsError(f"epics://{location:.60} must list 1 to {MOST_CHANNELS:,} names, parted by commas")

    def read(self) -> Iterator[Event]:
        context = self._client.Context()
        try:
            variables = [_Variable(pv, self._rate) for pv in context.get_pvs(*self._names)]
            started = called = time.monotonic()
            while True:
                time.sleep(POLL_SECONDS)
                for variable in variables:
                    yield from variable.updates()
                if time.monotonic() - called > ROLL_CALL_SECONDS:
                    called = time.monotonic()
                    for variable in variables:
                        yield variable.answer(overdue=called - started > CONNECT_SECONDS)
                yield None
        except self._client.CaprotoError as error:
            raise SettingsError(f"epics://{self._names[0]}: {error}") from error
        finally:
            context.disconnect()
            context.broadcaster.disconnect()


class _Variable:
    """caproto calls back on its own threads, and renews subscriptions by itself when an IOC returns."""

    def __init__(self, pv: Any, rate: float | None) -> None:
        self._pv, self._rate, self._unit = pv, rate, Unit(pv)
        self._group: Group | None = None
        self._updates: deque[tuple[Any, str | None]] = deque()  # each with the unit in which it came
        self._losses: dict[Group, StampedLosses] = {}
        self._newest: object = None
        self._overflowed = self._counted = 0
        self._interrupted = self._reported = self._begun = self._subscribed = False
        pv.connection_state_callback.add_callback(self._on_connection, run=True)

    def updates(self) -> Iterator[Event]:
        if not self._subscribed and self._unit.is_known and (channel := self._pv.channel):
            # Channel Access has only unsigned bytes, so the server is asked to widen them with their true sign.
            kinds = require("caproto", "epics").ChannelType
            kind = kinds.TIME_INT if channel.native_data_type == kinds.CHAR else "time"
            self._pv.subscribe(data_type=kind).add_callback(self._on_update)
            self._subscribed = True
        waiting = [self._updates.popleft() for _ in range(len(self._updates))]
        for unit, run in groupby(waiting, lambda entry: entry[1]):
            name, before = self._pv.name, self._group
            self._group = Group(name, (name,), (unit,), self._rate, True, UNIX_TIME)
            if before and before != self._group:
                yield Notice(f"the unit of {name} has changed from {before.units[0] or 'none'} to {unit or 'none'}")
            yield from self._blocks(self._group, [update for update, _ in run])

    def _blocks(self, group: Group, updates: list[Any]) -> Iterator[Event]:
        fresh = [update for update in updates if not self._repeats(update)]
        stamped = [update for update in fresh if update.metadata.timestamp > NEVER_PROCESSED]
        # A record that has never been processed sends one such value; a server that keeps no time sends only those.
        unstamped, self._begun = len(fresh) - len(stamped) - (not self._begun), True
        if unstamped > 0:
            yield Notice(f"{group.name} sends values that have no timestamp", unstamped)
        if not (fresh := stamped):
            return
        is_array = self._pv.channel and self._pv.channel.native_data_count > 1
        if np.asarray(fresh[0].data).dtype.kind not in "iuf" or (is_array and not self._rate):
            yield Notice(
                f"{group.name} is not one number; for an array of consecutive samples, give a rate", len(fresh)
            )
            return
        overflowed, self._counted = self._overflowed - self._counted, self._overflowed
        lost, self._interrupted = None if self._interrupted else overflowed, False
        for size, run in groupby((update for update in fresh if len(update.data)), lambda update: len(update.data)):
            alike = list(run)
            values = np.concatenate([np.where(each.metadata.severity == INVALID, np.nan, each.data) for each in alike])
            stamps = np.array([each.metadata.timestamp for each in alike])
            if self._rate:  # a waveform is stamped when its last sample was taken
                t = (stamps[:, None] - np.arange(size)[::-1] / self._rate).ravel()
                losses = self._losses.setdefault(group, StampedLosses(self._rate))
                yield from losses.split(Block(group, values[None], t), stamps)
            else:
                yield Block(group, values[None], stamps, lost)

    def answer(self, overdue: bool) -> Event:
        """A record that does not change sends nothing, so it is the connection that shows it to be alive."""
        if self._group and self._pv.connected:
            return Block(self._group, np.empty((1, 0)))
        if overdue and not self._pv.connected and not self._reported:
            self._reported = True
            return Notice(f"{self._pv.name} is not connected")
        return None

    def _repeats(self, update: Any) -> bool:
        """A new connection repeats the last value. A coarse clock repeats only its timestamp."""
        before, self._newest = self._newest, (update.metadata.timestamp, np.asarray(update.data).tobytes())
        return before == self._newest

    def _on_connection(self, _pv: Any, state: str) -> None:
        self._interrupted |= state != "connected"
        self._reported &= state != "connected"

    def _on_update(self, _subscription: Any, update: Any) -> None:
        if len(self._updates) < QUEUED_UPDATES:
            self._updates.append((update, self._unit.text))
        else:
            self._overflowed += 1
