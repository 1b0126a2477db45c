import numpy as np
import pytest
from numpy.testing import assert_allclose
from signals import METHODS, error, waves, waves_slope, white

import measdenoise as md

each_method = pytest.mark.parametrize("method", METHODS)
N = 6000
K = np.arange(N)
UNEVEN = {
    "jitter": K + 0.3 * white(N, 1),
    "random": np.cumsum(np.random.default_rng(2).exponential(1, N)),
    "repeats": K // 4 * 4.0,
    "near repeats": K // 2 * 2 + K % 2 * 1e-6,
    "dropped samples": np.flatnonzero(np.random.default_rng(3).random(2 * N) < 0.8)[:N],
    "two rates": np.cumsum(np.where(K // 2000 % 2, 0.2, 2)),
    "downwards": -np.cumsum(np.random.default_rng(4).uniform(0.5, 1.5, N)),
}


@each_method
@pytest.mark.parametrize("name", UNEVEN)
def test_uneven_samples_are_fitted_at_their_own_times(method, name):
    truth = 30 * waves(UNEVEN[name])
    assert error(md.denoise(truth + white(N), UNEVEN[name], method=method).values, truth) < 0.12


@each_method
@pytest.mark.parametrize("name", ["jitter", "repeats"])
def test_even_samples_with_sloppy_timestamps_stay_smooth(method, name):
    truth = 30 * waves(K)
    assert error(md.denoise(truth + white(N), UNEVEN[name], method=method).values, truth) < 0.1


@each_method
def test_every_unit_of_time_gives_one_result(method):
    y = waves(K) + white(N)
    expected = md.denoise(y, rate=1000, method=method, derivative=1)
    nanoseconds = 1_700_000_000 * 10**9 + K * 10**6
    for t, unit in [
        (nanoseconds, 1e-9),
        (nanoseconds.astype("datetime64[ns]"), None),
        (K.astype("timedelta64[ms]"), None),
        (1.7e9 + K / 1000, 1),
        ((K / 1000).astype("f4"), 1),
        (K.astype("u2"), 1e-3),
    ]:
        found = md.denoise(y, t, time_unit=unit, method=method, derivative=1)
        assert_allclose(found.values, expected.values, atol=1e-3)
        assert_allclose(found.derivative, expected.derivative, atol=0.1)
        assert_allclose(found.diagnostics.bandwidth, expected.diagnostics.bandwidth, rtol=1e-3)
        assert found.diagnostics.bandwidth_unit == "Hz"
    assert md.denoise(y, K, method=method).diagnostics.bandwidth_unit == "1/t"
    assert md.denoise(y, method=method).diagnostics.bandwidth_unit == "1/sample"


@each_method
@pytest.mark.parametrize("jump", [50, 1e9, -2, -5000])
def test_nothing_is_smoothed_across_an_outage_or_a_jump_back(method, jump):
    t, noise = K + jump * (K >= 3000), white(N)
    level = md.denoise(noise, t, method=method, noise=1.0).values
    stepped = md.denoise(noise + 0.5 * (K >= 3000), t, method=method, noise=1.0).values
    assert_allclose(stepped - level, 0.5 * (K >= 3000), atol=1e-3)


@each_method
def test_a_sample_of_unknown_time_keeps_its_value(method):
    y, t = waves(K) + white(N), K.astype("datetime64[s]")
    t[2500] = np.datetime64("NaT", "s")
    values = md.denoise(y, t, method=method).values
    assert values[2500] == pytest.approx(y[2500])
    assert error(values, waves(K)) < 0.06


@pytest.mark.parametrize("name", ["jitter", "random", "downwards"])
def test_derivatives_follow_the_timestamps(name):
    t = UNEVEN[name]
    found = md.denoise(30 * waves(t) + white(N), t, derivative=1).derivative
    assert error(found, 30 * waves_slope(t)) < 0.005 * np.var(30 * waves_slope(t))


@each_method
@pytest.mark.parametrize("seed", range(12))
def test_awkward_records_give_finite_values_near_the_samples(method, seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([3, 20, 200, 3000]))
    t = np.cumsum(rng.choice([0, 1e-9, 1, 1, 1, 3, 500, -40], n, p=rng.dirichlet(np.ones(8) / 2)))
    y = np.where(rng.random(n) < rng.random() ** 3, np.nan, rng.standard_normal(n))
    values = md.denoise(y, t, method=method, std=True, derivative=2).values
    assert (np.isfinite(values) == np.isfinite(y)).all()
    assert np.nanmax(np.abs(values), initial=0) < 6


@pytest.mark.parametrize("packet", [4, 5, 16])
def test_gaps_between_packets_are_not_outages(packet):
    result = md.denoise(30 * waves(K) + white(N), K // packet * packet + K % packet / 100, derivative=1)
    assert error(result.values, 30 * waves(K)) < 0.1
    assert error(result.derivative, 30 * waves_slope(K)) < 0.01 * np.var(30 * waves_slope(K))


def test_timestamps_too_coarse_for_a_rate_give_none():
    y = waves(K) + white(N)
    result = md.denoise(y, K // 1000, time_unit=1, derivative=1)
    assert error(result.values, waves(K)) < 0.08
    assert np.isnan(result.derivative).all()
    assert np.isnan(result.diagnostics.bandwidth).all()
    with pytest.raises(md.DataError, match="share each timestamp"):
        md.denoise(y, K // 1000, time_unit=1, hum=50)


@pytest.mark.parametrize("shared", [3, 10, 50, 200, 1000])
@pytest.mark.parametrize("period", [7, 23, 1000])
def test_a_clock_that_ticks_slower_than_the_samples_spoils_nothing(shared, period):
    truth = 20 * np.sin(2 * np.pi * K / period)
    assert error(md.denoise(truth + white(N), K // shared).values, truth) < 0.03
