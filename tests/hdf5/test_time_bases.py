import h5py
import numpy as np
import pytest
from hdf5.layouts import SECONDS, N, build, noisy
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md


@pytest.fixture
def channel(tmp_path):
    """The channel `g/y` of a file that also holds `extra`."""

    def find(extra, **options):
        path = build(tmp_path / "in.h5", {"g/y": noisy()} | extra)
        return next(found for found in md.list_channels(path, **options) if found.dataset == "/g/y")

    return find


@pytest.mark.parametrize(
    ("extra", "hertz"),
    [
        ({"g/y@sampling_rate": 250}, 250),
        ({"g@Sampling Rate": np.array([250.0])}, 250),
        ({"@fs": np.float32(250)}, 250),
        ({"g/sample_rate": 250}, 250),
        ({"g/y@rate": "10 kHz"}, 1e4),
        ({"g/y@rate": np.bytes_("2.5 MS/s")}, 2.5e6),
        ({"g/y@sample_rate_kHz": 2}, 2e3),
        ({"g/y@sample_rate": 2, "g/y@sample_rate_units": "kHz"}, 2e3),
        ({"g/fs": 2, "g/fs@units": "MHz"}, 2e6),
        ({"g/y@dt": 0.004}, 250),
        ({"g/y@dt_ms": 4}, 250),
        ({"g/y@dt": 4, "@time_unit": "us"}, 250e3),
        ({"g@XInc": 5e-10, "g@XUnits": "Second"}, 2e9),
        ({"g/starting_time": 0.0, "g/starting_time@rate": 50.0}, 50),
        ({"g/y@fs": 10, "@fs": 99}, 10),
        ({"g/y@timestep_s": 0.004}, 250),
        ({"g/y@fs": "250 [s^-1]"}, 250),
        ({"g/y@fs": 3, "g/y@dt": 0.33333}, 3),
    ],
)
def test_rate_is_found(channel, extra, hertz):
    assert channel(extra).rate == pytest.approx(hertz)


@pytest.mark.parametrize(
    ("extra", "note"),
    [
        ({"g/y@fs": 0, "@fs": 99}, "not a rate"),
        ({"g/y@fs": np.nan}, "not a rate"),
        ({"g/y@dt": -1.0}, "not a rate"),
        ({"g/y@fs": "fast"}, "not a rate"),
        ({"g/y@fs": "5 mhz"}, "not a rate"),
        ({"g/y@fs": [10, 20]}, "not a rate"),
        ({"g@XInc": 10.0, "g@XUnits": "Hertz"}, "not a rate"),
        ({"g/y@fs": 100, "g/y@dt": 0.5}, "different rates"),
        ({"@fs": 7, "g/time": SECONDS, "g/time@units": "s"}, "do not bear it out"),
    ],
)
def test_doubtful_rate_is_left_out_with_a_note(channel, extra, note):
    found = channel(extra)
    assert found.rate is None
    assert note in found.group.notes[0]


def test_nothing_is_invented(channel):
    found = channel({"g/y@frequency": 50, "g/period": 3, "@timesteps": N})
    assert (found.rate, found.time, found.units, found.time_units) == (None, None, None, None)
    assert_array_equal(found.read_time(5, 8), [5, 6, 7])


def test_even_time_counts_from_the_stated_start(channel):
    found = channel({"g@XInc": 0.5, "g@XOrg": -3.0})
    assert_array_equal(found.read_time(2, 5), [-2, -1.5, -1])


@pytest.mark.parametrize(
    ("extra", "path", "units"),
    [
        ({"g/time": SECONDS}, "/g/time", None),
        ({"g/t": SECONDS[:, None], "g/t@units": "ms"}, "/g/t", "ms"),
        ({"g/time_us": np.arange(N)}, "/g/time_us", "us"),
        ({"time": SECONDS, "metaDataTags/TimeUnit": "s"}, "/time", "s"),
        ({"g/time": SECONDS, "g/y_time": SECONDS * 2}, "/g/y_time", None),
        ({"g/time": SECONDS, "g/timestamp": SECONDS + 1e9}, "/g/time", None),
        ({"g/elapsed_time": SECONDS}, "/g/elapsed_time", None),
        ({"g/time": SECONDS, "@fs": 100}, "/g/time", "s"),
        ({"clock/stamps": SECONDS, "g/timestamps": h5py.SoftLink("/clock/stamps")}, "/clock/stamps", None),
        ({"g/when": SECONDS, "g/when@units": "days since 2020-01-01"}, "/g/when", "days since 2020-01-01"),
        ({"g/time": SECONDS[1:]}, None, None),
        ({"g/time": np.arange(N + 1.0)}, None, None),
        ({"g/dead_time": noisy()}, None, None),
        ({"g/T": SECONDS, "g/T@units": "K"}, None, None),
        ({"g/T": np.round(SECONDS)}, None, None),
        ({"g/gps": noisy(), "g/gps_time": SECONDS}, None, None),
        ({"g/host_time": SECONDS, "g/device_time": SECONDS}, None, None),
    ],
)
def test_timestamps_beside_or_above(channel, extra, path, units):
    found = channel(extra)
    assert (found.time, found.time_units) == (path, units)


