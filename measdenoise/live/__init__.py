"""Monitoring live channels; see docs/monitoring.md.

A `monitor` runs three threads. `intake` reads one of the `sources` and queues its samples in a `backlog`.
`engine_loop` takes them from there and denoises them. The monitor's own thread has the `tracker` give the newest
samples a provisional value. They meet in the `feed` of each group of channels, which consults the `alarms` and hands
everything on to the `sinks`.
"""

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
