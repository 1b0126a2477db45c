"""Open standards and vendors' layouts, written by their own libraries where those are installed."""

import json
from datetime import UTC, datetime

import h5py
import numpy as np
import pytest
from hdf5.layouts import SECONDS, N, build, by_name, noisy
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md
from measdenoise.io.hdf5 import standards

pytestmark = pytest.mark.filterwarnings("ignore")  # those of the writers

COUNTS = (1000 * noisy(N, 3)).astype(np.int16)


def test_nwb(tmp_path):
    pynwb = pytest.importorskip("pynwb")
    nwb = pynwb.NWBFile("test", "id", datetime(2024, 1, 1, tzinfo=UTC))
    group = nwb.create_electrode_group("g", "", "cortex", nwb.create_device("amplifier"))
    for _ in range(40):
        nwb.add_electrode(group=group, location="cortex")
    wide = (1000 * noisy(20, 40)).astype(np.int16)
    factors = np.arange(1, 41.0)
    electrodes = nwb.create_electrode_table_region(list(range(40)), "all")
    scaling = {"conversion": 1e-6, "offset": 0.5, "channel_conversion": factors}
    nwb.add_acquisition(
        pynwb.ecephys.ElectricalSeries("probe", wide, electrodes, rate=3e4, starting_time=2.0, **scaling)
    )
    first = pynwb.TimeSeries("first", noisy(), "m", timestamps=SECONDS**2)
    nwb.add_acquisition(first)
    nwb.add_acquisition(pynwb.TimeSeries("second", noisy(seed=1), "N", timestamps=first))
    nwb.add_acquisition(pynwb.image.ImageSeries(name="video", data=noisy(N, 9, 9), unit="lux", rate=30.0))
    nwb.add_unit(spike_times=np.sort(noisy()))
    with pynwb.NWBHDF5IO(tmp_path / "in.nwb", "w") as file:
        file.write(nwb)
    channels = by_name(tmp_path / "in.nwb")
    assert {name.split("/")[1] for name in channels} == {"probe", "first", "second"}
    probe, second = channels["acquisition/probe/data[:,7]"], channels["acquisition/second/data"]
    assert (probe.rate, probe.units, probe.read_time()[0]) == (3e4, "volts", 2)
    assert_allclose(probe.read(), wide[:, 7] * 8e-6 + 0.5)
    assert (second.time, second.time_units, second.units) == ("/acquisition/first/timestamps", "seconds", "N")


def test_netcdf_cf(tmp_path):
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset(tmp_path / "in.nc", "w") as file:
        for name, length in (("station", 700), ("obs", 50), ("two", 2)):
            file.createDimension(name, length)
        stamp = file.createVariable("stamp", "f8", ("obs",))
        stamp.setncatts({"units": "hours since 2020-01-01", "bounds": "limits"})
        stamp[:] = np.arange(50) ** 1.1
        file.createVariable("limits", "f8", ("obs", "two"))[:] = noisy(50, 2)
        file.createVariable("height", "f8", ("station",))[:] = noisy(700)
        packed = file.createGroup("air").createVariable("t2m", "i2", ("station", "obs"))
        packed.setncatts({"units": "K", "scale_factor": 0.01, "add_offset": 280.0, "coordinates": "stamp"})
        packed[:, :45] = 280 + noisy(700, 45, axis=1)
        error = file.createVariable("sigma", "f8", ("obs",))
        error.standard_name = "air_temperature standard_error"
        error[:] = noisy(50)
        expected = packed[3].filled(np.nan)
    channels = by_name(tmp_path / "in.nc")
    assert {(c.dataset, c.time, c.units, c.samples) for c in channels.values()} == {("/air/t2m", "/stamp", "K", 50)}
    assert np.isnan(expected[45:]).all()
    assert_allclose(channels["air/t2m[3,:]"].read(), expected)


def test_interleaved_stations_are_not_taken_for_one_series(tmp_path):
    contents = {"time": SECONDS, "y": noisy(), "station": np.arange(N) % 3, "station@instance_dimension": "station"}
    assert md.list_channels(build(tmp_path / "in.nc", contents)) == []


@pytest.mark.parametrize(
    "layout", [{"format": "fixed"}, {"format": "table"}, {"format": "table", "data_columns": True}]
)
@pytest.mark.parametrize("clock", ["index", "named index", "column"])
def test_pandas(tmp_path, layout, clock):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("tables")
    frame = pandas.DataFrame({"volts": noisy(), "amps": noisy(seed=1), "status": COUNTS[:, 0], "on": noisy() > 0})
    if clock == "index":
        frame.index = pandas.date_range("2024-01-01", periods=N, freq="10ms", tz="UTC", unit="us")
    elif clock == "named index":
        frame.index = pandas.Index(SECONDS**2, name="time_s")
    else:
        frame["time (s)"] = SECONDS**2
    frame.to_hdf(tmp_path / "in.h5", key="run", **layout)
    channels = {channel.label or channel.field: channel for channel in md.list_channels(tmp_path / "in.h5")}
    assert set(channels) == {"volts", "amps"}
    amps = channels["amps"]
    assert_array_equal(amps.read(), frame["amps"])
    if clock == "index":
        assert (amps.time_units, amps.read_time()[1]) == ("us since 1970-01-01", 1_704_067_200_010_000)
    else:
        assert (amps.time_units, amps.read_time()[-1]) == ("s", SECONDS[-1] ** 2)
    assert len(md.denoise_file(tmp_path / "in.h5", channels="*amps", method="gcv").channels) == 1