@pytest.mark.parametrize(("label", "timed"), [("t_s", True), ("T (s)", True), ("T_s", False), ("t_min", False)])
def test_a_temperature_column_is_no_time_axis(tmp_path, label, timed):
    columns = np.stack([SECONDS if timed else noisy(), noisy(seed=1)], axis=1)
    channels = md.list_channels(build(tmp_path / "in.h5", {"y": columns, "y@columns": [label, "v"]}))
    assert [bool(found.time) for found in channels] == ([True] if timed else [False, False])


def test_siemens_are_not_seconds(channel):
    assert [channel({"g@units": unit}).units for unit in ("µS", "µs")] == ["µS", None]


@pytest.mark.parametrize(
    ("units", "cause"), [("months since 2020-01-01", "no unit of known"), ("days since 0001-01-01", "not tied to a")]
)
def test_dates_are_refused_where_they_would_be_misplaced(tmp_path, units, cause):
    path = build(tmp_path / "in.h5", {"y": noisy(), "time": np.arange(N), "time@units": units})
    with pytest.raises(md.SettingsError, match=cause):
        md.denoise_file(path, time_range=(None, "2020-01-01T00:05"))


def test_nanosecond_timestamps_stay_exact(channel):
    stamps = 1_700_000_000_000_000_001 + np.arange(N) * 3
    assert_array_equal(channel({"g/time": stamps}).read_time(10, 20), stamps[10:20], strict=True)


def test_nexus_bin_edges_become_centres(channel):
    found = channel({"g/y@axes": "tof", "g/tof": np.arange(N + 1) * 2.0, "g/tof@units": "microseconds"})
    assert_allclose(found.read_time(N - 2), [2 * N - 3, 2 * N - 1])


def test_given_rate_replaces_the_files_time_base(channel):
    found = channel({"g/time": SECONDS}, rate=5)
    assert (found.rate, found.time) == (5, None)


@pytest.mark.parametrize(
    ("shape", "extra", "axis"),
    [
        ((N, 3), {}, 0),
        ((3, N), {}, 1),
        ((40, N), {"time": np.arange(40.0)}, 0),
        ((40, N), {"y@Dimensions": ["time", "locus"]}, 0),
        ((40, N), {"@nsamples": 40}, 0),
        ((50, 50), {"@NX_class": "NXdata", "@signal": "y", "@axes": [".", "time"], "time": np.arange(50.0)}, 1),
    ],
)
def test_time_axis_of_a_matrix(tmp_path, shape, extra, axis):
    channels = md.list_channels(build(tmp_path / "in.h5", {"y": noisy(*shape)} | extra))
    assert [found.samples for found in channels] == [shape[axis]] * shape[1 - axis]
    assert channels[1].name == ("y[:,1]", "y[1,:]")[axis]
    assert_array_equal(channels[1].read(3, 9), noisy(*shape).take(1, 1 - axis)[3:9])


def test_dimension_scale_decides_the_axis_and_static_variables_are_left(tmp_path):
    cube = noisy(2, 40, 90, axis=1)
    path = build(
        tmp_path / "in.h5", {"y": cube, "x": np.arange(40.0), "x@units": "h", "site": noisy(90), "z": noisy(90)}
    )
    with h5py.File(path, "a") as file:
        for scale, dimensions in (("x", [file["y"].dims[1]]), ("site", [file["y"].dims[2], file["z"].dims[0]])):
            file[scale].make_scale(scale)
            for dimension in dimensions:
                dimension.attach_scale(file[scale])
    channels = md.list_channels(path)
    assert {(found.dataset, found.time, found.samples) for found in channels} == {("/y", "/x", 40)}
    assert channels[95].name == "y[1,:,5]"
    assert_array_equal(channels[95].read(), cube[1, :, 5])


def test_a_nearly_square_matrix_needs_its_axis_named(tmp_path):
    path = build(tmp_path / "in.h5", {"y": noisy(50, 60), "@fs": 10})
    assert md.list_channels(path) == []
    assert [len(md.list_channels(path, axis=axis)) for axis in (0, -1)] == [60, 50]
