import numpy as np
import pytest
from signals import METHODS, white

import measdenoise as md

N = 20_000
K = np.arange(N)


def error_around(values, truth, period=360):
    return np.sqrt(np.nanmean(((values - truth + period / 2) % period - period / 2) ** 2))


@pytest.mark.parametrize("method", METHODS)
def test_a_heading_near_north_is_no_worse_without_a_setting(method):
    truth = 10 * np.sin(K / 400)
    assert error_around(md.denoise((truth + 3 * white(N)) % 360, method=method).values, truth) < 3


@pytest.mark.parametrize(("period", "lowest"), [(360, 0), (360, -180), (2 * np.pi, -np.pi), (24, 0)])
@pytest.mark.parametrize("turns", [0, 40])
def test_a_period_denoises_around_the_circle_and_keeps_the_range(period, lowest, turns):
    truth, noise = lowest + period * (0.03 * np.sin(K / 400) + turns * K / N), period / 120
    y = (truth + noise * white(N) - lowest) % period + lowest
    y[5000:5010] = np.nan
    result = md.denoise(y, period=period, derivative=1)
    assert error_around(result.values, truth, period) < 0.1 * noise
    assert lowest <= np.nanmin(result.values) <= np.nanmax(result.values) <= lowest + period
    assert np.nanmax(np.abs(result.derivative - np.gradient(truth))) < 0.02 * noise
    assert result.verdicts[0].like_noise


def test_angles_that_are_unwrapped_already_stay_so():
    truth = K / 5
    assert np.abs(md.denoise(truth + white(N), period=360).values - truth)[2000:].max() < 0.5


def test_a_period_must_be_positive():
    with pytest.raises(md.SettingsError, match="period=0 must be"):
        md.denoise(K, period=0)
