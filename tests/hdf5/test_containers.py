"""Tables, complex numbers, compressed data and home-made layouts."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
from hdf5.layouts import SECONDS, N, build, by_name, noisy
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md
from measdenoise.io.hdf5.samples import fields


def test_a_table_gives_its_fields_sub_arrays_and_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(fields, "SLAB", 500)
    inner = [("x", ">f4"), ("iq", "c16")]
    rows = np.zeros(N, [("time", "i8"), ("volts", "f8"), ("acc", "f8", (3,)), ("note", "S4"), ("probe", inner)])
    rows["time"], rows["volts"], rows["acc"] = np.arange(N) * 5, noisy(), noisy(N, 3)
    rows["probe"]["x"], rows["probe"]["iq"] = noisy(seed=1), noisy(seed=2) + 1j * noisy(seed=3)
    channels = by_name(build(tmp_path / "in.h5", {"log": rows, "log@units": "ms, V, g, , "}))
    expected = {f"log/acc[:,{k}]": rows["acc"][:, k] for k in range(3)} | {"log/volts": rows["volts"]}
    expected |= {"log/probe/x": rows["probe"]["x"], "log/probe/iq/real": noisy(seed=2)}
    expected |= {"log/probe/iq/imag": noisy(seed=3)}
    assert set(channels) == set(expected)
    for name, values in expected.items():
        assert_array_equal(channels[name].read(7, 590), values[7:590])
    volts = channels["log/volts"]
    assert (volts.dataset, volts.field, volts.units, volts.time, volts.time_units) == (
        "/log",
        "volts",
        "V",
        "/log",
        "ms",
    )
    assert channels["log/acc[:,1]"].units == "g"
    result = md.read_result(md.denoise_file(tmp_path / "in.h5", channels="log/v*", method="gcv").output)
    assert_allclose(result.channels[0].denoised.read(), md.denoise(noisy(), method="gcv").values, atol=1e-4)


def test_one_unit_does_not_cover_a_table_of_different_fields(tmp_path):
    rows = np.rec.fromarrays([noisy(), noisy(seed=1)], names="volts,amps")
    assert [channel.units for channel in by_name(build(tmp_path / "in.h5", {"t": rows, "t@units": "V"})).values()] == [
        None
    ] * 2


def test_complex_numbers_are_two_channels_with_the_attributes_of_the_whole(tmp_path):
    iq = (noisy(2, N, axis=1) + 1j * noisy(2, N, axis=1, seed=1)).astype(np.complex64)
    channels = by_name(build(tmp_path / "in.h5", {"iq": iq, "iq@units": "V", "iq@fs": 10}))
    assert {(channel.units, channel.rate, channel.dataset) for channel in channels.values()} == {("V", 10, "/iq")}
    assert_array_equal(channels["iq/imag[1,:]"].read(), iq[1].imag)
    assert len(md.denoise_file(tmp_path / "in.h5", channels="iq", method="gcv").channels) == 4


@pytest.mark.parametrize(
    ("extra", "rate", "units"),
    [
        ({"a/b@ecg_fs": 500, "a/b@fs": 10, "a/b@ecg_units": "mV"}, 500, "mV"),
        ({"a/b/ECG sampling rate (kHz)": 2}, 2000, None),
        ({"a/b@resp_fs": 25, "a@units": "mV"}, None, "mV"),
        ({"metadata/sample_rate": "1 kHz", "@units": "SI"}, 1000, None),
        ({"@units": "V", "@Conventions": "CF-1.8"}, None, None),
        ({"a/b/ecg@units": ["V"], "a/b/ecg@dt": np.array([0.5])}, 2, "V"),
    ],
)
def test_rate_and_unit_from_siblings_and_ancestors(tmp_path, extra, rate, units):
    [channel] = md.list_channels(build(tmp_path / "in.h5", {"a/b/ecg": noisy()} | extra))
    assert (channel.rate, channel.units) == (rate, units)


def test_a_column_can_be_the_time_axis(tmp_path):
    path = build(tmp_path / "in.h5", {"log": np.column_stack([noisy(), SECONDS**2, noisy()])})
    channels = by_name(path, time="log[:,1]")
    assert list(channels) == ["log[:,0]", "log[:,2]"]
    assert_array_equal(channels["log[:,2]"].read_time(), SECONDS**2)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("names", [["volts", "Time (ms)", "T"], "volts, Time (ms), T"])
def test_named_columns_give_labels_and_a_clock(tmp_path, axis, names):
    log = np.stack([noisy(), SECONDS**2, noisy()], axis=1 - axis)
    channels = md.list_channels(build(tmp_path / "in.h5", {"log": log, "log@columns": names, "log@units": "V"}))
    assert [(channel.label, channel.time_units) for channel in channels] == [("volts", "ms"), ("T", "ms")]
    assert_array_equal(channels[1].read_time(), SECONDS**2)


def test_a_dataset_that_the_caller_holds_open_can_be_read(tmp_path):
    with h5py.File(build(tmp_path / "in.h5", {"y": noisy()})) as file:
        held = file["y"]
        assert_array_equal(md.list_channels(tmp_path / "in.h5")[0].read(), held[()])


def test_filters_load_when_needed_and_are_named_when_missing(tmp_path, monkeypatch):
    monkeypatch.delenv("HDF5_PLUGIN_PATH", raising=False)  # importing netCDF4 points it at a Blosc of its own
    pytest.importorskip("hdf5plugin")
    np.save(tmp_path / "y.npy", np.round(noisy(), 1))
    write = (  # in a process of its own, since this one may have loaded that other Blosc
        "import h5py, hdf5plugin, numpy\n"
        "with h5py.File('in.h5', 'w') as f: f.create_dataset('y', data=numpy.load('y.npy'), **hdf5plugin.Blosc())"
    )
    subprocess.run([sys.executable, "-c", write], cwd=tmp_path, check=True)
    read = f"import measdenoise as md; print(md.list_channels({str(tmp_path / 'in.h5')!r})[0].read()[5])"
    runs = [
        subprocess.run([sys.executable, "-c", before + read], capture_output=True, text=True)
        for before in ("", "import sys; sys.modules['hdf5plugin'] = None; ")
    ]
    assert float(runs[0].stdout) == np.round(noisy(), 1)[5]
    assert "filter 32001 (blosc), which is not installed" in runs[1].stderr
    assert '"hdf5plugin>=' in runs[1].stderr
