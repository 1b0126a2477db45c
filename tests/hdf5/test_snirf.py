"""SNIRF's short form of time, its units and its offsets."""

import numpy as np
import pytest
from hdf5.layouts import SECONDS, N, build, noisy
from numpy.testing import assert_allclose

import measdenoise as md


def channels_of(tmp_path, contents, values=None):
    given = {"data1/dataTimeSeries": noisy(N, 2) if values is None else values, "data1/time": SECONDS} | contents
    nirs = {f"nirs/{name}": value for name, value in given.items()}
    return md.list_channels(build(tmp_path / "in.snirf", {"formatVersion": "1.1"} | nirs))


@pytest.mark.parametrize(("unit", "seconds"), [({}, 1), ({"metaDataTags/TimeUnit": "ms"}, 1e-3)])
@pytest.mark.parametrize("time", [[3.0, 0.2], [[3.0], [0.2]]])
def test_a_start_and_a_spacing(tmp_path, unit, seconds, time):
    channels = channels_of(tmp_path, {"data1/time": time} | unit, noisy(20, 50))
    assert len(channels) == 50
    assert_allclose(channels[0].read_time(), (3 + 0.2 * np.arange(20)) * seconds)


def test_a_spacing_of_unknown_unit_is_no_rate(tmp_path):
    assert channels_of(tmp_path, {"data1/time": [0, 0.2], "metaDataTags/TimeUnit": "unknown"})[0].rate is None


@pytest.mark.parametrize(
    ("stated", "units"),
    [
        ({"data1/measurementList1/dataUnit": "V", "data1/measurementList2/dataUnit": "V"}, "V"),
        ({"data1/measurementList1/dataUnit": "V", "data1/measurementList2/dataUnit": "rad"}, None),
        ({"data1/measurementList1/dataUnit": "V", "data1/measurementList2/dataType": 1}, None),
        ({"data1/measurementLists/dataUnit": ["V", "V"]}, "V"),
    ],
)
def test_channels_have_the_unit_that_they_share(tmp_path, stated, units):
    assert [(channel.units, channel.time_units) for channel in channels_of(tmp_path, stated)] == [(units, "s")] * 2


def test_offsets_auxiliary_channels_and_what_is_no_measurement(tmp_path):
    contents = {"aux1/dataTimeSeries": noisy(N, 1), "aux1/time": [0, 0.5], "aux1/dataUnit": "m/s^2"}
    contents |= {"data1/dataOffset": [10.0, 20.0], "stim1/data": noisy(N, 3), "probe/sourcePos3D": noisy(64, 3)}
    auxiliary, _, second = channels_of(tmp_path, contents)
    assert (auxiliary.rate, auxiliary.units) == (2, "m/s^2")
    assert_allclose(second.read(), noisy(N, 2)[:, 1] + 20)
