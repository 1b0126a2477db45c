"""Layouts in which the time axis is easy to mistake."""

import h5py
import numpy as np
import pytest
from hdf5.layouts import N, build, by_name, noisy
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md
from measdenoise.io.opening import open_file


def pulses(count, samples):
    """Steps of widely different heights, halfway through each record."""
    random, since = np.random.default_rng(0), np.maximum(np.arange(samples) - samples / 2, 0)
    heights = random.uniform(300, 4000, (count, 1))
    return heights * (np.exp(-since / samples) - np.exp(-since / 3)) + 5 * random.standard_normal((count, samples))


def arrivals(count):
    return np.random.default_rng(1).exponential(size=count).cumsum()


def axes_and_reasons(tmp_path, contents):
    found = open_file(build(tmp_path / "in.h5", contents))
    axes = {channel.group.name: channel.group.layout.axis for channel in found.channels}
    return axes, {entry.name: entry.reason for entry in found.skipped}


@pytest.mark.parametrize("shape", [(10, 2000), (400, 400), (3000, 200)])
@pytest.mark.parametrize("standard", [True, False])
def test_pulses_with_an_interval_each_keep_their_heights(tmp_path, shape, standard):
    count, raw = shape[0], pulses(*shape)
    contents = {"raw/waveform/values": raw, "raw/waveform/dt": np.full(count, 16.0), "raw/waveform/dt@units": "ns"}
    contents |= {"raw/timestamp": arrivals(count), "raw/timestamp@units": "s", "raw/baseline": noisy(count)}
    if standard:
        contents |= {f"{name}@datatype": "array" for name in contents if "@" not in name} | {"raw@datatype": "table{}"}
    channels = md.list_channels(build(tmp_path / "in.h5", contents))
    assert {(each.dataset, each.samples, each.time) for each in channels} == {("/raw/waveform/values", shape[1], None)}
    assert channels[0].rate == pytest.approx(62.5e6)
    md.denoise_file(tmp_path / "in.h5", tmp_path / "out.h5", channels=[each.name for each in channels[:10]])
    heights = [each.denoised.read().max() for each in md.read_result(tmp_path / "out.h5").channels]
    assert_allclose(heights, raw[:10].max(1), atol=30)


def test_records_whose_intervals_differ_have_no_rate(tmp_path):
    [channel, *_] = md.list_channels(build(tmp_path / "in.h5", {"y": pulses(10, N), "dt": np.repeat([1.0, 2.0], 5)}))
    assert (channel.samples, channel.rate) == (N, None)


@pytest.mark.parametrize(
    ("contents", "axis"),
    [
        ({"y": noisy(10, 250, 600, axis=1), "time": 1.6e9 + np.arange(10.0)[None], "@SamplingRate": 250}, 1),
        ({"y": noisy(10, 1000, axis=1), "time": np.arange(10.0), "@fs": 1000}, 1),
        ({"y": pulses(3000, 200), "time": arrivals(3000), "@fs": 1e9}, 1),
        ({"y": noisy(N, 128), "time": 4.0 * np.arange(N), "@fs": 250}, 0),  # in unnamed milliseconds
        ({"y": noisy(20, N, axis=1), "time": np.arange(20.0) / 50, "@fs": 50}, 0),
        ({"y": noisy(N, 3), "time": arrivals(N), "dt": np.arange(N)}, 0),
        ({"y": noisy(N, 200), "time": np.arange(N)}, 0),
        ({"y": noisy(50, N), "header/dimensionNames": [b"time", b"distance"]}, 0),
        ({"y": noisy(N, 50, axis=1), "@_dims": "distance,time"}, 1),
    ],
)
def test_the_axis_follows_from_what_the_file_states(tmp_path, contents, axis):
    assert axes_and_reasons(tmp_path, contents)[0] == {"y": axis}


@pytest.mark.parametrize(
    "contents",
    [
        {"y": pulses(10, 2000), "time": np.arange(10.0)},
        {"y": pulses(10, 64), "time": np.arange(10.0)},
        {"y": pulses(3000, 200), "time": np.arange(3000.0)},
        {"y": np.random.default_rng(0).normal(size=(3000, 200)), "time": arrivals(3000)},
        {"y": pulses(3000, 200), "@fs": 1e9},
        {"y": noisy(200, N)},
        {"y": noisy(N, 128), "time": np.arange(N), "time@units": "s", "@fs": 44100},
    ],
)
def test_conflicting_evidence_is_refused_with_both_remedies(tmp_path, contents):
    axes, reasons = axes_and_reasons(tmp_path, contents)
    assert not axes
    assert "--axis 0 or --axis 1" in reasons["y"]
    assert len(md.list_channels(tmp_path / "in.h5", axis=1)) == len(contents["y"])


