"""The compiled building blocks against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from signals import white

from measdenoise.engine.blocks import fourier
from measdenoise.engine.blocks.marks import MISSING
from measdenoise.engine.blocks.windows import hann
from measdenoise.engine.clean import holes, local_fit
from measdenoise.engine.clean.timing import outages
from measdenoise.engine.simd.compiled import compiled
from measdenoise.engine.simd.lanes import LANES, load, logarithm, store
from measdenoise.engine.simd.ranks import running_median


@compiled
def there_and_back(y, starts, transform, block, spectrum, windows):
    fourier.forward(y, starts, 1.0, transform, block, spectrum)
    fourier.inverse(spectrum, transform, block, windows.ravel(), windows.shape[1])


@compiled
def logarithms(x):
    for at in range(0, len(x), LANES):
        store(x, at, logarithm(load(x, at)))
    return x


def test_logarithms():
    x = np.append(10 ** np.random.default_rng(0).uniform(-300, 300, 1584), 2.0 ** np.arange(-8, 8))
    assert_allclose(logarithms(x.copy()), np.log(x), rtol=0, atol=1e-11)


@pytest.mark.parametrize(("n", "size"), [(64, 64), (128, 128), (40, 128), (9, 128), (2048, 2048)])
def test_fourier_transforms_are_those_of_the_detrended_tapered_windows(n, size):
    y, starts = 50 + white(5000).cumsum(), np.array([0, 7, 300, 301, 2900])
    block, spectrum = np.zeros((2, (size + LANES) * LANES))
    windows = np.zeros((LANES, size))
    there_and_back(y, starts, fourier.transform(n, size, 2, np.float64), block, spectrum, windows)
    for lane, start in enumerate(starts):
        x, samples = np.arange(n), y[start : start + n]
        tapered = (samples - np.polyval(np.polyfit(x, samples, 1, w=hann(n)), x)) * hann(n)
        assert_allclose(spectrum[lane::LANES][: size + 2], np.fft.rfft(tapered, size).view(float), atol=1e-8)
        assert_allclose(windows[lane], np.pad(tapered, (0, size - n)), atol=1e-9)


@pytest.mark.parametrize(("reach", "step"), [(2, 1), (7, 2), (8, 8), (14, 4)])
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_running_medians_skip_what_is_missing(reach, step):
    series = white(3 * 203).reshape(3, -1)
    series[series > 0.8] = series[1, 50:120] = np.nan
    groups = np.arange(203) // step * step
    expected = [np.nanmedian(series[:, max(first - reach, 0) : first + step + reach], 1) for first in groups]
    assert_allclose(running_median(series, reach, step), np.transpose(expected))


def dense_bridge(x, values, at):
    middle, spacing, centred = (x[0] + x[-1]) / 2, (x[-1] - x[0]) / (len(x) - 1), values - values.mean()
    u, scores, fits = (np.append(x, at) - middle) / spacing, [], []
    for halvings, lam in zip(local_fit.HALVINGS, local_fit.LAMBDAS, strict=True):
        kernel = np.exp(-0.5 * ((u - u[:, None]) * 2**halvings / local_fit.WIDEST) ** 2)
        kernel += local_fit.TREND_VARIANCE * (1 + np.outer(u, u) / 12**2)
        covariance = kernel[:-1, :-1] + lam * np.eye(len(x))
        weights = np.linalg.solve(covariance, centred)
        scores.append((np.linalg.slogdet(covariance)[1] + len(x) * np.log(centred @ weights)) / 2)
        fits.append(kernel[-1, :-1] @ weights)
    shares = np.maximum(local_fit.EVIDENCE_REACH - (scores - np.min(scores)), 0) ** 4
    return values.mean() + np.average(fits, weights=shares)


@pytest.mark.parametrize("jitter", [0, 0.3])
def test_a_bridge_is_the_dense_fit_to_the_nearest_samples(jitter):
    shifts = jitter * white(1024, 1)
    times = np.arange(1024) + shifts
    y, marks = 20 * np.sin(times / 3) + white(1024), np.zeros((1, 1024), np.uint8)
    marks[0, [3, 100, 105, 300, 500, 700, 1020]] = MISSING
    layout, bridged = holes.segments(marks, 0)
    present, found = np.flatnonzero(marks[0] == 0), y.copy()
    holes.bridge(found, bridged, shifts if jitter else None, marks[0], layout)
    assert len(bridged) == 7
    for hole in bridged:
        first = np.clip(np.searchsorted(present, hole) - 12, 0, len(present) - 24)
        nearest = present[first : first + 24]
        assert found[hole] == pytest.approx(dense_bridge(times[nearest], y[nearest], times[hole]), abs=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_counting_clears_only_stretches_that_their_quartiles_would(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    intervals = [1 + 0.6 * white(4096, seed), rng.exponential(1, 4096), rng.poisson(0.7, 4096) * 1.0][seed % 3]
    intervals *= signal.square(np.arange(4096) / 200) * np.where(rng.random(4096) < 0.01, rng.normal(0, 8, 4096), 1)
    padded = np.pad(intervals, outages.STRETCH, constant_values=np.nan)
    quick = outages.find_cuts(padded)
    monkeypatch.setattr(outages, "_plain_directions", lambda _, direction: direction.fill(0))
    for found, expected in zip(quick, outages.find_cuts(padded), strict=True):
        assert_array_equal(found, expected)
    assert quick[0].sum() > 3
