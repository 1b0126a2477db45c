"""Files that netCDF4-python writes read as it reads them."""

import shutil

import numpy as np
import pytest
from hdf5.layouts import N, by_name, noisy
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md
from measdenoise.io.opening import open_file

pytestmark = pytest.mark.filterwarnings("ignore")  # those of the writer

TIMES = np.arange(N) ** 1.1


@pytest.fixture
def netcdf():
    return pytest.importorskip("netCDF4")


@pytest.fixture
def file(netcdf, tmp_path):
    """An open file with an unlimited dimension `time`."""
    with netcdf.Dataset(tmp_path / "in.nc", "w") as opened:
        opened.createDimension("time", None)
        yield opened


def variable(file, name, values, dimensions=("time",), fill_value=None, **attributes):
    """The values are stored as they are."""
    made = file.createVariable(name, values.dtype, dimensions, fill_value=fill_value)
    made.setncatts({"units": "V"} | attributes)
    made.set_auto_maskandscale(False)
    made[tuple(slice(length) for length in values.shape)] = values
    made.set_auto_maskandscale(True)
    return made


def copy_of(file):
    """The file itself is locked while it is open."""
    file.sync()
    return shutil.copy(file.filepath(), file.filepath() + ".copy")


def read_by_both(file):
    """Our channels, once their values are seen to be those of netCDF4-python."""
    expected = file["y"][:].astype(float).filled(np.nan)
    channels = [channel for channel in md.list_channels(copy_of(file)) if channel.dataset == "/y"]
    read = np.array([channel.read() for channel in channels])
    assert_allclose(read, np.moveaxis(expected, channels[0].group.layout.axis, -1).reshape(read.shape), rtol=1e-14)
    return channels


@pytest.mark.parametrize("written", [N - 1, N - 250, 3])
@pytest.mark.parametrize("fill_value", [None, False])
def test_a_variable_that_ends_early_keeps_its_times(file, written, fill_value):
    variable(file, "time", TIMES, units="s")
    variable(file, "y", noisy(written), fill_value=fill_value)
    [channel] = read_by_both(file)
    assert_array_equal(channel.read_time(), TIMES)
    assert np.isnan(channel.read(N - 1)).all()
    [result] = md.read_result(md.denoise_file(channel.group.file, method="gcv").output).channels
    assert_array_equal(np.isnan(result.denoised.read()), np.arange(N) >= written)


def test_times_and_channels_can_end_early_too(file):
    file.createDimension("sensor", None)
    variable(file, "time", np.arange(N - 1) ** 2, units="s")
    variable(file, "y", noisy(3, N, axis=1), ("sensor", "time"))
    variable(file, "z", noisy(3, 100, axis=1), ("sensor", "time"))
    assert_array_equal(read_by_both(file)[0].read_time(), [*np.arange(N - 1) ** 2, np.nan])
    variable(file, "sensor", np.arange(5.0), ("sensor",))
    channels = by_name(copy_of(file))
    assert_array_equal(channels["z[2,:]"].read(90, 110), [*noisy(3, 100, axis=1)[2, 90:], *[np.nan] * 10])
    assert np.isnan(channels["z[4,:]"].read()).all()


@pytest.mark.parametrize("kind", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("fill_value", [None, False, 7], ids=["default", "off", "own"])
def test_default_fill_values(netcdf, file, kind, fill_value):
    stored = (50 + 30 * noisy()).astype(kind)
    stored[[5, 9]] = np.array([netcdf.default_fillvals[kind], 7], kind)
    variable(file, "y", stored, fill_value=fill_value)
    read_by_both(file)


@pytest.mark.parametrize("kind", ["i1", "i2", "i4"])
@pytest.mark.parametrize("word", ["true", "True", "false"])
@pytest.mark.parametrize("fill_value", [None, False, -1], ids=["default", "off", "own"])
def test_unsigned_numbers_in_a_signed_type(netcdf, file, kind, word, fill_value):
    stored = (50 * noisy()).astype(kind)
    stored[[5, 9]] = netcdf.default_fillvals[kind], -1
    variable(file, "y", stored, fill_value=fill_value, _Unsigned=word, scale_factor=0.5)
    read_by_both(file)


@pytest.mark.parametrize("mark", ["missing_value", "valid_min"])
def test_a_float32_attribute_of_doubles(file, mark):
    stored = noisy()
    stored[[5, 9]] = np.float32(-999.9), -1000
    variable(file, "y", stored, **{mark: np.float32(-999.9)})
    assert np.isnan(read_by_both(file)[0].read()).sum() == 1


def test_a_double_marks_missing_float32_values_though_netcdf4_python_only_warns(file):
    variable(file, "y", np.where(np.arange(N) == 5, 1e20, noisy()).astype("f4"), missing_value=1e20)
    assert_array_equal(np.isnan(by_name(copy_of(file))["y"].read()), np.arange(N) == 5)


def test_whole_number_times_stay_exact_beside_a_fill_value(file):
    stamps = 1_700_000_000_000_000_001 + 1001 * np.arange(N)
    variable(file, "time", stamps, units="nanoseconds since 1970-01-01")
    variable(file, "y", noisy())
    assert_array_equal(read_by_both(file)[0].read_time(), stamps, strict=True)


@pytest.mark.parametrize(("counts", "listed"), [([200, 400], []), ([200, 0, 300], []), ([N, 0], ["y"])])
def test_a_contiguous_ragged_array_is_not_smoothed_across_features(file, counts, listed):
    file.createDimension("station", len(counts))
    variable(file, "row_size", np.array(counts), ("station",), sample_dimension="time")
    variable(file, "y", noisy())
    contents = open_file(copy_of(file))
    assert [channel.name for channel in contents.channels] == listed
    assert listed or "ragged array" in next(entry.reason for entry in contents.skipped if entry.name == "y")
    if not listed:
        with pytest.raises(md.ChannelError, match=r"'y' cannot be denoised: .* ragged array"):
            md.denoise_file(contents.file, channels="y")
