import numpy as np
import pytest
from live.rigs import noisy
from numpy.testing import assert_allclose

import measdenoise as md

xr = pytest.importorskip("xarray")

import measdenoise.plugins.xarray  # noqa: E402


def array(samples=500):
    steps = np.random.default_rng(0).integers(800, 1200, samples)
    time = np.datetime64("2024-01-01", "ns") + np.cumsum(steps).astype("m8[ms]")
    coords = {"time": time, "probe": ["a", "b", "c"], "depth": ("probe", [1, 2, 3], {"units": "m"})}
    return xr.DataArray(noisy(3, samples).T, coords, ("time", "probe"), "level", {"units": "V", "site": "pier"})


def test_coordinates_and_attributes_are_kept_and_time_is_used():
    raw = array()
    expected = md.denoise(raw.values, raw.time.values, axis=0, std=True, derivative=1)
    xr.testing.assert_identical(
        raw.measdenoise.denoise(), raw.copy(data=md.denoise(raw.values, raw.time.values, axis=0).values)
    )
    result = raw.measdenoise.result("time", std=True, derivative=1)
    assert_allclose(result["derivative"], expected.derivative)
    assert_allclose(result["std"], expected.std)
    assert result["std"].attrs == {"units": "V"}


def test_a_numeric_coordinate_has_only_the_unit_that_it_states():
    raw = xr.DataArray(np.arange(200.0), {"t": ("t", np.arange(200) * 4, {"units": "ms"})})
    assert_allclose(raw.measdenoise.result(derivative=1)["derivative"], 250, rtol=1e-2)
    raw.t.attrs.clear()
    assert_allclose(raw.copy().measdenoise.result(derivative=1)["derivative"], 0.25, rtol=1e-2)


@pytest.mark.parametrize(
    ("samples", "chunk", "timed"),
    [(160_000, 7001, False), (300_000, 90_001, True), (110_000, 55_000, True), (300, 40, True)],
)
def test_dask_arrays_stay_lazy_and_chunks_change_no_value(samples, chunk, timed):
    dask = pytest.importorskip("dask")
    raw = array(samples)[:, :2] if timed else array(samples).drop_vars("time")
    lazy = raw.chunk(time=chunk, probe=2)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed too early")):
        result = lazy.measdenoise.result(method="gcv", std=True)
    assert result["denoised"].chunks == lazy.chunks
    xr.testing.assert_allclose(result.compute(), raw.measdenoise.result(method="gcv", std=True), atol=3e-4)


def test_a_dataset_keeps_what_is_no_measurement():
    level = array()
    flags = xr.DataArray(np.arange(500) % 2, dims="time", attrs={"flag_meanings": "good bad"})
    raw = xr.Dataset(
        {"level": level, "quality": flags, "status": flags.drop_attrs(), "gain": ("probe", [1, 2, 3])},
        attrs={"title": "pier"},
    )
    xr.testing.assert_identical(raw.measdenoise.denoise(), raw.assign(level=level.measdenoise.denoise()))


def test_fill_values_that_were_not_decoded_are_missing():
    raw = array()
    raw[::50] = np.nan
    stored = raw.fillna(-999).assign_attrs(_FillValue=-999)
    assert_allclose(stored.measdenoise.denoise(), raw.measdenoise.denoise())


def test_the_dimension_is_not_guessed():
    with pytest.raises(md.DataError, match=r"one of \['x', 'y'\]"):
        xr.DataArray(noisy(3, 50), dims=("x", "y")).measdenoise.denoise()
    with pytest.raises(md.SettingsError, match="dim="):
        array().measdenoise.denoise(axis=0)
