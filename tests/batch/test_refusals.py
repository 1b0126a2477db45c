"""Whatever goes wrong, the message names the cause, the input is untouched, and nothing half-written is left."""

import os

import h5py
import numpy as np
import pytest
from hdf5.layouts import N, build, noisy

import measdenoise as md


@pytest.fixture
def source(tmp_path):
    path = build(tmp_path / "in.h5", {"voltage": noisy(), "imu": noisy(N, 3), "imu@fs": 10, "label": [b"a", b"b"]})
    before = path.read_bytes()
    yield path
    assert path.read_bytes() == before
    assert not list(tmp_path.glob(".*"))


def test_an_existing_output_is_replaced_only_on_request(source, tmp_path):
    output = tmp_path / "out.h5"
    output.write_text("earlier")
    with pytest.raises(md.OutputError, match=r"exists already.*--overwrite"):
        md.denoise_file(source, output, method="gcv")
    assert output.read_text() == "earlier"
    md.denoise_file(source, output, method="gcv", overwrite=True)
    assert h5py.is_hdf5(output)


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_input_is_never_the_output(source, tmp_path, link):
    alias = tmp_path / ".." / tmp_path.name / "in.h5"
    if link:
        if link is os.symlink and os.name == "nt":
            pytest.skip("symbolic links need a privilege on Windows")
        link(source, alias := tmp_path / "alias.h5")
    for path, output in ((source, alias), (alias, source)):
        with pytest.raises(md.OutputError, match="this is the input"):
            md.denoise_file(path, output, overwrite=True)


def test_the_quiet_recording_is_never_the_output(source, tmp_path):
    quiet = build(tmp_path / "quiet.h5", {"voltage": noisy()})
    with pytest.raises(md.OutputError, match="this is the input"):
        md.denoise_file(source, quiet, "voltage", quiet_file=quiet, overwrite=True)


def test_an_output_that_appears_meanwhile_is_kept(source, tmp_path):
    output = tmp_path / "out.h5"
    with pytest.raises(md.OutputError, match="exists already"):
        md.denoise_file(source, output, method="gcv", progress=lambda *_: output.write_text("rival"))
    assert output.read_text() == "rival"


def test_the_output_has_no_name_until_complete_and_cancelling_leaves_none(source, tmp_path):
    output, seen = tmp_path / "out.h5", []
    with pytest.raises(md.CancelledError):
        md.denoise_file(
            source,
            output,
            method="gcv",
            progress=lambda *_: seen.append(output.exists()),
            cancelled=lambda: len(seen) > 2,
        )
    assert seen == [False] * 3
    assert not output.exists()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"channels": ["voltag"]}, md.ChannelError, "no channel named 'voltag'; did you mean 'voltage'"),
        ({"channels": ["xyz"]}, md.ChannelError, "it has 'imu', 'voltage'"),
        ({"channels": ["imu[:,3]"]}, md.ChannelError, r"holds imu\[:,0\] to imu\[:,2\]"),
        ({"channels": ["imu[1,:]"]}, md.ChannelError, "that dataset holds"),
        ({"channels": ["label"]}, md.ChannelError, "cannot be denoised"),
        ({"channels": []}, md.ChannelError, "empty"),
        ({"output": "no/such/folder.h5"}, md.OutputError, "there is no folder"),
        ({"output": ".", "overwrite": True}, md.OutputError, "not a regular file"),
        ({"hum": 50, "channels": "voltage"}, md.SettingsError, "voltage: has no time base in seconds"),
        ({"rate": -1}, md.SettingsError, "rate=-1"),
        ({"quiet_samples": (0, N + 1)}, md.SettingsError, "within the 600 samples"),
        ({"quiet_samples": (0.0, 100.0)}, md.SettingsError, "a start and a stop"),
        ({"quiet_samples": (0, 100), "noise": 1}, md.SettingsError, "not both"),
        ({"noise": md.NoiseProfile(((1, 1), (2, 2)))}, md.SettingsError, "needs 1 or 4"),
    ],
)
def test_bad_requests(source, options, error, message):
    with pytest.raises(error, match=message):
        md.denoise_file(source, **options)
    assert list(source.parent.iterdir()) == [source]


@pytest.mark.parametrize(
    ("quiet", "message"),
    [
        ({"x": noisy()}, "no dataset 'imu'"),
        ({"imu": noisy()}, "1 channels"),
        ({"imu": noisy(N, 3), "@fs": 20}, "20 Hz"),
    ],
)
def test_a_quiet_recording_must_match(source, tmp_path, quiet, message):
    with pytest.raises(md.SettingsError, match=message):
        md.denoise_file(source, channels="imu", quiet_file=build(tmp_path / "quiet.h5", quiet))


@pytest.mark.parametrize("start", [0, 15_000])
def test_a_corrupt_chunk_is_reported(tmp_path, start):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        dataset = file.create_dataset("y", data=noisy(20_000), chunks=(1000,), compression="gzip")
        dataset.id.write_direct_chunk((start,), b"not gzip")
    assert len(md.list_channels(tmp_path / "in.h5")) == 1
    with pytest.raises(md.IncompleteError, match="y: has corrupt chunks"):
        md.denoise_file(tmp_path / "in.h5", method="gcv")
    [channel] = md.read_result(tmp_path / "in_denoised.h5").channels
    lost = np.arange(20_000) // 1000 == start // 1000
    assert np.array_equal(np.isnan(channel.denoised.read()), lost)
    assert np.array_equal(channel.read_flags() == md.Flag.MISSING, lost)


def test_a_missing_filter_is_named(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        dataset = file.create_dataset("y", (N,), float, chunks=(N,), compression=400, allow_unknown_filter=True)
        dataset.id.write_direct_chunk((0,), b"packed")
    with pytest.raises(md.InputError, match=r"filter 400.*HDF5_PLUGIN_PATH"):
        md.denoise_file(tmp_path / "in.h5")


def test_a_result_too_large_for_the_disk_is_refused_at_once(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.create_dataset("y", (2**40,), float, chunks=(N,))[:N] = noisy()
    with pytest.raises(md.InputError, match=r"declares 1.1e\+12 samples and holds under"):
        md.denoise_file(tmp_path / "in.h5")
    assert md.denoise_file(tmp_path / "in.h5", tmp_path / "head.h5", "y", time_range=(0, N)).channels[0].samples == N
    with pytest.raises(md.OutputError, match=r"needs .* MB, but the disk has"):
        md.denoise_file(tmp_path / "in.h5", channels="y", std=True, derivative=1)
