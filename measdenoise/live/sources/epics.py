"""`epics://PV,PV,…`: EPICS process variables, over Channel Access. Each has its own timestamps, so is its own group."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from measdenoise.errors import SettingsError
from measdenoise.extras import require
from measdenoise.live.source import MOST_CHANNELS, UNIX_TIME, Block, Event, Group, Notice, SourceOptions
from measdenoise.live.sources.stamps import StampedLosses

NEVER_PROCESSED = 631_152_001  # EPICS counts from 1990, and stamps a record that was never processed with 0.
INVALID = 3  # This is the severity of a value that is not to be trusted.
QUEUED_UPDATES = 50_000  # Each variable queues at most this many.
POLL_SECONDS = 0.01
ROLL_CALL_SECONDS = 0.5  # The connection of each variable is checked this often.
CONNECT_SECONDS = 3.0
CUT_LENGTH = 7  # Channel Access cuts a unit to this many bytes.
FIELD_SECONDS = 3.0  # The EGU field is awaited for this long, since only servers of records have one.


class EpicsSource:
    def __init__(self, location: str, options: SourceOptions) -> None:
        self._client = require("caproto.threading.client", "epics")
        self._names = list(dict.fromkeys(name.strip() for name in location.split(",")))
        self._rate = options.rate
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
    """One process variable. caproto calls back on its own threads, and renews subscriptions when an IOC returns."""

    def __init__(self, pv: Any, rate: float | None) -> None:
        self._pv = pv
        self._rate = rate
        self._unit = _Unit(pv)
        self._group: Group | None = None
        self._updates: deque[tuple[Any, str | None]] = deque()  # Each has the unit in which it came.
        self._losses: dict[Group, StampedLosses] = {}
        self._newest: object = None
        self._overflowed = 0  # This many updates found the queue full.
        self._counted = 0  # This many of those have been reported as lost.
        self._interrupted = False  # The connection has been down since the last block.
        self._reported = False  # A notice has said that it is down now.
        self._begun = False
        self._subscribed = False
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
            self._group = Group(name, (name,), (unit,), self._rate, timed=True, time_units=UNIX_TIME)
            if before and before != self._group:
                yield Notice(f"the unit of {name} has changed from {before.units[0] or 'none'} to {unit or 'none'}")
            yield from self._blocks(self._group, [update for update, _ in run])

    def _blocks(self, group: Group, updates: list[Any]) -> Iterator[Event]:
        fresh = [update for update in updates if not self._repeats(update)]
        stamped = [update for update in fresh if update.metadata.timestamp > NEVER_PROCESSED]
        # A record that has never been processed sends one such value; a server that keeps no time sends only those.
        unstamped = len(fresh) - len(stamped) - (not self._begun)
        self._begun = True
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
        overflowed = self._overflowed
        lost = None if self._interrupted else overflowed - self._counted
        self._counted = overflowed
        self._interrupted = False
        for size, run in groupby((update for update in fresh if len(update.data)), lambda update: len(update.data)):
            alike = list(run)
            values = np.concatenate([np.where(each.metadata.severity == INVALID, np.nan, each.data) for each in alike])
            stamps = np.array([each.metadata.timestamp for each in alike])
            if self._rate:  # A waveform is stamped when its last sample was taken.
                t = (stamps[:, None] - np.arange(size)[::-1] / self._rate).ravel()
                losses = self._losses.setdefault(group, StampedLosses(self._rate))
                yield from losses.split(Block(group, values[None], t), stamps)
            else:
                yield Block(group, values[None], stamps, lost)

    def answer(self, overdue: bool) -> Event:
        """Give a sign of life while connected, since a record that does not change sends nothing."""
        if self._group and self._pv.connected:
            return Block(self._group, np.empty((1, 0)))
        if overdue and not self._pv.connected and not self._reported:
            self._reported = True
            return Notice(f"{self._pv.name} is not connected")
        return None

    def _repeats(self, update: Any) -> bool:
        """True for the last update again, as a new connection sends it. A coarse clock repeats only the timestamp."""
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


class _Unit:
    """A variable's unit. Channel Access cuts it short, so a long one is read from the record's EGU field.

    A server's messages are handled in order, so `text` holds for the value that is being handled.
    """

    def __init__(self, pv: Any) -> None:
        self._cut = b""
        self._whole = b""
        self._stated_at = math.inf
        properties = require("caproto", "epics").SubscriptionType.DBE_PROPERTY
        pv.subscribe(data_type="control", data_count=1, mask=properties).add_callback(self._on_properties)
        (self._field,) = pv.context.get_pvs(f"{pv.name.partition('.')[0]}.EGU")
        self._field.subscribe().add_callback(self._on_field)

    @property
    def is_known(self) -> bool:
        awaits_field = len(self._cut) >= CUT_LENGTH and not self._whole
        return time.monotonic() - self._stated_at >= FIELD_SECONDS * awaits_field

    @property
    def text(self) -> str | None:
        stored = self._whole if len(self._cut) >= CUT_LENGTH and self._whole.startswith(self._cut) else self._cut
        try:
            return stored.decode() or None
        except UnicodeDecodeError:  # Older databases write ° and µ in Latin-1.
            return stored.decode("latin-1")

    def _on_properties(self, _subscription: Any, update: Any) -> None:
        self._cut = getattr(update.metadata, "units", b"")
        self._stated_at = time.monotonic()

    def _on_field(self, _subscription: Any, update: Any) -> None:
        self._whole = bytes(update.data[0])
