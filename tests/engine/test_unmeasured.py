"""Samples that are no measurements come back unchanged and flagged, and spoil no neighbour."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from signals import METHODS, error, white

import measdenoise as md

each_method = pytest.mark.parametrize("method", METHODS)
N = 20_000
K = np.arange(N)
TRUTH = 20 + np.sin(K / 300)
NOISY = TRUTH + 0.1 * white(N)


def assert_held(y, bad, method, truth=TRUTH, clean=NOISY, worse=1.5):
    result = md.denoise(y, method=method, std=True)
    assert_array_equal(result.values[bad], y[bad])
    assert result.flags[bad].all()
    assert np.count_nonzero(result.flags[~bad]) <= 2
    assert np.isfinite(result.std).all()
    assert error(result.values[~bad], truth[~bad]) < worse * error(md.denoise(clean, method=method).values, truth)
    return result


@each_method
@pytest.mark.parametrize("share", [0.001, 0.01, 0.15])
@pytest.mark.parametrize("codes", [[-9999], [0], [-9999, 9.9e37]])
def test_codes_for_failed_readings(method, share, codes):
    rng = np.random.default_rng(1)
    bad = rng.random(N) < share
    assert_held(np.where(bad, rng.choice(codes, N), NOISY), bad, method, worse=1.7)


@each_method
@pytest.mark.parametrize(("code", "count"), [(9.9e37, 3), (1e300, 1), (-1e300, 40), (65535, 700)])
def test_an_overload(method, code, count):
    bad = (K >= 9000) & (9000 + count > K)
    result = assert_held(np.where(bad, code, NOISY), bad, method)
    assert (result.flags[bad] == md.Flag.INVALID).all()


def test_codes_in_integers():
    clean, bad = np.round(50 * NOISY), np.random.default_rng(1).random(N) < 0.03
    assert_held(np.where(bad, -32768, clean).astype("i2"), bad, "adaptive", 50 * TRUTH, clean)


def test_codes_go_with_the_spikes_on_request():
    bad = np.random.default_rng(1).random(N) < 0.02
    result = md.denoise(np.where(bad, -9999, NOISY), remove_spikes=True)
    assert (result.flags[bad] & md.Flag.SPIKE).all()
    assert_allclose(result.values, TRUTH, atol=0.06)


@each_method
@pytest.mark.parametrize("stuck", [False, True])
def test_padding_and_stuck_readings(method, stuck):
    truth = 5 * np.sin(K / 100)
    clean, bad = truth + white(N), np.zeros(N, bool)
    y = clean.copy()
    for start, length in ((2000, 8), (4000, 50), (5000, 280), (6000, 500), (10_000, 5000), (N - 900, 900)):
        y[start : start + length], bad[start : start + length] = y[start] * stuck, True
    assert_held(y, bad, method, truth, clean)


@each_method
@pytest.mark.parametrize("own_noise", [0, 0.05])
def test_a_rail_with_or_without_a_little_noise(method, own_noise):
    truth = 60 * np.sin(K / 700)
    free = truth + white(N)
    y = np.minimum(free, 40) + own_noise * white(N, 1)
    result, bad = md.denoise(y, method=method), free >= 40
    assert np.mean(result.flags[bad] == md.Flag.CLIPPED) > 0.999
    assert np.mean(result.values[bad] == y[bad]) > 0.999
    assert not result.flags[free < 39.5].any()
    assert error(result.values[truth < 36], truth[truth < 36]) < 0.03


def test_clipped_bytes_have_a_standard_error():
    y = np.clip(20 * (np.sin(K**2 / 65_000) + 0.1 * white(N)), 0, 127).astype("u1")
    assert np.isfinite(md.denoise(y, std=True).std).all()


@pytest.mark.parametrize(
    "y",
    [
        np.round(40 * np.sin(K / 60) + 15 * np.sin(K / 30)),
        np.round(3 * np.sin(K / 900) + 0.2 * white(N)),
        np.repeat(NOISY[::10], 10),
        np.repeat([20.0, 21, 22, 250], [500, 500, 500, 100]),
        np.random.default_rng(0).poisson(0.05 + 30 * np.exp(-(((K % 3000 - 999) / 99) ** 2))),
    ],
)
def test_plateaus_that_are_measured_are_not_held(y):
    assert np.mean(md.denoise(y).flags & (md.Flag.INVALID | md.Flag.CLIPPED) > 0) < 0.002


def test_a_narrow_line_is_no_spike():
    centres = np.arange(200, 7900, 200) + np.linspace(-0.5, 0.5, 39)
    truth, tops = sum(20 * 0.5 ** (K[:8000] - centre) ** 2 for centre in centres), np.round(centres).astype(int)
    assert (md.denoise(truth + white(8000), remove_spikes=True).values[tops] > 0.75 * truth[tops]).all()


@each_method
def test_no_valid_sample_is_lost_in_a_mostly_missing_channel(method):
    rng = np.random.default_rng(0)
    y = np.where(rng.random((5, N)) < 0.97, np.nan, 100.0 * (rng.random((5, N)) < 0.01))
    assert_allclose(md.denoise(y, axis=1, method=method).values, y, atol=1e-6)
