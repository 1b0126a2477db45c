"""A Bluesky callback that denoises detector readings."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from measdenoise.data.result import Result
from measdenoise.data.settings import check_number
from measdenoise.engine.stream import Stream
from measdenoise.errors import ChannelError
from measdenoise.extras import importing
from measdenoise.version import __version__

with importing("bluesky"):
    from event_model import DocumentRouter, compose_run

Document = Any
Subscriber = Callable[[str, Document], object]

# The arrays of a `Result` that become new fields, each with the suffix of its name.
_SUFFIXES = {"values": "_denoised", "std": "_denoised_std", "derivative": "_derivative"}


class DenoiseCallback(DocumentRouter):
    """For each run, sends its subscribers a derived run whose events also hold `FIELD_denoised`.

    Events keep their time, timestamps and sequence number, and are sent once their values are final.

    Args:
        fields: The fields to denoise. By default, every number that the plan's detectors read.
        stream: The name of the event stream.
        latency: The most events by which the derived run trails. With None, a run of up to some thousand events
            is sent when it stops, and its values equal those of `denoise`.
        settings: As for `denoise`.
    """

    def __init__(
        self, fields: Sequence[str] | None = None, stream: str = "primary", latency: int | None = None, **settings: Any
    ) -> None:
        super().__init__()
        if latency is not None:
            check_number("latency", latency, 0, 2**62, whole=True)
        self._fields = [fields] if isinstance(fields, str) else fields
        self._stream = stream
        self._keywords = {"latency": latency, **settings}
        self._timed = settings.get("rate") is None
        self._keywords |= {"time_unit": 1.0} if self._timed else {}
        self._settings = Stream(**self._keywords).settings
        self._subscribers: list[Subscriber] = []
        # Both are keyed by the uid of the raw run's start.
        self._runs: dict[str, Any] = {}
        self._series: dict[str, _Series] = {}

    def subscribe(self, subscriber: Subscriber) -> None:
        self._subscribers.append(subscriber)

    def start(self, doc: Document) -> None:
        kept = {key: value for key, value in doc.items() if key not in ("uid", "time")}
        origin = {"source_run": doc["uid"], "version": __version__, "method": self._settings.method}
        run = self._runs[doc["uid"]] = compose_run(time=doc["time"], metadata=kept | {"measdenoise": origin})
        self._send("start", run.start_doc)

    def descriptor(self, doc: Document) -> None:
        run = self._runs.get(doc["run_start"])
        if run is None or doc.get("name") != self._stream:
            return
        self._finish(doc["run_start"])  # A second descriptor means that a device was configured anew.
        fields = self._choose_fields(doc, run.start_doc)
        keys = {name: dict(key) for name, key in doc["data_keys"].items() if not key.get("external")}
        owners = {device: [name for name in names if name in keys] for device, names in _owners(doc).items()}
        hints = {device: dict(hint) for device, hint in doc.get("hints", {}).items()}
        added = {
            kind: suffix for kind, suffix in _SUFFIXES.items() if kind == "values" or getattr(self._settings, kind)
        }
        for field in fields:
            for kind, suffix in added.items():
                order = self._settings.derivative if kind == "derivative" else 0
                keys[field + suffix] = _derived_key(field, keys[field], order)
            for device, names in owners.items():
                if field in names:
                    names.extend(field + suffix for suffix in added.values())
                    if field in (hinted := hints.get(device, {}).get("fields", ())):
                        hints[device]["fields"] = [*hinted, field + added["values"]]
        composed = run.compose_descriptor(self._stream, keys, hints, doc.get("configuration"), owners, time=doc["time"])
        self._series[doc["run_start"]] = _Series(doc["uid"], fields, composed, Stream(**self._keywords), self._timed)
        self._send("descriptor", composed.descriptor_doc)

    def event(self, doc: Document) -> Document:
        for series in self._series.values():
            if series.descriptor == doc["descriptor"]:
                self._send_events(series.push(doc))
        return doc

    def stop(self, doc: Document) -> None:
        self._finish(doc["run_start"])
        if run := self._runs.pop(doc["run_start"], None):
            self._send("stop", run.compose_stop(doc["exit_status"], doc.get("reason", ""), time=doc["time"]))

    def _choose_fields(self, descriptor: Document, start: Document) -> list[str]:
        numbers = [
            name
            for name, key in descriptor["data_keys"].items()
            if key["dtype"] in ("number", "integer") and not (key.get("shape") or key.get("external"))
        ]
        if self._fields is not None:
            if missing := [field for field in self._fields if field not in numbers]:
                raise ChannelError(
                    f"{missing[0]!r} is not a number in the stream {self._stream!r}, which has {numbers}"
                )
            return list(self._fields)
        owners = _owners(descriptor)
        detectors = start.get("detectors") or [device for device in owners if device not in start.get("motors", ())]
        return [name for name in numbers if any(name in owners.get(device, ()) for device in detectors)]

    def _finish(self, run: str) -> None:
        if series := self._series.pop(run, None):
            self._send_events(series.flush())

    def _send_events(self, events: list[Document]) -> None:
        for event in events:
            self._send("event", event)

    def _send(self, name: str, doc: Document) -> None:
        for subscriber in self._subscribers:
            subscriber(name, doc)


class _Series:
    """The events of one descriptor, held back until their values are final."""

    def __init__(self, descriptor: str, fields: list[str], composed: Any, stream: Stream, timed: bool) -> None:
        self.descriptor = descriptor
        self._fields = fields
        self._composed = composed
        self._stream = stream
        self._timed = timed
        self._waiting: deque[Document] = deque()

    def push(self, event: Document) -> list[Document]:
        readings = np.array([event["data"][field] for field in self._fields], np.float64).reshape(-1, 1)
        result = self._stream.push(readings, [float(event["time"])] if self._timed else None)
        self._waiting.append(event)
        return self._events(result)

    def flush(self) -> list[Document]:
        return self._events(self._stream.flush())

    def _events(self, result: Result) -> list[Document]:
        keys = self._composed.descriptor_doc["data_keys"]
        events = []
        for at in range(result.values.shape[-1]):
            raw = self._waiting.popleft()
            data = {name: raw["data"][name] for name in keys if name in raw["data"]}
            stamps = {name: raw["timestamps"][name] for name in keys if name in raw["timestamps"]}
            for kind, suffix in _SUFFIXES.items():
                if (array := getattr(result, kind)) is not None:
                    for row, field in enumerate(self._fields):
                        data[field + suffix] = float(array[row, at])
                        stamps[field + suffix] = stamps[field]
            events.append(self._composed.compose_event(data, stamps, raw["seq_num"], time=raw["time"], validate=False))
        return events


def _owners(descriptor: Document) -> dict[str, list[str]]:
    """The fields of each device. If the descriptor does not say, each field counts as its own device."""
    return descriptor.get("object_keys") or {name: [name] for name in descriptor["data_keys"]}


def _derived_key(field: str, raw: Document, order: int) -> Document:
    """Describe a new field, which is the derivative of this `order` of the field that `raw` describes."""
    key = {"source": f"measdenoise:{field}", "dtype": "number", "shape": []}
    if raw.get("units"):
        key["units"] = raw["units"] + ("", "/s", "/s^2")[order]
    return key | {name: raw[name] for name in ("precision", "object_name") if name in raw}
