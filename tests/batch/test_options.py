"""Time ranges, overrides and patterns, the settings file, and reading a result back."""

import math
import shutil

import numpy as np
import pytest
from hdf5.layouts import SECONDS, N, build, noisy
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md

TOLERANCE = 1e-4  # a thousandth of the noise


@pytest.fixture
def run(tmp_path):
    def denoise(contents, **options):
        summary = md.denoise_file(build(tmp_path / "in.h5", contents), **{"method": "gcv"} | options)
        return md.read_result(summary.output)

    return denoise


def test_a_result_reads_back_with_its_source(run):
    samples = noisy(N, 3)
    samples[50:53, 2] = np.nan
    result = run({"y": samples, "y@fs": 100, "y@units": "V"}, channels=["y[:,0]", "y[:,2]"], std=True, keep_raw=True)
    expected = md.denoise(samples[:, 2], rate=100, method="gcv", std=True)
    channel = result.channels[1]
    assert (channel.name, channel.dataset, channel.denoised.units, channel.denoised.rate) == ("y[:,2]", "/y", "V", 100)
    assert (result.settings["std"], channel.derivative, result.source_changed) == (True, None, False)
    assert_allclose(channel.denoised.read(), expected.values, atol=TOLERANCE)
    assert_allclose(channel.std.read(5, 99), expected.std[5:99], atol=TOLERANCE)
    assert_array_equal(channel.read_flags(), expected.flags, strict=True)
    assert_array_equal(channel.read_diagnostics(100, 300).sample, [128, 256])
    assert_allclose(channel.read_diagnostics(100, 300).noise, expected.diagnostics.noise[1:3], rtol=1e-3)
    for raw in (channel.raw_copy, result.raw(channel)):
        assert_array_equal(raw.read(), samples[:, 2])


def test_a_result_finds_its_source_after_both_have_moved(tmp_path):
    (tmp_path / "old").mkdir()
    source = build(tmp_path / "old" / "in.h5", {"y": noisy()})
    md.denoise_file(source, method="gcv")
    assert not md.is_result(source)
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert md.read_result(tmp_path / "new" / "in_denoised.h5").source_file == tmp_path / "new" / "in.h5"
    with pytest.raises(md.InputError, match="not a result"):
        md.read_result(tmp_path / "new" / "in.h5")


@pytest.mark.parametrize(
    ("time_base", "time_range"),
    [
        ({"y@fs": 1000}, (40.1, 41.3)),
        ({"y@fs": 1000, "y@t0": -40}, (0.1, 1.3)),
        ({}, (40_100, 41_300)),
        ({"time": np.arange(80_000), "time@units": "ms"}, (40.1, 41.3)),
        (
            {"time": np.arange(80_000), "time@units": "ms since 2024-3-5 8:00"},
            ("2024-03-05T08:00:40.1", "2024-03-05T09:00:41.3+01:00"),
        ),
    ],
)
def test_a_time_range_gives_the_values_of_a_whole_run(run, time_base, time_range):
    samples = noisy(80_000)
    result = run({"y": samples} | time_base, time_range=time_range)
    [channel] = result.channels
    whole = md.denoise(samples, method="gcv")
    assert channel.first_sample == 40_100
    assert_allclose(channel.denoised.read(), whole.values[40_100:41_300], atol=TOLERANCE)
    diagnostics = channel.read_diagnostics()
    assert_allclose(diagnostics.dof, whole.diagnostics.dof[(diagnostics.sample + 40_100) // 128], rtol=1e-2)
    if time_base:
        assert_allclose(channel.denoised.read_time(), result.raw(channel).read_time(40_100, 41_300))


def test_a_time_range_leaves_out_channels_that_miss_it(run):
    contents = {"a": noisy(), "a@fs": 1, "b": noisy(), "b@fs": 100}
    assert [(c.name, c.denoised.samples) for c in run(contents, time_range=(590, None)).channels] == [("a", 10)]
    with pytest.raises(md.SettingsError, match="no sample lies in the time range"):
        run(contents, time_range=(1e6, None))


@pytest.mark.parametrize("time", ["/clock", "clock", "log[:,1]"])
def test_given_timestamps_replace_the_rate(run, time):
    contents = {"g/y": noisy(), "g/y@fs": 5, "clock": SECONDS**2, "log": np.column_stack([noisy(), SECONDS**2])}
    [channel] = run(contents, channels="g/y", time=time, time_units="ms").channels
    assert (channel.denoised.rate, channel.denoised.time_units, channel.bandwidth_unit) == (None, "ms", "Hz")
    assert_array_equal(channel.denoised.read_time(), SECONDS**2)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("Raw[0]/*", ["Raw[0]/a", "Raw[0]/b[:,0]", "Raw[0]/b[:,1]"]),
        ("Raw[0]", ["Raw[0]/a", "Raw[0]/b[:,0]", "Raw[0]/b[:,1]"]),
        ("*[:,1]", ["Raw[0]/b[:,1]"]),
        ("00:0?/*", ["00:07/c"]),
        ("why?", ["why?"]),
    ],
)
def test_patterns_take_brackets_and_colons_literally(run, pattern, names):
    contents = dict.fromkeys(("Raw[0]/a", "Raw0/a", "00:07/c", "why?", "whys"), noisy()) | {"Raw[0]/b": noisy(N, 2)}
    assert sorted(channel.name for channel in run(contents, channels=pattern).channels) == names


