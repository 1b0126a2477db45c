"""Readings repeated at set points are not independent proof."""

import numpy as np
import pytest
from networks.surfaces import SELECTIONS
from numpy.testing import assert_array_equal

from measdenoise import RBFClassifier, RBFRegressor
from measdenoise.networks.fitting.set_points import set_point_of

BETWEEN = np.linspace(0, 200, 201)
selections = pytest.mark.parametrize("selection", SELECTIONS)


def ohms(celsius):
    return 100 * (1 + 3.9083e-3 * celsius - 5.775e-7 * celsius**2)[:, None]


def calibration(points=5, readings=10, meter=0.002, reference=0.0, drift=0.0, shared=0.0, seed=0):
    """A Pt100 in a bath. `meter` is the noise in ohms; the other errors are in kelvin."""
    random = np.random.default_rng(seed)
    celsius = np.repeat(np.linspace(0, 200, points), readings)
    celsius += random.normal(0, drift, len(celsius))
    sensed = ohms(celsius + np.repeat(random.normal(0, shared, points), readings))
    return random.normal(sensed, meter), random.normal(celsius, reference)


@selections
@pytest.mark.parametrize(
    ("run", "worst"),
    [
        ({}, 0.05),
        ({"seed": 1, "reference": 0.001}, 0.05),
        ({"points": 4, "readings": 3}, 0.05),
        ({"readings": 500}, 0.05),
        ({"readings": 100, "drift": 0.01}, 0.06),
        ({"points": 6, "readings": [10, 1, 1, 1, 1, 1]}, 0.05),
        ({"points": 9, "meter": 0.3}, 0.6),
        ({"points": 9, "meter": 0, "reference": 1e-6}, 0.05),
        ({"points": 9, "meter": 0, "reference": 0.002, "shared": 0.05}, 0.15),
        ({"shared": 0.05}, 0.15),
    ],
)
def test_a_calibration_holds_between_its_set_points(selection, run, worst):
    values, std = RBFRegressor(selection).fit(*calibration(**run)).predict(ohms(BETWEEN), return_std=True)
    assert abs(values - BETWEEN).max() < worst
    assert (abs(values - BETWEEN) < 3 * std).all()
    assert np.median(std) < 4 or selection == "evidence"  # its prior makes little of four or five samples


def test_the_noise_includes_that_of_the_input_and_what_the_readings_share():
    assert RBFRegressor().fit(*calibration(9, 50)).noise_ == pytest.approx(0.002 / 0.38, rel=0.15)
    assert RBFRegressor().fit(*calibration(40, shared=0.05)).noise_ == pytest.approx(0.05, rel=0.3)


@pytest.mark.parametrize("selection", ["gcv", "loo", "evidence"])
def test_two_set_points_give_a_line_that_admits_to_curvature(selection):
    values, std = RBFRegressor(selection).fit(*calibration(2)).predict(ohms(BETWEEN), return_std=True)
    assert abs(values - BETWEEN).max() < 2 < std[100]
    assert abs(values - BETWEEN)[[0, -1]].max() < 0.01


@selections
def test_a_curve_that_few_set_points_barely_resolve_is_kept_and_doubted(selection):
    inputs, between = np.repeat(np.linspace(0, 6, 5), 10)[:, None], np.linspace(0, 6, 101)
    model = RBFRegressor(selection).fit(inputs, np.random.default_rng(0).normal(np.sin(inputs[:, 0]), 0.02))
    values, std = model.predict(between[:, None], return_std=True)
    assert abs(values - np.sin(between))[::25].max() < 0.03
    assert (abs(values - np.sin(between)) < 3 * std).all()


def test_set_points_in_two_inputs():
    def readings(pressure, celsius):
        return np.c_[2e-4 * pressure * (1 - 1e-4 * pressure) * (1 - 2e-3 * celsius) + 3e-5 * celsius, celsius]

    random = np.random.default_rng(0)
    pressure, celsius = (np.repeat(axis, 8) for axis in np.meshgrid(np.linspace(0, 500, 5), np.linspace(-45, 60, 4)))
    model = RBFRegressor().fit(random.normal(readings(pressure, celsius), [5e-6, 0.02]), pressure)
    pressure, celsius = random.uniform(0, 500, 300), random.uniform(-45, 60, 300)
    assert abs(model.predict(readings(pressure, celsius)) - pressure).max() < 0.1


@pytest.mark.parametrize("pedestal", [0, 1000])
def test_narrow_scans_keep_their_detail(pedestal):
    offsets, places = np.tile(np.linspace(-1, 1, 25), 4), np.repeat([0, 100, 200, 300], 25)
    truth, inputs = np.exp(-5 * offsets**2) + pedestal * (places > 150), (places + offsets / 100)[:, None]
    model = RBFRegressor().fit(inputs, np.random.default_rng(0).normal(truth, 0.02))
    assert abs(model.predict(inputs) - truth).max() < 0.1


def test_scattered_inputs_and_decades_are_no_set_points():
    for points in (np.random.default_rng(0).random(300), 10.0 ** np.arange(6)):
        assert_array_equal(set_point_of(points[:, None]), range(len(points)))


@selections
def test_a_classifier_counts_each_specimen_once_and_still_tells_few_apart(selection):
    random = np.random.default_rng(0)
    specimens, fresh = random.random((40, 2)), random.random((500, 2))
    labels = (specimens[:, 0] > 0.5) ^ (np.arange(40) % 10 == 0)
    inputs = random.normal(np.repeat(specimens, 10, axis=0), 1e-3)
    repeated = RBFClassifier(selection).fit(inputs, np.repeat(labels, 10))
    assert repeated.score(fresh, RBFClassifier(selection).fit(specimens, labels).predict(fresh)) > 0.95
    assert RBFClassifier(selection).fit(inputs[:30], np.repeat([0, 1, 2], 10)).score(specimens[:3], [0, 1, 2]) == 1


def test_the_cautious_standard_deviation_is_saved(tmp_path):
    model = RBFRegressor("sparse").fit(*calibration())
    model.save(tmp_path / "net.h5")
    loaded = RBFRegressor.load(tmp_path / "net.h5")
    assert_array_equal(loaded.predict(ohms(BETWEEN), return_std=True), model.predict(ohms(BETWEEN), return_std=True))
