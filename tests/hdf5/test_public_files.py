"""Other people's files, checked against their manifest. They are not part of the project, so these tests may skip."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import measdenoise as md

FOLDER = Path(__file__).parents[3] / "shared" / "hdf5"
MANIFEST = json.loads((FOLDER / "manifest.json").read_text("utf-8")) if FOLDER.is_dir() else []


@pytest.mark.parametrize("entry", MANIFEST, ids=lambda entry: entry["file"])
def test_the_manifest_is_listed_and_nothing_reported_is_wrong(entry):
    channels = md.list_channels(FOLDER / entry["file"])
    for expected in entry["channels"]:
        column = expected.get("column", 0)
        field, column = (column, 0) if isinstance(column, str) else (None, column)
        columns = [channel for channel in channels if (channel.dataset, channel.field) == (expected["path"], field)]
        position = np.atleast_1d(expected.get("sub_index", column))
        channel = columns[np.ravel_multi_index(position, columns[0].group.layout.channel_shape or (1,))]
        assert channel.samples == expected["samples"]
        assert channel.rate == pytest.approx(expected.get("sample_rate_hz"))
        assert channel.time in (None, expected.get("time_path"))
        assert channel.units == (None if "prose" in entry["traps"] else expected.get("units"))
        assert channel.rate or channel.time or not entry["time_base_required"]
        if channel.time:
            assert channel.time_units == {"Unix s": "seconds since 1970-01-01"}.get(
                unit := expected.get("time_units"), unit
            )
        scale, offset = expected.get("scale", 1), expected.get("offset", 0)
        assert channel.group.encoding.scaling_of(channel.column) == pytest.approx((scale, offset))
        if channel.group.unreadable:
            assert "pip install vbz-h5py-plugin" in channel.group.unreadable
        else:
            stored = np.array(expected["first_raw"], float)
            stored[stored == -999999] = np.nan
            assert_allclose(channel.read(0, 3), stored * scale + offset)


@pytest.mark.skipif(not MANIFEST, reason="the public files are absent")
@pytest.mark.parametrize(
    ("file", "datasets"),
    [
        ("keysight__infiniium.h5", {"Memory 1Data"}),
        ("opensignals__ecg_4000hz.h5", {"channel_1"}),
        ("gwosc__H1_GW150914_32s.hdf5", {"Strain"}),
        ("plain__broad_imu.hdf5", {"imu_acc", "imu_gyr", "imu_mag", "opt_pos", "opt_quat"}),
    ],
)
def test_only_the_measurements_are_denoised(tmp_path, file, datasets):
    summary = md.denoise_file(FOLDER / file, tmp_path / "out.h5", method="gcv")
    assert {entry.channel.dataset.rpartition("/")[2] for entry in summary.channels} == datasets
    assert {entry.bandwidth_unit for entry in summary.channels} == {"Hz"}


FORMATS = FOLDER.with_name("formats")


@pytest.mark.skipif(not FORMATS.is_dir(), reason="the public files are absent")
@pytest.mark.parametrize(
    ("file", "count", "samples", "step", "time_units", "units"),
    [
        ("optodas__decimated.hdf5", 51, {5000}, {0.002}, "s", "strain/s"),
        ("febus__das.h5", 1000, {250}, {0.004}, "s", None),
        ("tektronix__dpo5000.h5", 1, {10_000}, {1e-8}, None, None),
        ("asdf__nz_bfz.h5", 8, {37_001, 10_000}, {0.01, 0.03}, "s", None),
        ("wavesurfer__test2.h5", 6, {28_000}, {5e-5}, "s", "V"),
        ("lh5__legend_hpge_waveforms.lh5", 30, {8192}, {16e-9}, "s", None),
    ],
)
def test_only_signals_are_listed_along_their_time_axes(file, count, samples, step, time_units, units):
    channels = md.list_channels(FORMATS / file)
    assert (len(channels), {channel.samples for channel in channels}) == (count, samples)
    assert {(channel.time_units, channel.units) for channel in channels} == {(time_units, units)}
    assert {float(f"{np.diff(channel.read_time(0, 2))[0]:.3g}") for channel in (channels[0], channels[-1])} == step
