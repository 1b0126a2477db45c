"""A channel whose unit is an angle, and whose values wrap, is denoised around the circle."""

import math
import re

import numpy as np
import pytest
from hdf5.layouts import build, noisy
from numpy.testing import assert_allclose

import measdenoise as md
from measdenoise.cli import main

SWING = 20 * noisy(2000)  # about north


def period_of(tmp_path, samples, units, **keywords):
    [channel] = md.list_channels(build(tmp_path / "in.h5", {"y": samples, "y@units": units}))
    return md.Preview(noise=1, **keywords).stream_settings(channel).period


@pytest.mark.parametrize("units", ["deg", "Degrees", "°", "[deg]", "degrees_true", "degree_E", "degrees_east"])
def test_spellings_of_degrees(tmp_path, units):
    assert period_of(tmp_path, SWING % 360, units) == 360


@pytest.mark.parametrize("units", ["degC", "°C", "deg F", "degrees_K", "degree_Celsius", "degR", "deg/s", "V"])
def test_other_units_give_no_period(tmp_path, units):
    assert period_of(tmp_path, SWING % 360, units) is None


def test_radians_and_a_given_period(tmp_path):
    assert period_of(tmp_path, np.angle(-np.exp(1j * noisy())), "rad") == math.tau
    assert period_of(tmp_path, SWING % 360, "deg", period=180) == 180


@pytest.mark.parametrize(
    "samples", [SWING, SWING + np.arange(2000) % 240, SWING + np.arange(2000) % 720, 140 * noisy()]
)
def test_angles_that_do_not_wrap_keep_their_jumps(tmp_path, samples):
    assert period_of(tmp_path, samples, "deg") is None


def test_only_the_column_that_wraps_gets_the_period_and_the_dataset_stays_one_group(tmp_path, capsys):
    samples = np.stack([SWING, SWING % 360, -SWING], axis=1)
    path, report = build(tmp_path / "in.h5", {"euler": samples, "euler@units": "deg"}), tmp_path / "report.html"
    assert main(["run", str(path), f"--report={report}"]) == 0
    assert "note on euler[:,1]: its unit is an angle and its values wrap" in capsys.readouterr().out
    channels = md.read_result(tmp_path / "in_denoised.h5").channels
    for channel, column, period in zip(channels, samples.T, [None, 360, None], strict=True):
        assert (channel.group, channel.settings["period"]) == ("/entry/euler", period)
        assert_allclose(channel.denoised.read(), md.denoise(column, period=period).values, atol=2e-3)
    for plot in re.findall("<title>Residual.*?</svg>", report.read_text("utf-8")):
        assert max(abs(float(label)) for label in re.findall('class="e">(.*?)<', plot)[:3]) < 10


def test_quiet_samples_that_wrap_are_no_louder_for_it(tmp_path):
    path = build(tmp_path / "in.h5", {"y": np.random.default_rng(0).normal(0, 2, 2000) % 360, "y@units": "deg"})
    assert md.denoise_file(path, quiet_samples=(0, 1000)).channels[0].noise == pytest.approx(2, rel=0.1)


def test_a_period_in_an_override(tmp_path):
    md.save_settings(tmp_path / "settings.toml", period=360, overrides={"b": {"period": None}})
    path = build(tmp_path / "in.h5", {"a": SWING % 360, "b": SWING})
    summary = md.denoise_file(path, **md.load_settings(tmp_path / "settings.toml"))
    assert [entry.period for entry in summary.channels] == [360, None]
