"""A process variable's unit. Channel Access cuts it short, so a long one is read from its record's EGU field."""

from __future__ import annotations

import math
import time
from typing import Any

from measdenoise.extras import require

CUT_LENGTH = 7  # bytes
FIELD_SECONDS = 3.0  # to wait for the field, which only servers of records have


class Unit:
    """A server's messages are handled in order, so `text` holds for the value that is being handled."""

    def __init__(self, pv: Any) -> None:
        self._cut, self._whole, self._stated_at = b"", b"", math.inf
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
        except UnicodeDecodeError:  # older databases write ° and µ in Latin-1
            return stored.decode("latin-1")

    def _on_properties(self, _subscription: Any, update: Any) -> None:
        self._cut, self._stated_at = getattr(update.metadata, "units", b""), time.monotonic()

    def _on_field(self, _subscription: Any, update: Any) -> None:
        self._whole = bytes(update.data[0])
