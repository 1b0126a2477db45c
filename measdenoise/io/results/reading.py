"""Reading a result file back."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from measdenoise.data import conventions
from measdenoise.data.plain_profiles import from_plain
from measdenoise.data.result import DIAGNOSTIC_STEP, Diagnostics
from measdenoise.data.settings import NoiseProfile
from measdenoise.data.time_choice import TimeChoices
from measdenoise.data.units import seconds_per
from measdenoise.data.verdict import Verdict
from measdenoise.errors import InputError
from measdenoise.io.hdf5.channel import Channel
from measdenoise.io.hdf5.contents import read_contents
from measdenoise.io.hdf5.opening import open_input, reporting_damage
from measdenoise.io.hdf5.records import Encoding, Layout, Location, Rate, Source, Timestamps, file_stamp
from measdenoise.io.results import schema
from measdenoise.io.results.provenance import verdict_from_json
from measdenoise.io.results.schema import DERIVATIVE, DIAGNOSTICS, ENTRY, ERRORS, FLAGS, PROCESS, RAW, SIGNAL


@dataclass(frozen=True)
class ResultChannel:
    """One denoised channel. Each array is a `Channel`, read on demand with `.read(start, stop)` and `.read_time`.

    Attributes:
        name, dataset: The raw channel's name and dataset, as `list_channels` gives them for the source file.
        group: The path of its NXdata group in the result.
        first_sample: The raw channel's sample at which the result begins; above 0 after a `time_range`.
        settings: The fields of `Settings` that were used for this channel.
        denoised: The denoised values.
        std, derivative, raw_copy: None unless they were asked for.
        bandwidth_unit: As in `Diagnostics`.
        time_axis: Equal for the channels of this result that share their times; None without a time base.
        verdict: What was found and done; None in a live recording, and in a result of version 0.2.0 or earlier.
    """

    name: str
    dataset: str
    group: str
    first_sample: int
    settings: dict[str, Any] = field(repr=False, compare=False)
    denoised: Channel = field(repr=False)
    std: Channel | None = field(repr=False)
    derivative: Channel | None = field(repr=False)
    raw_copy: Channel | None = field(repr=False)
    bandwidth_unit: str = field(repr=False)
    time_axis: int | None = field(repr=False)
    verdict: Verdict | None = field(default=None, repr=False, compare=False)

    def read_flags(self, start: int = 0, stop: int | None = None) -> NDArray[np.uint8]:
        """The `Flag` bits of the samples [start:stop]."""
        flags = Channel(_beside(self.denoised.source, FLAGS), self.denoised.column).read(start, stop)
        return np.nan_to_num(flags).astype(np.uint8)  # stretches without a flag are not stored

    def read_diagnostics(self, start: int = 0, stop: int | None = None) -> Diagnostics:
        """What was chosen within the samples [start:stop]. `sample` counts from the result's first sample."""
        source, column = self.denoised.source, self.denoised.column
        start, stop, _ = slice(start, stop).indices(source.layout.samples)
        described = range(-self.first_sample % DIAGNOSTIC_STEP, source.layout.samples, DIAGNOSTIC_STEP)
        first, last = (len(range(described.start, end, DIAGNOSTIC_STEP)) for end in (start, stop))
        coarse = replace(source, layout=source.layout.with_samples(len(described)))
        arrays = {
            name: Channel(_beside(coarse, f"diagnostics/{name}"), column).read(first, last) for name in DIAGNOSTICS
        }
        sample = described.start + DIAGNOSTIC_STEP * np.arange(first, last)
        return Diagnostics(sample, **arrays, bandwidth_unit=self.bandwidth_unit)


@dataclass(frozen=True)
class ResultFile:
    """What `read_result` gives.

    Attributes:
        path: The result file.
        source_file: The file that was denoised: where it was then or, if the two were moved together, where it is now.
        settings: The keywords of `denoise_file` that repeat the run.
        channels: The denoised channels.
        record: The state of the inputs and the summary of the run; see docs/output-format.md.
    """

    path: Path
    source_file: Path
    settings: dict[str, Any]
    channels: list[ResultChannel] = field(repr=False)
    record: dict[str, Any] = field(repr=False)

    @property
    def noise_profile(self) -> NoiseProfile | None:
        """The one that was passed as `noise`, which `settings` only names."""
        return from_plain(self.record["noise_profile"]) if "noise_profile" in self.record else None

    @property
    def source_changed(self) -> bool:
        """True if the source file is gone, or its size or time of change differs from when it was denoised."""
        return "stamp" in self.record and file_stamp(self.source_file) != self.record["stamp"]

    def raw(self, channel: ResultChannel, *, follow_links: bool = False) -> Channel:
        """The channel in the source file. Its sample `channel.first_sample` is the result's first."""
        if channel.raw_copy and "live_source" in self.record:
            return channel.raw_copy
        if follow_links not in self._raw_channels:
            choices = TimeChoices(self.settings, self.settings.get("overrides") or {})
            sources = read_contents(self.source_file, choices, follow_links).sources
            found = (Channel(source, column) for source in sources for column in range(source.layout.channels))
            self._raw_channels[follow_links] = {raw.name: raw for raw in found}
        raw = self._raw_channels[follow_links].get(channel.name)
        if raw is None or raw.samples < channel.first_sample + channel.denoised.samples:
            raise InputError(f"{self.source_file}: no longer holds the samples of {channel.name} that were denoised")
        return raw

    @cached_property
    def _raw_channels(self) -> dict[bool, dict[str, Channel]]:
        return {}


