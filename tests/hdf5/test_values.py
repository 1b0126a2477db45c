import pickle

import h5py
import numpy as np
import pytest
from hdf5.layouts import N, build, noisy
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md

COUNTS = (1000 * noisy()).astype(np.int16)


@pytest.mark.parametrize(
    ("stored", "extra", "units", "values"),
    [
        (COUNTS, {"g/y@units": np.bytes_("µV".encode())}, "µV", COUNTS),
        (COUNTS, {"g/y@units": ""}, None, COUNTS),
        (COUNTS, {"g/y@units": "K", "g/y@scale_factor": [0.5], "g/y@add_offset": 3}, "K", COUNTS * 0.5 + 3),
        (COUNTS, {"g/y@unit": "V", "g/y@conversion": np.float32(0.001)}, "V", COUNTS * 0.001),
        (COUNTS, {"g@YUnits": "Volt", "g@YInc": 0.25, "g@YOrg": 1.0}, "Volt", COUNTS * 0.25 + 1),
        (noisy(), {"g@YUnits": "Volt", "g@YInc": 0.25, "g@YOrg": 1.0}, "Volt", noisy()),
        (COUNTS, {"g/y@units": "V", "g/y@gain": 20}, None, COUNTS),
        (COUNTS, {"g/y@offset": 8000.0}, None, COUNTS),
        (COUNTS, {"g/y@_Unsigned": "true"}, None, COUNTS.view(np.uint16)),
        (noisy().astype(">f4"), {"g@units": "s", "@units": "V"}, None, noisy().astype(np.float32)),
    ],
)
def test_values_are_in_the_reported_unit(tmp_path, stored, extra, units, values):
    [channel] = md.list_channels(build(tmp_path / "in.h5", {"g/y": stored} | extra))
    assert channel.units == units
    assert_allclose(channel.read(), values, rtol=1e-14)


@pytest.mark.parametrize(
    "mark", [{"y@_FillValue": -9999}, {"y@missing_value": [7777, -9999]}, {"y@valid_range": [-5000, 5000]}]
)
def test_fill_is_masked_before_scaling(tmp_path, mark):
    stored = COUNTS.copy()
    stored[[3, 50]] = -9999
    [channel] = md.list_channels(build(tmp_path / "in.h5", {"y": stored, "y@scale_factor": 0.1} | mark))
    assert_array_equal(channel.read(), np.where(stored == -9999, np.nan, stored * 0.1))


def test_samples_that_were_never_written_are_missing(tmp_path):
    expected = np.full((N, 4), np.nan)
    expected[:200], expected[300:400, 2:] = noisy(200, 4), noisy(100, 2)
    with h5py.File(tmp_path / "in.h5", "w") as file:
        dataset = file.create_dataset("y", (N, 4), float, chunks=(100, 2))
        dataset[:200], dataset[300:400, 2:] = expected[:200], expected[300:400, 2:]
        file.create_dataset("blank", (N,), float)
        file.create_dataset("z", (N,), float, fillvalue=-1)[:100] = noisy(100)
    *columns, filled = md.list_channels(tmp_path / "in.h5")
    assert_array_equal(np.transpose([column.read(150, 555) for column in columns]), expected[150:555])
    assert_array_equal(np.isnan(filled.read()), np.arange(N) >= 100)


def test_a_channel_slices_like_a_list_and_can_go_to_another_process(tmp_path):
    [channel] = md.list_channels(build(tmp_path / "in.h5", {"y": noisy()}))
    channel = pickle.loads(pickle.dumps(channel))
    for start, stop in ((-5, None), (590, 9999), (9, 3)):
        assert_array_equal(channel.read(start, stop), noisy()[start:stop])
