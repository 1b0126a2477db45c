import numpy as np
import pytest
from engine import plain_adaptive
from numpy.testing import assert_allclose
from scipy import signal
from signals import white

import measdenoise as md
from measdenoise.data.findings import BANDS
from measdenoise.engine.fit.adaptive import edges

LEVEL = 0.3
TOLERANCE = 1e-3
SIGNALS = {
    "smooth": lambda k: 40 + 6 * np.sin(k / 300) + 2 * np.cos(k / 37),
    "peaks": lambda k: sum(12 * np.exp(-0.5 * ((k % 900 - at) / width) ** 2) for at, width in ((30, 3), (500, 25))),
    "tones": lambda k: 3 * np.sin(0.3 * k) + 0.25 * np.sin(0.5 * k) + np.sin(2.9 * k),
    "chirp": lambda k: 4 * signal.chirp(k, 0.002, 5000, 0.1),
    "random process": lambda k: signal.lfilter([0.7], [1, -0.95], white(len(k), 99)),
}


@pytest.fixture(autouse=True)
def _no_edges(monkeypatch):
    monkeypatch.setattr(edges, "THRESHOLD", np.inf)


def assert_engine_matches(y, noise, power):
    result = md.denoise(y, noise=noise, std=True)
    values, std, dof = plain_adaptive.denoise(y, power)
    assert_allclose(result.values, values, rtol=0, atol=TOLERANCE * LEVEL)
    assert_allclose(result.std, std, rtol=0, atol=TOLERANCE * LEVEL)
    assert_allclose(result.diagnostics.dof, dof[result.diagnostics.sample], rtol=TOLERANCE)


@pytest.mark.parametrize("count", [7, 50, 256, 777, 2048, 6001])
@pytest.mark.parametrize("name", SIGNALS)
def test_the_engine_is_the_plain_method_under_white_noise(name, count):
    y = LEVEL * (SIGNALS[name](np.arange(count)) + white(count, count))
    assert_engine_matches(y, LEVEL, np.full(BANDS, LEVEL**2))


@pytest.mark.parametrize("pole", [0.5, -0.4])  # the noise falls with frequency, or rises
@pytest.mark.parametrize("name", SIGNALS)
def test_the_engine_is_the_plain_method_under_coloured_noise(name, pole):
    count, noise_filter = 4500, ([LEVEL * np.sqrt(1 - pole**2)], [1, -pole])
    power = abs(signal.freqz(*noise_filter, np.pi * (np.arange(BANDS) + 0.5) / BANDS)[1]) ** 2
    y = LEVEL * SIGNALS[name](np.arange(count)) + signal.lfilter(*noise_filter, white(count, 1))
    assert_engine_matches(y, md.NoiseProfile((tuple(power),)), power)


def test_the_engine_is_the_plain_method_in_double_precision():
    count = 3000
    y = LEVEL * (1e4 * np.sin(np.arange(count) / 500) + white(count))  # too large a range for single precision
    assert_engine_matches(y, LEVEL, np.full(BANDS, LEVEL**2))