@pytest.mark.parametrize("layout", ["fixed", "table"])
@pytest.mark.parametrize("missing", [0, 400])
def test_a_pandas_nat_is_no_time(tmp_path, monkeypatch, layout, missing):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("tables")
    monkeypatch.setattr("measdenoise.io.results.time_writing.TIME_BLOCK", 100)
    known = np.arange(N) != missing
    index = pandas.date_range("2024-01-01", periods=N, freq="10ms", unit="us").where(known)
    pandas.DataFrame({"volts": noisy()}, index).to_hdf(tmp_path / "in.h5", key="run", format=layout)
    expected = np.where(known, index.asi8, np.nan)
    assert_array_equal(md.list_channels(tmp_path / "in.h5")[0].read_time(), expected)
    with h5py.File(md.denoise_file(tmp_path / "in.h5", method="gcv").output) as file:
        group = file["entry"][file["entry"].attrs["default"]]
        assert_array_equal(group["time"], expected)
        assert_allclose(group["denoised"], md.denoise(noisy(), index.to_numpy(), method="gcv").values, atol=1e-4)


@pytest.mark.parametrize("bits", [32, 64])
def test_pytables_time_columns(tmp_path, bits):
    tables = pytest.importorskip("tables")
    stamps = 1.7e9 + np.arange(N) * (1 if bits == 32 else 0.25)
    with tables.open_file(tmp_path / "in.h5", "w") as file:
        table = file.create_table("/", "log", {"at": getattr(tables, f"Time{bits}Col")(), "y": tables.Float64Col()})
        table.append(list(zip(stamps, noisy(), strict=True)))
    [channel] = md.list_channels(tmp_path / "in.h5")
    assert_array_equal(channel.read(), noisy())
    assert_array_equal(channel.read_time(), stamps)


def test_matlab_text_cells_and_complex_numbers(tmp_path):
    def text(word):
        return np.array([[ord(letter)] for letter in word], np.uint16)

    path = tmp_path / "in.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        trials = [file.create_dataset(f"#refs#/{name}", data=noisy(seed=k)[None]).ref for k, name in enumerate("ab")]
        file.create_dataset("rec/trial", data=np.array([trials], h5py.ref_dtype))
        file["rec/dt"], file["rec/time_unit"] = [[4.0]], text("ms")
        file["rec/z"] = np.rec.fromarrays([noisy()[None], noisy(seed=5)[None]], names="real,imag")
        file["rec/story"] = text("a long story " * 20)
        for name in ("time_unit", "story"):
            file["rec"][name].attrs["MATLAB_class"] = np.bytes_("char")
    channels = by_name(path)
    assert set(channels) == {"rec/trial/1", "rec/trial/2", "rec/z/real", "rec/z/imag"}
    assert {channel.rate for channel in channels.values()} == {250}
    assert channels["rec/trial/2"].dataset == "/#refs#/b"
    assert_array_equal(channels["rec/trial/2"].read(), noisy(seed=1))
    assert len(md.read_result(md.denoise_file(path, method="gcv").output).channels) == 4


@pytest.mark.parametrize(
    "declaration",
    [
        {"d@signal": "y", "d@axes": ["x", "tof"]},
        {"d@signal": "y", "d@axes": ["tof", "x"], "d@tof_indices": 1, "d@x_indices": 0},
        {"d@signal": "y", "d@axes": ["x", "x"], "d@x_indices": 0, "d@tof_indices": [1]},
        {"d/y@signal": 1, "d/y@axes": "x:tof"},
        {"d/y@signal": "1", "d/tof@axis": 1, "d/x@axis": "2"},
    ],
)
def test_nxdata_declares_its_axes_in_many_ways(tmp_path, declaration):
    axes = {"d/x": np.arange(50.0) ** 2, "d/x@units": "mm", "d/tof": np.arange(50.0) ** 2, "d/tof@units": "us"}
    contents = {"d/y": noisy(50, 50), "d/y_errors": noisy(50, 50), "d@NX_class": "NXdata"} | axes | declaration
    channels = md.list_channels(build(tmp_path / "in.nxs", contents))
    assert [(c.name, c.time) for c in channels] == [(f"d/y[{row},:]", "/d/tof") for row in range(50)]


