"""Each option does what it says."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from networks.surfaces import NOISE, SELECTIONS, TESTS, draw, error, surface
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist, pdist

from measdenoise import RBFClassifier, RBFRegressor

ROOT = Path(__file__).parents[2]
X, Y = draw()
kernels = pytest.mark.parametrize("kernel", ["gaussian", "inverse_multiquadric"])
selections = pytest.mark.parametrize("selection", SELECTIONS)


@selections
@kernels
def test_each_selection_finds_surface_and_noise(selection, kernel):
    model = RBFRegressor(selection, kernel=kernel).fit(X, Y)
    assert error(model) < 0.5 * NOISE
    assert model.noise_ == pytest.approx(NOISE, rel=0.2)
    assert 5 < model.dof_ < 30
    squared = cdist(TESTS @ model.norm_.T, model.centers_ @ model.norm_.T, "sqeuclidean") / model.width_**2
    design = np.exp(-squared / 2) if kernel == "gaussian" else (1 + squared) ** -0.5
    assert_allclose(design @ model.weights_ + model.bias_, model.predict(TESTS), atol=1e-6)
    steps, scores = model.score_curve_
    if selection == "sparse":
        assert len(model.centers_) == len(model.alpha_) < 20
    else:
        assert model.lam_ == pytest.approx(steps[scores.argmin()], rel=0.3)


@kernels
def test_exact_interpolation(kernel):
    assert_allclose(RBFRegressor(lam=0, kernel=kernel).fit(X, Y).predict(X), Y, atol=1e-7)
    clean = RBFRegressor(lam=0, kernel=kernel).fit(X, surface(X))
    assert_allclose(clean.predict(X), surface(X), atol=1e-7)
    assert error(clean) < 1e-3


@pytest.mark.parametrize(("kernel", "epsilon"), [("gaussian", 10 / 2**0.5), ("inverse_multiquadric", 10)])
@pytest.mark.parametrize("lam", [0, 0.1])
def test_full_network_matches_scipy(kernel, epsilon, lam):
    expected = RBFInterpolator(X[:60], Y[:60], kernel=kernel, epsilon=epsilon, smoothing=lam, degree=0)(TESTS)
    model = RBFRegressor(kernel=kernel, centers="samples", width=0.1, lam=lam).fit(X[:60], Y[:60])
    assert_allclose(model.predict(TESTS), expected, atol=1e-7)


def test_given_norm_is_a_change_of_inputs():
    norm = np.array([[2, 0.5], [0, 1]])
    plain = RBFRegressor(width=0.7).fit(X @ norm.T, Y)
    assert_allclose(RBFRegressor(width=0.7, norm=norm).fit(X, Y).predict(TESTS), plain.predict(TESTS @ norm.T), 1e-6)


@pytest.mark.parametrize("norm", ["auto", "diagonal"])
def test_learnt_norm_ignores_unused_inputs(norm):
    inputs, targets = draw(columns=6)
    tests = draw(500, 1, columns=6)[0]
    model = RBFRegressor(norm=norm).fit(inputs, targets)
    assert model.norm_.diagonal()[2:].max() < 0.05 * model.norm_[0, 0]
    assert error(model, inputs=tests) < 0.5 * error(RBFRegressor(norm="standard").fit(inputs, targets), inputs=tests)
    again = RBFRegressor(norm=model.norm_, width=model.width_).fit(inputs, targets)
    assert_allclose(again.predict(tests), model.predict(tests), atol=1e-6)


def test_full_norm_finds_an_oblique_ridge():
    def ridge(inputs):
        return np.sin(9 * (inputs[:, 0] + inputs[:, 1]))

    data = draw(truth=ridge)
    model = RBFRegressor(norm="full").fit(*data)
    assert np.linalg.norm(model.norm_ @ [1, -1]) < 0.05 * np.linalg.norm(model.norm_ @ [1, 1])
    assert error(model, ridge) < 0.6 * error(RBFRegressor(norm="diagonal").fit(*data), ridge)


def test_centres_on_a_grid():
    model = RBFRegressor(centers="grid", n_centers=27).fit(X, Y)
    for column, values in zip(model.centers_.T, X.T, strict=True):
        assert_allclose(np.sort(column), np.repeat(np.linspace(values.min(), values.max(), 5), 5))
    assert error(model) < 0.5 * NOISE


def test_centres_by_kmeans():
    model = RBFRegressor(centers="kmeans", n_centers=20, norm="euclidean").fit(X, Y)
    nearest = cdist(X, model.centers_).argmin(1)
    assert_allclose(model.centers_, [X[nearest == index].mean(0) for index in range(20)], atol=0.01)
    assert error(model) < 0.5 * NOISE


def test_given_centres_and_largest_distance_width():
    model = RBFRegressor(centers=X[:8], width="max_distance", norm="euclidean").fit(X, Y)
    assert_allclose(model.centers_, X[:8])
    assert model.width_ == pytest.approx(pdist(X[:8]).max() / 4)


@pytest.mark.parametrize("width", ["search", 0.15])
def test_refined_centres_find_the_bumps(width):
    peaks = np.array([[0.3, 0.3], [0.7, 0.6]])

    def bumps(inputs):
        return np.exp(-cdist(inputs, peaks, "sqeuclidean") / (2 * 0.15**2)) @ [1, -2]

    model = RBFRegressor(centers=peaks + 0.1, refine=True, width=width, norm="euclidean").fit(*draw(truth=bumps))
    assert_allclose(model.centers_, peaks, atol=0.01)
    assert model.width_ == pytest.approx(0.15, rel=0.05)


@pytest.mark.parametrize("update", ["coordinate", "fixed_point", "em"])
def test_tipping_sinc(update):
    random, model = np.random.default_rng(0), RBFRegressor("sparse", alpha_update=update)
    inputs, tests = (np.linspace(-10, 10, count)[:, None] for count in (100, 1000))

    def sinc(inputs):
        return np.sinc(inputs[:, 0] / np.pi)

    draws = sinc(inputs) + random.normal(0, 0.1, (100 if update == "coordinate" else 30, 100))
    rows = [(error(model.fit(inputs, targets), sinc, tests), len(model.centers_)) for targets in draws]
    assert (np.mean(rows, axis=0) <= [0.0326, 6.7]).all()


@kernels
def test_gradient_matches_differences(kernel):
    model = RBFRegressor(kernel=kernel, norm=[[1, 0.3], [0, 0.5]], width=0.3).fit(X, np.c_[Y, 100 * Y**2, -Y])
    differences = [(model.predict(TESTS + step) - model.predict(TESTS - step)) / 2e-4 for step in 1e-4 * np.eye(2)]
    assert_allclose(model.gradient(TESTS), np.stack(differences, axis=2), rtol=1e-4, atol=1e-3)


@selections
def test_standard_deviation_covers_new_readings(selection):
    model, (inputs, readings) = RBFRegressor(selection).fit(*draw(300)), draw(4000, 1)
    values, std = model.predict(inputs, return_std=True)
    assert 0.92 < np.mean(abs(readings - values) < 1.96 * std) < 0.98
    assert_allclose(model.predict(inputs, return_std=True, include_noise=False)[1] ** 2, std**2 - model.noise_**2)


@pytest.mark.parametrize("count", [4, 6, 10])
def test_standard_deviation_holds_for_a_handful_of_samples(count):
    def curve(inputs):
        return np.sin(4 * inputs[:, 0])

    misses = []
    for seed in range(100, 125):
        inputs, targets = draw(count, seed, curve, columns=1)
        between = np.linspace(inputs.min(0), inputs.max(0), 100)
        values, std = RBFRegressor().fit(inputs, targets).predict(between, return_std=True)
        misses.append((curve(between) + np.random.default_rng(seed).normal(0, NOISE, 100) - values) / std)
    assert np.mean(np.abs(misses) < 2) > 0.8
    assert np.sqrt(np.mean(np.square(misses), axis=1)).max() < 30  # two spare samples can agree by luck


def test_standard_deviation_grows_away_from_the_data():
    inside, outside = RBFRegressor().fit(X, Y).predict([[0.5, 0.5], [3, 3]], return_std=True, include_noise=False)[1]
    assert inside < NOISE < 1 < outside


@selections
def test_weights_discount_noisy_samples(selection):
    deviation = np.where(np.arange(150) % 2, 0.02, 1)
    targets = surface(X) + np.random.default_rng(1).normal(0, deviation)
    model = RBFRegressor(selection).fit(X, targets, deviation**-2)
    assert error(model) < 0.03
    rescaled = RBFRegressor(selection).fit(X, targets, 2.0**-30 * deviation**-2)
    assert_allclose(rescaled.predict(TESTS, return_std=True), model.predict(TESTS, return_std=True), 1e-6)


@selections
def test_outputs_keep_their_own_scale_and_noise(selection):
    noisy = 1e6 * (surface(X) + np.random.default_rng(1).normal(0, 0.5, 150))
    model = RBFRegressor(selection).fit(X, np.c_[Y, noisy, np.full(150, 7.7)])
    assert_allclose(model.noise_, [NOISE, 5e5, 0], rtol=0.2, atol=1e-9)
    assert ((model.predict(TESTS) - np.outer(surface(TESTS), [1, 1e6, 0])).std(0) < [0.03, 2e5, 1e-12]).all()


@selections
def test_known_noise_is_used(selection):
    model = RBFRegressor(selection, noise=10 * NOISE, width=0.3).fit(X, Y)
    assert model.noise_ == pytest.approx(10 * NOISE)
    assert (model.dof_ < RBFRegressor(selection, width=0.3).fit(X, Y).dof_) == (selection not in ("gcv", "loo"))


@selections
def test_many_samples_get_a_reduced_network(selection):
    model = RBFRegressor(selection).fit(*draw(4000 if selection == "sparse" else 12_000))
    assert len(model.centers_) < 300
    assert error(model) < 0.12 * NOISE


def test_a_small_ripple_on_a_large_trend_is_not_noise():
    def ripple(inputs):
        return 3 * inputs[:, 0] + 0.05 * np.sin(300 * inputs[:, 0])

    assert error(RBFRegressor().fit(*draw(1500, truth=ripple, columns=1)), ripple, TESTS[:, :1]) < 0.4 * NOISE


@pytest.mark.parametrize("seed", range(3))
def test_gcv_does_not_swing_between_clean_samples_of_a_step(seed):
    def step(inputs):
        return 1.0 * (inputs[:, 0] > inputs[:, 1])

    assert error(RBFRegressor().fit(*draw(300, seed, step, noise=0)), step) < 0.2


def test_memory_does_not_grow_with_samples_times_centres():
    inputs, targets = draw(100_000)
    tracemalloc.start()
    try:
        RBFRegressor("loo", centers=inputs[:100], width=0.4).fit(inputs, targets).predict(inputs)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.5 * 100_000 * 100 * 8


@pytest.mark.parametrize("names", [["fail", "pass"], ["a", "b", "c"]])
def test_classifier_has_an_output_for_each_class(names):
    def label(inputs):
        return np.array(names)[np.digitize(np.hypot(*(inputs - 0.5).T), [0.3, 0.45][: len(names) - 1])]

    inputs = draw(300)[0]
    assert RBFClassifier().fit(inputs, label(inputs)).score(TESTS, label(TESTS)) > 0.92
    outputs = RBFRegressor(width=0.2, lam=0.1).fit(inputs, label(inputs)[:, None] == names).predict(TESTS)
    decisions = RBFClassifier(width=0.2, lam=0.1).fit(inputs, label(inputs)).decision_function(TESTS)
    assert_allclose(decisions, outputs if len(names) > 2 else outputs[:, 1] - outputs[:, 0], atol=1e-9)


def test_the_manual_names_real_tests():
    page = (ROOT / "docs/networks.md").read_text("utf-8")
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert [name for name in re.findall(r"`(test_\w+)`", page) if f"def {name}(" not in sources] == []
