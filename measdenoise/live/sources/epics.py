"""`epics://PV,PV,…`: EPICS process variables, over Channel Access. Each has its own timestamps, so is its own group."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from measdenoise.errors import SettingsError
from measdenoise.extras import require
from measdenoise.live.source import MOST_CHANNELS, UNIX_TIME, Block, Event, Group, Notice, SourceOptions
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
        self._pv, self._rate = pv, rate
        self._group: Group | None = None
        self._updates: deque[Any] = deque()
        self._losses = StampedLosses(rate) if rate else None
        self._newest: object = None
        self._overflowed = self._counted = 0
        self._interrupted = self._reported = self._begun = False
        pv.connection_state_callback.add_callback(self._on_connection, run=True)
        pv.subscribe(data_type="time").add_callback(self._on_update)
        properties = require("caproto", "epics").SubscriptionType.DBE_PROPERTY
        pv.subscribe(data_type="control", data_count=1, mask=properties).add_callback(self._on_description)

    def updates(self) -> Iterator[Event]:
        if not (self._updates and (group := self._group)):
            return
        updates = [self._updates.popleft() for _ in range(len(self._updates))]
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
        lost, self._interrupted = None if self._interrupted else overflowed * len(fresh[0].data), False
        values = [np.where(update.metadata.severity == INVALID, np.nan, update.data) for update in fresh]
        stamps = np.array([update.metadata.timestamp for update in fresh])
        if self._rate and is_array:  # stamped when its last sample was taken
            times = [
                stamp - np.arange(len(each))[::-1] / self._rate for stamp, each in zip(stamps, values, strict=True)
            ]
            stamps = np.concatenate(times)
        block = Block(group, np.concatenate(values)[None], stamps, 0 if self._losses else lost)
        if stamps.size:
            yield from self._losses.split(block, stamps) if self._losses else [block]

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
            self._updates.append(update)
        else:
            self._overflowed += 1

    def _on_description(self, _subscription: Any, update: Any) -> None:
        if not self._group:
            units = getattr(update.metadata, "units", b"").decode(errors="replace") or None
            self._group = Group(self._pv.name, (self._pv.name,), (units,), self._rate, True, UNIX_TIME)