def test_a_nexus_scan_is_scaled_as_nexus_defines_and_keeps_its_axis(tmp_path):
    scan = {"d/y": COUNTS[:, 0], "d/z": noisy(), "d/angle": SECONDS**2, "d/angle@units": "deg", "d@NX_class": "NXdata"}
    scan |= {"d@signal": "y", "d@auxiliary_signals": "z", "d@axes": "angle", "d/y_scaling_factor": 2.0, "d/y_offset": 3}
    log = {"l/value": noisy(20, 50), "l/time": np.arange(20), "l@NX_class": "NXlog", "l/cue_index": COUNTS[:20, 0]}
    log |= {"l/time@units": "s", "l/time@scaling_factor": 0.5}
    channels = by_name(build(tmp_path / "in.nxs", scan | log))
    assert {c.dataset for c in channels.values()} == {"/d/y", "/d/z", "/l/value"}
    assert_array_equal(channels["d/y"].read(), (COUNTS[:, 0] + 3) * 2)
    assert (channels["d/z"].time, channels["d/z"].time_units) == ("/d/angle", "deg")
    assert_array_equal(channels["l/value[:,49]"].read_time(), np.arange(20) / 2)


def test_multi_channel_systems_scales_each_row(tmp_path):
    columns = [[2, 0, 1], [b"C", b"A", b"B"], [b"V"] * 3, [-6] * 3, [0, 10, 20], [40] * 3, [1, 2, 3]]
    info = np.rec.fromarrays(columns, names="RowIndex,Label,Unit,Exponent,ADZero,Tick,ConversionFactor")
    path = build(tmp_path / "in.h5", {"s/ChannelData": COUNTS.T, "s/InfoChannel": info})
    channel = by_name(path)["s/ChannelData[1,:]"]
    assert (channel.label, channel.rate, channel.units) == ("B", 25_000, "V")
    assert_allclose(channel.read(), (COUNTS[:, 1] - 20) * 3e-6, atol=1e-15)
    assert {channel.units for channel in md.list_channels(path, axis=1)} == {"V"}


def test_multi_channel_systems_keeps_the_pauses_between_segments(tmp_path):
    info = np.rec.fromrecords(
        [(0, b"A", b"V", 0, 0, 40, 1)], names="RowIndex,Label,Unit,Exponent,ADZero,Tick,ConversionFactor"
    )
    contents = {"s/ChannelData": noisy(1, N, axis=1), "s/InfoChannel": info}
    contents["s/ChannelDataTimeStamps"] = [[1000, 0, 199], [5_000_000, 200, N - 1]]
    output = md.denoise_file(build(tmp_path / "in.h5", contents), method="gcv").output
    [channel] = md.read_result(output).channels
    assert_allclose(channel.denoised.read_time(198, 202), [0.00892, 0.00896, 5, 5.00004])
    contents["s/ChannelDataTimeStamps"] = [[1000, 0, 199], [5_000_000, 0, N - 1]]
    assert not md.list_channels(build(tmp_path / "in.h5", contents))[0].group.has_time_base


@pytest.mark.parametrize(("read", "about"), [("read_1/Raw", "read_1"), ("Raw/Reads/Read_1", "UniqueGlobalKey")])
def test_fast5(tmp_path, read, about):
    numbers = {"range": 1000.0, "digitisation": 8000.0, "offset": 4.0, "sampling_rate": 4000.0}
    contents = {f"{read}/Signal": COUNTS[:, 0], f"{read}@start_time": 8000, "@file_version": "2.0"}
    contents |= {f"{about}/channel_id@{key}": number for key, number in numbers.items()}
    [channel] = md.list_channels(build(tmp_path / "in.fast5", contents))
    assert (channel.rate, channel.units, channel.read_time()[0]) == (4000, "pA", 2)
    assert_allclose(channel.read(), (COUNTS[:, 0] + 4) / 8)


def test_pymodaq_attributes_are_read_as_text(tmp_path):
    def wrapped(value):
        return json.dumps({"module": "builtins", "type": type(value).__name__, "data": repr(value)})

    about = {"s/d/Data00@data_type": "data", "s/d/Data00@units": "V", "s/NavAxes/Axis00@data_type": "axis"}
    about |= {"s/NavAxes/Axis00@index": 0, "s/NavAxes/Axis00@units": "ps"}
    contents = {"s/d/Data00": noisy(40, 50), "s/NavAxes/Axis00": -(np.arange(40.0) ** 2)}
    channel = md.list_channels(build(tmp_path / "in.h5", contents | {k: wrapped(v) for k, v in about.items()}))[0]
    assert (channel.samples, channel.units, channel.time_units) == (40, "V", "ps")


def test_a_plugin_adds_a_convention(tmp_path, monkeypatch, request):
    (tmp_path / "acme-1.dist-info").mkdir()
    (tmp_path / "acme-1.dist-info" / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (tmp_path / "acme-1.dist-info" / "entry_points.txt").write_text("[measdenoise.conventions]\nacme = acme:read\n")
    (tmp_path / "acme.py").write_text(
        "import measdenoise as md\n"
        "def read(node):\n"
        "    if divider := node.numbers('acmedivider'):\n"
        "        return md.Statement(node.path, rate=1e6 / divider[0], units='V', scale=0.5)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    standards.plugins.cache_clear()
    request.addfinalizer(standards.plugins.cache_clear)
    [channel] = md.list_channels(build(tmp_path / "in.h5", {"y": noisy(), "y@ACME divider": 4}))
    assert (channel.rate, channel.units) == (250_000, "V")
    assert_array_equal(channel.read(), noisy() / 2)
