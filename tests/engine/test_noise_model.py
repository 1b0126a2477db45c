import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from signals import METHODS, error, filtered, mixture, waves, white

import measdenoise as md

each_method = pytest.mark.parametrize("method", METHODS)
N = 12_000
K = np.arange(N)
TRUTH = waves(K)
COLOURS = {
    "white": ([1], [1]),
    "band-limited": signal.butter(4, 0.3),
    "sharply band-limited": signal.cheby1(8, 0.1, 0.75),
    "first-order": ([1], [1, -0.6]),
    "averaged": ([1, 1, 1], [1]),
    "rising": ([1, -0.6], [1]),
}


@each_method
@pytest.mark.parametrize("colour", COLOURS)
def test_coloured_noise_is_found_and_removed(method, colour):
    noise = filtered(*COLOURS[colour], N)
    result = md.denoise(TRUTH + noise, method=method)
    assert np.median(result.diagnostics.noise) == pytest.approx(1, rel=0.12)
    assert error(result.values, TRUTH) < 0.16
    found = md.inspect(TRUTH + noise, 8000, method=method)
    frequencies, power = signal.welch(noise, nperseg=128, return_onesided=False)
    true = np.interp(found.noise_frequencies, frequencies[:64], power[:64])
    loud = (true > 0.3 * true.max()) & (found.noise_frequencies > 0.03)
    assert_allclose(found.noise_power[loud], true[loud], rtol=0.45)


@each_method
def test_the_level_is_followed_in_time(method):
    level = np.where(K < 5000, 0.5, 3) * np.linspace(1, 1.5, N)
    result = md.denoise(TRUTH + level * white(N), method=method)
    away = np.abs(result.diagnostics.sample - 5000) > 400
    assert_allclose(result.diagnostics.noise[away], level[::128][away], rtol=0.25)
    assert error(result.values / level, TRUTH / level) < 0.06


@each_method
def test_shot_noise_is_followed_up_narrow_peaks(method):
    truth = 20 + 3000 * np.exp(-0.5 * ((K % 1024 - 512) / 40) ** 2)
    result = md.denoise(np.random.default_rng(0).poisson(truth), method=method)
    assert np.median(result.diagnostics.noise[4::8]) == pytest.approx(3020**0.5, rel=0.35)
    assert np.median(result.diagnostics.noise[::8]) == pytest.approx(20**0.5, rel=0.2)
    assert error(result.values / truth**0.5, truth**0.5) < 0.3


@each_method
@pytest.mark.parametrize("dither", [0.15, 0.3])
def test_coarse_quantisation_is_noise(method, dither):
    truth = 4 * np.sin(K / 900)
    y = np.round(truth + dither * white(N))
    result = md.denoise(y, method=method)
    assert error(result.values, truth) < 0.25 * error(y, truth)
    assert not result.flags.any()


def resonances(force):
    return sum(signal.lfilter([1], [1, -0.97 * np.exp(1j * angle)], force).imag for angle in (0.4, 1.0, 1.5, 2.2))


BROADBAND = {
    "rumble": resonances(white(N, 1)),
    "knocks": resonances(1.0 * (K % 333 == 0)),
    "band": filtered(*signal.butter(4, [0.08, 0.6], "band"), N, 1),
    "low band": filtered(*signal.butter(4, 0.25), N, 1),
    "low band on drift": filtered(*signal.butter(4, 0.15), N, 1) + TRUTH,
    "burst": filtered(*signal.butter(2, [0.1, 0.5], "band"), N, 1) * (np.abs(K - 6000) < 1000),
    "random walk": np.cumsum(white(N, 1)),
}


@each_method
@pytest.mark.parametrize("name", BROADBAND)
@pytest.mark.parametrize("ratio", [3, 15])
def test_broadband_signal_comes_out_no_worse(method, name, ratio):
    truth = ratio * BROADBAND[name] / BROADBAND[name].std()
    assert error(md.denoise(truth + white(N), method=method).values, truth) < 1.05


@each_method
def test_a_known_level_or_a_quiet_recording_is_used(method):
    assert_allclose(md.denoise(TRUTH + white(N), method=method, noise=0.25).diagnostics.noise, 0.25)
    # Alone, noise this slow is kept as signal.
    slow = signal.butter(4, 0.1)
    noise, quiet = (filtered(*slow, N, seed) + 0.2 * white(N, seed + 5) for seed in (0, 1))
    assert error(md.denoise(TRUTH + noise, method=method).values, TRUTH) > 0.8
    profile = md.learn_noise(1e3 + 1e-3 * K + np.where(K % 700, quiet, np.nan))
    assert error(md.denoise(TRUTH + noise, method=method, noise=profile).values, TRUTH) < 0.4
    with pytest.raises(md.DataError, match="at least 32 samples"):
        md.learn_noise(quiet[:20])


@each_method
def test_spikes_are_kept_unsmeared_and_flagged_or_removed(method):
    y, at = TRUTH + white(N), np.array([500, 3000, 3001, 7000, 11_000])
    plain = md.denoise(y, method=method).values
    y[at] += [12, 40, 35, -1e6, -15]
    kept, removed = (md.denoise(y, method=method, remove_spikes=choice) for choice in (False, True))
    for result in (kept, removed):
        assert_array_equal(np.flatnonzero(result.flags), at)
        assert (result.flags[at] == md.Flag.SPIKE).all()
    assert_array_equal(kept.values[at], y[at])
    assert_array_equal(np.delete(kept.values, at), np.delete(removed.values, at))
    assert_allclose(removed.values, plain, atol=0.3)