def is_result(path: str | os.PathLike[str]) -> bool:
    """True for a file that measdenoise wrote; False for any other, and for one that cannot be opened."""
    try:
        with open_input(Path(path)) as file, reporting_damage(Path(path), "its attributes"):
            return schema.VERSION_ATTRIBUTE in file.attrs
    except InputError:
        return False


def read_result(path: str | os.PathLike[str], *, channels: bool = True) -> ResultFile:
    """Describe a file that `denoise_file` wrote. No samples are read, and with `channels=False` no groups either."""
    path = Path(path)
    with open_input(path) as file, reporting_damage(path, "it as a result"):
        version = file.attrs.get(schema.VERSION_ATTRIBUTE)
        if version is None:
            raise InputError(f"{path}: not a result of measdenoise; list_channels reads other files")
        if version > schema.VERSION:
            raise InputError(f"{path}: has format version {version}, above {schema.VERSION}; update measdenoise")
        process = file[ENTRY][PROCESS]
        record = json.loads(process[schema.RECORD][()]) if schema.RECORD in process else {}
        source_file = Path(process["source_file"].asstr()[()])
        moved = Path(os.path.normpath(path.absolute().parent / record.get("relative_source", source_file)))
        if os.path.exists(moved) and not os.path.exists(source_file):
            source_file = moved
        source_file = path.absolute() if "live_source" in record else source_file
        groups = (group for group in file[ENTRY].values() if SIGNAL in group and "source" in group.attrs)
        found = [channel for group in groups for channel in _channels_of(path.absolute(), group)] if channels else []
        summaries = {entry["name"]: entry for entry in record.get("summary", {}).get("channels", ())}
        found = [_with_summary(channel, summaries.get(channel.name, {})) for channel in found]
        return ResultFile(path, source_file, _with_profiles(json.loads(process["settings"][()])), found, record)


def _with_summary(channel: ResultChannel, summary: dict[str, Any]) -> ResultChannel:
    """The period may differ between the channels of a group, if it was taken from their unit."""
    if "verdict" not in summary:
        return channel
    settings = channel.settings | {"period": summary["period"]} if summary["period"] else channel.settings
    return replace(channel, settings=settings, verdict=verdict_from_json(summary["verdict"]))


def _with_profiles(settings: dict[str, Any]) -> dict[str, Any]:
    for changes in (settings.get("overrides") or {}).values():
        if isinstance(changes.get("noise"), list | dict):
            changes["noise"] = from_plain(changes["noise"])
    return settings


def _channels_of(path: Path, group: h5py.Group) -> list[ResultChannel]:
    values, attributes = group[SIGNAL], dict(group.attrs)
    layout = Layout(values.shape, int(values.attrs["time_axis"]))
    first, origin = int(attributes["first_sample"]), json.loads(attributes["source_layout"])
    stamps, rate = None, None
    if "time" in group and len(group["time"]):
        time = group["time"]
        units, offset = time.attrs.get("units"), float(time.attrs.get("origin", 0))
        if "sampling_rate" in values.attrs:
            start = 0.0 if "source" in time.attrs else float(np.nan_to_num(time[0])) + offset
            rate = Rate(float(values.attrs["sampling_rate"]), start, f"{values.name}@sampling_rate")
        if "source" in time.attrs:  # else the times follow from the rate
            epoch = tuple((key, time.attrs[key]) for key in conventions.EPOCH if key in time.attrs)
            place, along = Location(path, time.name), Layout(time.shape, 0)
            stamps = Timestamps(time.name, place, along, Encoding(), units, seconds_per(units), epoch=epoch)
    labels = tuple(group["labels"].asstr()[()]) if "labels" in group else ()
    place, units = Location(path, values.name), values.attrs.get("units")
    source = Source(path, values.name, place, layout, "float64", Encoding(), units, rate, stamps, labels=labels)
    extras = [
        replace(_beside(source, name), units=group[name].attrs.get("units")) if name in group else None
        for name in (ERRORS, DERIVATIVE, RAW)
    ]
    raw_layout, settings = Layout(tuple(origin["shape"]), origin["axis"]), json.loads(attributes["settings"])
    shared = h5py.h5o.get_info(group["time"].id).addr if "time" in group else None
    channels = []
    for position, column in enumerate(group["columns"][()].tolist() if "columns" in group else [0]):
        std, derivative, raw = (Channel(extra, position) if extra else None for extra in extras)
        name, denoised = raw_layout.channel_name(origin["name"], column), Channel(source, position)
        arrays = denoised, std, derivative, raw
        channels.append(
            ResultChannel(
                name, attributes["source"], group.name, first, settings, *arrays, source.bandwidth_unit, shared
            )
        )
    return channels


def _beside(source: Source, name: str) -> Source:
    dataset = f"{source.dataset.rpartition('/')[0]}/{name}"
    return replace(source, dataset=dataset, location=Location(source.file, dataset))