def test_overrides_apply_to_their_channels_alone(run):
    overrides = {"y*": {"smoothing": 3}, "y[:,1]": {"noise": 1.0}, "z": {"rate": 7}, "typo": {"std": True}}
    result = run({"y": noisy(N, 3), "z": noisy(), "@fs": 100}, overrides=overrides)
    channels = {channel.name: channel for channel in result.channels}
    for column, noise in enumerate((None, 1.0, None)):
        expected = md.denoise(noisy(N, 3)[:, column], method="gcv", smoothing=3, noise=noise).values
        assert_allclose(channels[f"y[:,{column}]"].denoised.read(), expected, atol=TOLERANCE)
    assert (channels["z"].denoised.rate, channels["z"].settings["smoothing"]) == (7, 1)
    assert result.record["summary"]["unused_overrides"] == ["typo"]


def test_settings_survive_a_round_trip(tmp_path):
    keywords = {
        "method": "gcv",
        "hum": 50,
        "channels": ['a "b".c[:,2]', "µ*"],
        "time_range": (1.5, math.inf),
        "overrides": {
            'a "b".c[:,2]': {"hum": None, "noise": md.NoiseProfile(((1.0, 2.0),))},
            "µ*": {"quiet_samples": (0, 64), "quiet_file": tmp_path / "quiet.h5"},
        },
    }
    md.save_settings(tmp_path / "s.toml", keywords, time_range=(np.float64(1.5), None))
    assert md.load_settings(tmp_path / "s.toml") == keywords
    md.save_settings(tmp_path / "s.toml", md.Settings(smoothing=2))
    assert md.Settings(**md.load_settings(tmp_path / "s.toml")) == md.Settings(smoothing=2)


def test_settings_from_notepad(tmp_path):
    (tmp_path / "s.toml").write_bytes(b'\xef\xbb\xbfsmoothing = 2\r\nquiet_file = "q.h5"\r\n')
    assert md.load_settings(tmp_path / "s.toml") == {"smoothing": 2, "quiet_file": tmp_path / "q.h5"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"smothing = 2", "did you mean 'smoothing'"),
        (b"smoothing = 1,5", "line 1.*1,5"),
        (b'smoothing = "2"', "must be a number"),
        (b"smoothing = true", "needs a value"),
        (b'std = "no"', "true or false"),
        (b"format_version = 2", "must be the number 1"),
        (b"", "empty"),
        (b"[overrides.a]\ncompress = true", "above the first table"),
        (b"[overrides.a]\nsmoothing = -1", "overrides for 'a': smoothing=-1"),
        (b"[overrides]\nsmoothing = 2", "table of settings"),
        (b"[channels.a]\nsmoothing = 2", "go under overrides"),
        (b"time_range = [5, 1]", "start before"),
        ("std = true".encode("utf-16"), "UTF-8"),
        (b"noise = " + b"[" * 5000, "not valid"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_settings_file_names_the_cause(tmp_path, text, message):
    (tmp_path / "s.toml").write_bytes(text)
    with pytest.raises(md.SettingsError, match=message):
        md.load_settings(tmp_path / "s.toml")


def test_settings_never_replace_data(tmp_path):
    with pytest.raises(md.OutputError, match="an HDF5 file"):
        md.save_settings(build(tmp_path / "in.h5", {"y": noisy()}), smoothing=2)


def test_a_time_base_under_a_columns_label_is_refused(tmp_path):
    source = build(tmp_path / "in.h5", {"y": noisy(N, 2), "y@columns": "p,q"})
    with pytest.raises(md.SettingsError, match="the columns of y share their time base"):
        md.denoise_file(source, overrides={"q": {"rate": 10}})
