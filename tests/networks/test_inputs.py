"""Awkward data gets the right result or a clear error, and scikit-learn's conventions hold."""

import subprocess
import sys

import numpy as np
import pytest
from networks.surfaces import NOISE, SELECTIONS, TESTS, draw, error, surface
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from measdenoise import DataError, RBFClassifier, RBFRegressor, SettingsError

X, Y = draw(100)
selections = pytest.mark.parametrize("selection", SELECTIONS)


@parametrize_with_checks([RBFRegressor(), RBFRegressor("sparse"), RBFRegressor("evidence"), RBFClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), RBFRegressor())
    search = GridSearchCV(pipeline, {"rbfregressor__width": [0.02, 1.5]}, cv=3).fit(X, Y)
    assert search.best_params_ == {"rbfregressor__width": 1.5}
    assert error(search) < NOISE


def test_the_denoiser_needs_no_scikit_learn():
    script = (
        "import sys; sys.modules['sklearn'] = None\n"
        "from measdenoise import *\n"
        "print(len(denoise([1.0, 2, 3] * 50).values))\n"
        "from measdenoise import RBFRegressor"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.strip() == "150"
    assert '"scikit-learn>=' in run.stderr


@selections
@pytest.mark.parametrize(("gain", "offset"), [(1e-19, 0), (1e-3, 1e7), (1e200, 0)])
def test_units_and_offsets_do_not_matter(selection, gain, offset):
    def rescaled(inputs):
        return inputs * [1e-170, 1e5] + [0, 1.7e9]

    model = RBFRegressor(selection).fit(rescaled(X), gain * Y + offset)
    expected = RBFRegressor(selection).fit(X, Y).predict(TESTS)
    assert_allclose((model.predict(rescaled(TESTS)) - offset) / gain, expected, atol=0.1 * NOISE)


def test_order_and_copies_do_not_matter_and_inputs_stay_unchanged():
    inputs, targets = np.tile(X[::-1], (3, 1)), np.tile(Y[::-1], 3)
    inputs.flags.writeable = targets.flags.writeable = False
    assert_allclose(
        RBFRegressor().fit(inputs, targets).predict(TESTS), RBFRegressor().fit(X, Y).predict(TESTS), atol=1e-5
    )


@selections
def test_repeated_readings_measure_the_noise(selection):
    inputs = np.repeat(X[:40], 25, axis=0)
    model = RBFRegressor(selection).fit(inputs, surface(inputs) + np.random.default_rng(0).normal(0, NOISE, 1000))
    assert model.noise_ == pytest.approx(NOISE, rel=0.07)
    assert error(model, inputs=X[:40]) < 0.25 * NOISE


def test_interpolation_passes_through_the_mean_of_repeats():
    assert_allclose(
        RBFRegressor(lam=0).fit([[0], [1], [1], [2]], [0, 1, 3, 1]).predict([[0], [1], [2]]), [0, 2, 1], atol=1e-7
    )


def test_a_long_dwell_does_not_hide_the_sweep():
    random = np.random.default_rng(0)
    inputs = np.r_[random.normal(0.5, 1e-4, (20_000, 2)), X]
    assert error(RBFRegressor().fit(inputs, surface(inputs) + random.normal(0, NOISE, len(inputs)))) < NOISE


@pytest.mark.parametrize("centers", ["auto", "grid", "kmeans"])
def test_constant_columns_are_ignored(centers):
    jitter = np.where(np.arange(100) % 2, 0.3, 0.1 + 0.2)
    model = RBFRegressor(centers=centers).fit(np.c_[X, np.zeros(100), jitter], Y)
    assert error(model, inputs=np.c_[TESTS, TESTS]) < 0.6 * NOISE


@selections
def test_one_distinct_input_gives_a_constant(selection):
    single = RBFRegressor(selection).fit([[1, 2]], [5])
    assert_array_equal(single.predict([[1, 2], [9, 9]]), 5)
    assert_array_equal(single.gradient([[9, 9]]), [[0, 0]])
    with pytest.raises(DataError, match="one sample says nothing about the noise"):
        single.predict([[1, 2]], return_std=True)
    repeated = RBFRegressor(selection).fit(np.ones((100, 2)), Y)
    assert_allclose([repeated.predict([[0, 0]])[0], repeated.noise_], [Y.mean(), Y.std(ddof=1)])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((np.where(X > 0.99, np.nan, X), Y), "X contains NaN"),
        ((X, np.r_[np.nan, Y[1:]]), "y contains NaN"),
        ((X, np.r_[np.inf, Y[1:]]), "infinity"),
        ((X, np.ma.masked_greater(Y, 2)), "masked values"),
        ((X, Y, np.r_[np.nan, np.ones(99)]), "sample_weight contains NaN"),
        ((X, Y, -np.ones(100)), "must not be negative"),
        ((np.zeros((2, 2001)), [1, 2]), "the limit is 2,000"),
    ],
)
def test_bad_data_is_refused(data, message):
    with pytest.raises(ValueError, match=message):
        RBFRegressor().fit(*data)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"selection": "aic"}, "must be one of 'gcv'"),
        ({"kernel": None}, "must be one of 'gaussian'"),
        ({"width": 0}, "above 0"),
        ({"width": "wide"}, "or a number"),
        ({"lam": -1}, "from 0"),
        ({"centers": 20}, "use n_centers"),
        ({"centers": [[0, np.nan]]}, "finite"),
        ({"centers": "grid", "n_centers": 3}, r"needs 2\^2 centres"),
        ({"centers": "samples", "n_centers": 3}, "needs centers='kmeans'"),
        ({"centers": "samples", "refine": True}, "moves the centres"),
        ({"n_centers": 10**6}, "from 1 to 5000"),
        ({"n_centers": 1, "width": "max_distance"}, "two distinct centres"),
        ({"norm": [1, 2, 3]}, "2 factors"),
        ({"noise": [1, 2]}, "one for each output"),
        ({"selection": "sparse", "lam": 1}, "one α for each unit"),
        ({"selection": "evidence", "lam": 0}, "no evidence"),
        ({"alpha_update": "em"}, "needs selection='sparse'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        RBFRegressor(**settings).fit(X, Y)


def test_a_failed_refit_keeps_the_earlier_fit():
    model = RBFClassifier().fit(X, Y > 1)
    before = model.predict(TESTS)
    with pytest.raises(DataError, match="must not be negative"):
        model.fit(np.c_[X, X], np.where(Y > 1, "high", "low"), -np.ones(100))
    assert_array_equal(model.predict(TESTS), before)


def test_interpolation_that_rounding_would_spoil_is_refused():
    with pytest.raises(DataError, match="lower the width"):
        RBFRegressor(lam=0, width=5).fit(X, Y)


@pytest.mark.parametrize("settings", [{"centers": "samples"}, {"lam": 0}])
def test_too_large_a_full_network_is_refused(settings):
    with pytest.raises(DataError, match=r"50,000 samples needs about 120 GB.*use a reduced network"):
        RBFRegressor(**settings).fit(*draw(50_000))
