"""Data that lies elsewhere is read if it is all there and within the input's folder. It never becomes zeros."""

import os

import h5py
import numpy as np
import pytest
from hdf5.layouts import SECONDS, N, build, by_name, noisy
from numpy.testing import assert_array_equal

import measdenoise as md
from measdenoise.io.opening import open_file


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The input's folder. The same data lies in it and, outside it, in the working folder."""
    for place, seed in ((tmp_path / "run", 0), (tmp_path, 1)):
        place.mkdir(exist_ok=True)
        build(place / "data.h5", {"g/y": noisy(seed=seed), "g/time": SECONDS, "g/y@units": "V"})
        noisy(seed=seed).tofile(place / "data.bin")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run"


def virtual(file, *sources, length=N):
    layout = h5py.VirtualLayout((length,), float)
    for number, (name, dataset) in enumerate(sources):
        layout[number * N : (number + 1) * N] = h5py.VirtualSource(name, dataset, (N,))
    file.create_virtual_dataset("y", layout)


def refer(folder, kind, stem):
    with h5py.File(folder / "in.h5", "w") as file:
        if kind == "link":
            file["y"] = h5py.ExternalLink(f"{stem}.h5", "/g/y")
        elif kind == "virtual":
            virtual(file, (f"{stem}.h5", "g/y"))
        else:
            file.create_dataset("y", (N,), float, external=[(f"{stem}.bin", 0, 8 * N)])
    return folder / "in.h5"


def fault(path):
    contents = open_file(path)
    assert "y" not in [channel.name for channel in contents.channels]
    return next(entry.reason for entry in contents.skipped if entry.fault and entry.name == "y")


KINDS = pytest.mark.parametrize("kind", ["link", "virtual", "raw"])


@KINDS
def test_within_the_folder_it_is_read_and_protected(folder, kind):
    path = refer(folder, kind, "data")
    [channel] = md.read_result(md.denoise_file(path, method="gcv", keep_raw=True).output).channels
    assert_array_equal(channel.raw_copy.read(), noisy())
    with pytest.raises(md.OutputError, match="this is the input"):
        md.denoise_file(path, folder / ("data.bin" if kind == "raw" else "data.h5"), overwrite=True)


@KINDS
@pytest.mark.parametrize("way", ["relative", "absolute", "symlink"])
def test_outside_the_folder_it_is_read_only_on_request(folder, kind, way):
    if way == "symlink":
        if os.name == "nt":
            pytest.skip("symbolic links need a privilege on Windows")
        (folder / "up").symlink_to(folder.parent)
    path = refer(folder, kind, {"relative": "../data", "absolute": folder.parent / "data", "symlink": "up/data"}[way])
    assert "outside the input's folder; --follow-links" in fault(path)
    assert_array_equal(by_name(path, follow_links=True)["y"].read(), noisy(seed=1))


@KINDS
def test_a_missing_file_is_named_even_if_the_working_folder_has_one(folder, kind):
    for name in ("data.h5", "data.bin"):
        (folder / name).unlink()
    with pytest.raises(md.InputError, match=r"the file data\.(h5|bin), which is missing"):
        md.denoise_file(refer(folder, kind, "data"))


@KINDS
def test_a_truncated_file_is_named(folder, kind):
    for name in ("data.h5", "data.bin"):
        os.truncate(folder / name, 3000)
    assert "truncated" in fault(refer(folder, kind, "data"))


@pytest.mark.parametrize("kind", ["link", "virtual"])
def test_a_stale_absolute_path_is_looked_for_beside_the_input(folder, kind):
    assert_array_equal(by_name(refer(folder, kind, folder.parent / "gone" / "data"))["y"].read(), noisy())


def test_a_second_link_cannot_leave_the_folder_either(folder):
    build(folder / "relay.h5", {"g": h5py.ExternalLink("../data.h5", "/g")})
    for kind in ("link", "virtual"):
        assert "outside" in fault(refer(folder, kind, "relay"))


def test_a_linked_group_brings_its_time_axis_and_attributes(folder):
    path = build(folder / "in.h5", {"run": h5py.ExternalLink("data.h5", "/g")})
    [channel] = md.list_channels(path)
    assert (channel.name, channel.time, channel.units) == ("run/y", "/run/time", "V")
    with h5py.File(md.denoise_file(path, method="gcv").output) as result:
        assert result["entry/run_y/source_attributes"].attrs["units"] == "V"


def test_what_a_virtual_dataset_does_not_map_is_missing(folder):
    layout = h5py.VirtualLayout((2 * N + 9,), float)
    layout[1 : 2 * N : 2] = h5py.VirtualSource("data.h5", "g/y", (N,))
    with h5py.File(folder / "in.h5", "w") as file:
        file.create_virtual_dataset("y", layout)
    expected = np.full(2 * N + 9, np.nan)
    expected[1 : 2 * N : 2] = noisy()
    assert_array_equal(by_name(folder / "in.h5")["y"].read(4), expected[4:])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (("data.h5", "nope"), "does not exist"),
        ((".", "y"), "circular"),
        (("odd.h5", "short"), "shorter than its mapping"),
        (("odd.h5", "sparse"), "not fully written"),
        (("odd.h5", "blank"), "not fully written"),
    ],
)
def test_one_bad_source_spoils_a_virtual_dataset(folder, source, cause):
    with h5py.File(folder / "odd.h5", "w") as file:
        file["short"] = noisy(100)
        file.create_dataset("sparse", (N,), float, chunks=(100,))[:100] = 1
        file.create_dataset("blank", (N,), float)
    with h5py.File(folder / "in.h5", "w") as file:
        virtual(file, ("data.h5", "g/y"), source, length=2 * N)
    assert cause in fault(folder / "in.h5")


def test_links_in_a_circle_between_files_end(folder):
    build(folder / "a.h5", {"y": h5py.ExternalLink("in.h5", "/y"), "back": h5py.ExternalLink("in.h5", "/")})
    path = build(
        folder / "in.h5", {"y": h5py.ExternalLink("a.h5", "/y"), "a": h5py.ExternalLink("a.h5", "/"), "z": noisy()}
    )
    assert "circular" in fault(path)
    with pytest.raises(md.IncompleteError) as raised:
        md.denoise_file(path, method="gcv")
    assert [entry.channel.name for entry in raised.value.summary.channels] == ["z"]