def test_steps_and_narrow_peaks_are_not_spikes():
    assert not md.denoise(10 * mixture(N) + white(N), method="gcv").flags.any()


@each_method
def test_clipping_is_flagged_and_does_not_lower_the_noise(method):
    y = np.clip(100 * np.sin(K / 500) + white(N), -60, 70)
    result = md.denoise(y, method=method)
    assert_array_equal(result.flags == md.Flag.CLIPPED, (y == -60) | (y == 70))
    assert_allclose(result.diagnostics.noise, 1, rtol=0.25)


@each_method
@pytest.mark.parametrize(("mains", "rate"), [(50, 1000), (60, 5000)])
def test_drifting_hum_is_removed_with_its_harmonics(method, mains, rate):
    phase = 2 * np.pi * np.cumsum(mains + 0.2 * np.sin(K / rate / 2)) / rate
    y = TRUTH + white(N)
    hum = 8 * np.sin(phase) + 3 * np.sin(3 * phase + 1) + np.sin(7 * phase)
    plain = error(md.denoise(y, method=method).values, TRUTH)
    assert error(md.denoise(y + hum, rate=rate, method=method, hum=mains).values, TRUTH) < 1.5 * plain
    assert error(md.denoise(y, K / rate, time_unit=1, method=method, hum=mains).values, TRUTH) < 1.2 * plain
    assert error(md.denoise(y + hum, rate=rate, method=method).values, TRUTH) > 30


@each_method
@pytest.mark.parametrize("period", [40, 1000])
def test_clean_pulses_are_not_a_flickering_converter(method, period):
    y = 5.0 * (K % period == 7)
    assert_allclose(md.denoise(y, method=method).values, y, atol=1e-3)


@each_method
@pytest.mark.parametrize("envelope", [np.abs(K - 5000) < 100, np.exp(-np.abs(K - 5000) / 100) * (K > 5000)])
def test_a_short_white_burst_is_signal(method, envelope):
    truth = 100 * envelope * white(N, 3)
    assert error(md.denoise(truth + white(N), method=method).values, truth) < 0.3


@each_method
def test_flat_vibration_over_a_narrow_floor_is_signal(method):
    truth = 100 * filtered(*signal.butter(4, 0.4), N, 3)
    assert error(md.denoise(truth + white(N), method=method).values, truth) < 1.05


def test_counts_in_the_dark_are_not_clipped():
    truth = 0.05 + 200 * np.exp(-(((K % 5000 - 2000) / 100) ** 2))
    y = np.random.default_rng(0).poisson(truth)
    result = md.denoise(y)
    assert not (result.flags & md.Flag.CLIPPED).any()
    assert error(result.values, truth) < 0.1 * error(y, truth)


@pytest.mark.parametrize("dither", [0.1, 0.2])
def test_the_standard_error_allows_for_rounding(dither):
    truth = 0.3 + K / 4000
    result = md.denoise(np.round(truth + dither * white(N)), std=True)
    assert np.mean(np.abs(result.values - truth) < 1.96 * result.std) > 0.9


@pytest.mark.parametrize("at", [[0], [1], [N - 1], [5000, 5003], [5000, 5002]])
def test_spikes_at_the_ends_or_close_together_are_found(at):
    y = TRUTH + white(N)
    y[at] += 200
    result = md.denoise(y, remove_spikes=True)
    assert_array_equal(np.flatnonzero(result.flags), at)
    assert np.abs(result.values - TRUTH).max() < 2


def test_a_fast_repeating_sweep_is_signal():
    truth = 100 * signal.chirp(K % 100, 0.001, 100, 0.49)
    assert error(md.denoise(truth + white(N)).values, truth) < 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["sequence", "serial", "band-limited", "hopping"])
def test_keyed_signals_with_the_spectrum_of_noise_are_kept(method, kind):
    rng, k = np.random.default_rng(4), np.arange(20_000)
    bits = rng.choice([-1.0, 1.0], len(k))
    truth = {
        "sequence": bits,
        "serial": bits[(k / 2.7).astype(int)] + np.sin(k / 700),
        "band-limited": signal.lfilter(*signal.bessel(2, 0.7), bits[k // 2]),
        "hopping": np.sin(np.cumsum(rng.uniform(0.1, 3, len(k))[k // 8])),
    }[kind]
    assert error(md.denoise(truth + 0.08 * white(len(k)), method=method).values, truth) < 1.2 * 0.08**2


@pytest.mark.parametrize("method", METHODS)
def test_uniform_noise_is_still_noise(method):
    noise = np.random.default_rng(4).uniform(-1, 1, 200_000) * np.sqrt(3)
    assert error(md.denoise(5 + noise, method=method).values, 5) < 0.015


@pytest.mark.parametrize("method", METHODS)
def test_stretches_too_short_to_judge_are_kept_and_not_called_exact(method):
    y = np.where(np.arange(6000) % 60 < 5, 3 * white(6000), np.nan)
    result = md.denoise(y, method=method, std=True)
    np.testing.assert_allclose(result.values, y, atol=1e-9)
    assert np.nanmedian(result.std) == pytest.approx(3, rel=0.15)
