"""Monitoring live channels; see docs/monitoring.md.

A `monitor` runs three threads. `intake` reads one of the `sources` and queues its samples in a `backlog`.
`engine_loop` takes them from there and denoises them. The monitor's own thread has the `tracker` give the newest
samples a provisional value. They meet in the `feed` of each group of channels, which consults the `alarms` and hands
everything on to the `sinks`.
"""
