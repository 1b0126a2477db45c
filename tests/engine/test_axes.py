"""Which axis is time, and what a pandas object brings with it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md
from measdenoise.engine.inputs import as_rows, check_last_axis

K = np.arange(5000)
SLOW = np.sin(K / 300)
DATES = pd.date_range("2026-03-29 01:58", periods=len(K), freq="100ms", tz="Europe/Berlin")  # the clocks go forward


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def pulses(shots, samples):
    return (2 + normal(shots, 1)) * np.exp(-(((K[:samples] - samples / 2) / (samples / 20)) ** 2))


NOISY = SLOW + 0.01 * normal(len(K))
TABLE = SLOW[:, None] + 3 * normal(20) + 0.1 * normal(len(K), 20)


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        1e300 * TABLE,
        np.round(TABLE).astype(np.int8),
        np.where(normal(len(K), 20, seed=1) > 1, np.nan, TABLE),
        np.pad(TABLE, ((1000, 1000), (0, 0))),
        TABLE[:60],
        np.arange(20) + 0.1 * normal(5000, 20),
        np.sin(K / 20)[:, None] + 0.1 * normal(5000, 20),
        np.sin(K[:, None] / 300 + 6 * normal(64)) + normal(5000, 64),
        normal(1000) + 0.1 * normal(2000, 1000),
        normal(1000) + 0.1 * normal(500, 1000),
    ],
)
def test_a_table_of_sensors_is_refused_without_its_axis(table):
    for function in (md.denoise, md.learn_noise):
        with pytest.raises(md.DataError, match=r"pass axis=0 if time runs down the columns, or axis=1"):
            function(table)


def test_a_named_axis_is_never_questioned():
    assert md.denoise(TABLE, axis=-1).values.shape == md.denoise(TABLE, axis=1).values.shape == TABLE.shape
    with pytest.raises(md.DataError, match=r"axis=1 if time runs along that axis, or axis=2"):
        md.denoise(np.stack([TABLE, TABLE]))


@pytest.mark.parametrize("shape", [(500, 1000), (4096, 1000), (300, 300), (8, 5000), (30, 40)])
@pytest.mark.parametrize("noise", [1e-3, 0.1, 3])
def test_channels_along_the_last_axis_pass(shape, noise):
    rows, k = np.arange(shape[0])[:, None], K[: shape[1]]
    signals = [0, pulses(*shape), np.sin(k / 30 + normal(shape[0], 1)), 5 * normal(shape[0], 1), np.sin(rows / 30)]
    signals += [np.sin(k * step + rows / 50) for step in (0.01, 0.3, np.pi / 2, 2.5)]
    for signal in signals:
        check_last_axis(*as_rows(signal + noise * normal(*shape), -1))


@pytest.mark.parametrize("shape", [(5000, 20), (100, 8), (40, 10), (9, 9), (2000, 256)])
def test_pure_noise_and_constants_pass(shape):
    for y in (*(normal(*shape, seed=seed) for seed in range(50)), np.ones(shape), np.full(shape, np.nan)):
        check_last_axis(*as_rows(y, -1))


def test_time_runs_down_a_data_frame():
    expected = md.denoise(TABLE, axis=0).values
    assert_array_equal(md.denoise(pd.DataFrame(TABLE)).values, expected)
    across = md.denoise(pd.DataFrame(TABLE.T, index=np.arange(20.0)), axis=1)
    assert_allclose(across.values.T, expected)
    assert across.diagnostics.bandwidth_unit == "1/sample"
    assert md.learn_noise(pd.DataFrame(TABLE)) == md.learn_noise(TABLE, axis=0)


@pytest.mark.parametrize(
    ("index", "step", "unit"),
    [
        (DATES, 0.1, "Hz"),
        (DATES.tz_convert(None), 0.1, "Hz"),
        (DATES - DATES[0], 0.1, "Hz"),
        (pd.period_range("2026", periods=len(K), freq="min"), 60, "Hz"),
        (K / 4, 0.25, "1/t"),
        (pd.RangeIndex(0, 5 * len(K), 5), 5, "1/t"),
        (None, 1, "1/sample"),
        (K.astype(str), 1, "1/sample"),
        (pd.MultiIndex.from_arrays([K, K]), 1, "1/sample"),
    ],
)
def test_the_index_is_the_time_base(index, step, unit):
    result = md.denoise(pd.Series(NOISY, index), derivative=1)
    assert result.diagnostics.bandwidth_unit == unit
    assert np.std(result.derivative * step * 300 - np.cos(K / 300)) < 0.05


def test_a_given_time_base_wins():
    series = pd.Series(NOISY, DATES)
    for given in ({"rate": 3}, {"t": K * 2.0}):
        assert_array_equal(*(md.denoise(y, derivative=1, **given).derivative for y in (series, NOISY)))


@pytest.mark.parametrize("t", [DATES, pd.Series(DATES), list(DATES), list(DATES.to_pydatetime())])
def test_zone_aware_timestamps(t):
    expected = md.denoise(NOISY, rate=10, derivative=1).derivative
    assert_allclose(md.denoise(NOISY, t, derivative=1).derivative, expected, atol=1e-5)


def test_nullable_columns_have_holes_and_dates_are_no_samples():
    frame = pd.DataFrame({"a": pd.array(NOISY, "Float64"), "b": pd.array(K, "Int64")})
    frame.iloc[7] = pd.NA
    assert_array_equal(np.argwhere(np.isnan(md.denoise(frame).values)), [[7, 0], [7, 1]])
    with pytest.raises(md.DataError, match="must be numbers"):
        md.denoise(pd.DataFrame({"when": DATES, "y": NOISY}))


def test_streams_and_inspection_take_the_index():
    frame = pd.DataFrame(TABLE[:, :3], DATES)
    stream = md.Stream(derivative=1)
    parts = [stream.push(frame.iloc[start : start + 700]) for start in range(0, len(K), 700)]
    whole = md.denoise(frame, derivative=1)
    assert_allclose(md.concatenate([*parts, stream.flush()]).derivative, whole.derivative, atol=1e-4)
    assert md.inspect(frame[0], 100, max_bandwidth=1).window  # a setting in Hz needs a time base


def test_pandas_is_not_imported():
    program = "import sys, measdenoise as md; md.denoise([[1.0] * 9] * 9); sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
