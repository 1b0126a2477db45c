"""Monitoring live channels; see docs/monitoring.md."""

from measdenoise.live.alarms.limits import Limit
from measdenoise.live.events import Alarm, Listener, Stretch
from measdenoise.live.frames import encode_frame
from measdenoise.live.monitor import Monitor
from measdenoise.live.source import Block, Group, Notice, Source, SourceOptions
from measdenoise.live.sources.addresses import open_source
from measdenoise.live.status import ChannelStatus, Status

__all__ = [
    "Alarm",
    "Block",
    "ChannelStatus",
    "Group",
    "Limit",
    "Listener",
    "Monitor",
    "Notice",
    "Source",
    "SourceOptions",
    "Status",
    "Stretch",
    "encode_frame",
    "open_source",
]