@pytest.mark.parametrize(
    ("shape", "extra", "axis"),
    [
        ((16, N), {"s/timestamps": np.arange(N) / 10}, 1),
        ((N, 40), {"s/electrodes": np.arange(N)}, 1),
        ((16, N), {"s/channel_conversion": np.arange(1.0, 17)}, 1),
        ((4, N), {}, 1),
        ((40, N), {"s/electrodes": np.arange(N)}, 0),
        ((50, 60), {}, 0),
    ],
)
def test_nwb_series_either_way_round(tmp_path, shape, extra, axis):
    data, timed = noisy(*shape, axis=axis), {"s/starting_time": 0.0, "s/starting_time@rate": 10.0}
    contents = {"@nwb_version": "2.7", "s/data": data} | ({} if "s/timestamps" in extra else timed) | extra
    channels = md.list_channels(build(tmp_path / "in.nwb", contents))
    assert [(each.dataset, each.samples) for each in channels] == [("/s/data", shape[axis])] * shape[1 - axis]
    assert_allclose(channels[2].read_time(0, 2), [0, 0.1])
    assert_allclose(channels[2].read(), data.take(2, 1 - axis) * (3 if "s/channel_conversion" in extra else 1))


@pytest.mark.parametrize(("data", "header"), [("data", "header"), ("sweep/data", "Header")])
def test_a_header_group_gives_rate_and_unit(tmp_path, data, header):
    path = build(tmp_path / "in.h5", {data: noisy(), f"{header}/dt": 0.002, f"{header}/unit": "strain/s"})
    assert [(each.rate, each.units) for each in md.list_channels(path)] == [(500, "strain/s")]


def test_a_step_without_a_unit_is_an_axis_in_unknown_units(tmp_path):
    path = build(tmp_path / "in.h5", {"Data": noisy(), "Spacing": [1e-8], "StartTime": [-2e-8]})
    [channel], [told] = md.list_channels(path), md.list_channels(path, time_units="s")
    assert (channel.rate, channel.time_units, told.group.bandwidth_unit) == (None, None, "Hz")
    assert_allclose(channel.read_time(0, 2), [-2e-8, -1e-8])
    md.denoise_file(path, tmp_path / "out.h5", derivative=1)
    [result] = md.read_result(tmp_path / "out.h5").channels
    assert result.bandwidth_unit == "1/t"
    assert np.std(result.derivative.read()) == pytest.approx(1e8 / 40 / 2**0.5, rel=0.1)


def test_a_step_with_a_unit_is_a_rate_but_not_among_several_channels(tmp_path):
    channels = by_name(build(tmp_path / "in.h5", {"a": noisy(), "b": noisy(N, 2), "@spacing": "2 ms"}))
    assert [each.rate for each in channels.values()] == [500, None, None]


@pytest.mark.parametrize("form", ["opaque", "field", "marked"])
def test_a_datetime_coordinate(tmp_path, form):
    dates = np.datetime64("2026-01-01", "ns") + np.arange(N) * 10**7
    table = np.zeros(N, [("when", h5py.opaque_dtype(dates.dtype)), ("y", float)])
    table["when"], table["y"] = dates, noisy()
    contents = {
        "opaque": {"y": noisy(), "when": table["when"]},
        "field": {"log": table},
        "marked": {"y": noisy(), "when": dates.astype(np.int64), "when@is_datetime64": True},
    }
    [channel] = md.list_channels(build(tmp_path / "in.h5", contents[form]))
    assert channel.time_units == "ns since 1970-01-01"
    assert_array_equal(channel.read_time(), dates.astype(np.int64))


@pytest.mark.parametrize(("mark", "start"), [("ASDF", 1.5e9), ("other", 0)])
def test_a_start_in_nanoseconds_is_never_read_as_seconds(tmp_path, mark, start):
    contents = {"Waveforms/z": noisy(), "Waveforms/z@sampling_rate": 100.0, "Waveforms/z@starttime": 15 * 10**17}
    [channel] = md.list_channels(build(tmp_path / "in.h5", contents | {"@file_format": mark}))
    assert_allclose(channel.read_time(0, 2) - start, [0, 0.01], atol=1e-6)


@pytest.mark.parametrize(("cube", "units"), [(4e-18, "mV"), (1e-15, None)])
def test_wavesurfer(tmp_path, cube, units):
    counts = (1000 * noisy(2, N, axis=1)).astype(np.int16)
    header = {
        "AcquisitionSampleRate": [[2e4]],
        "StimulationSampleRate": [[5e3]],
        "IsAIChannelActive": [[1.0], [0.0], [1.0]],
        "AIChannelNames": [b"a", b"b", b"c"],
        "AIChannelUnits": [b"mV", b"pA", b"mV"],
        "AIChannelScales": [[1.0], [2.0], [0.1]],
        "AIScalingCoefficients": [[-0.008, 3e-4, 0, cube]] * 2,
    }
    contents = {"sweep_0001/analogScans": counts} | {f"header/{name}": value for name, value in header.items()}
    _, second = md.list_channels(build(tmp_path / "in.h5", contents))
    assert (second.label, second.rate, second.units) == ("c", 2e4, units)
    assert_allclose(second.read(), (3e-4 * counts[1] - 0.008) / 0.1 if units else counts[1])


def test_a_table_with_a_record_in_each_row(tmp_path):
    table = np.zeros(20, [("time", float), ("peak", float), ("trace", float, (N,))])
    table["time"], table["trace"] = arrivals(20), pulses(20, N)
    table["peak"] = table["trace"].max(1)
    axes, reasons = axes_and_reasons(tmp_path, {"shots": table, "shots@fs": 1e9})
    assert axes == {"shots/trace": 1}
    assert "each record or channel of shots/trace" in reasons["shots/peak"]
