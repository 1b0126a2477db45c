"""Values and memory do not depend on how a dataset is chunked."""

import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
from hdf5.layouts import noisy
from numpy.testing import assert_array_equal

import measdenoise as md
from measdenoise.batch.workers.stripes import Stripe
from measdenoise.io.hdf5.samples.regions import chunk_starts, pieces_of

TINY = 60_000  # Read at one go, so many chunks take over 300 MB.


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("growing", [(0,), (1,), (2,), (1, 2), ()])
def test_only_unwritten_chunks_are_missing_whichever_axis_grows(tmp_path, libver, compression, growing):
    expected = noisy(4, 6, 300, axis=2)
    expected[..., 200:] = expected[2:, 3:, 50:100] = np.nan
    expected[:2, :3, :50] = 0
    maxshape = [None if axis in growing else length for axis, length in enumerate(expected.shape)]
    with h5py.File(tmp_path / "in.h5", "w", libver=libver) as file:
        storage = {"chunks": (2, 3, 50), "maxshape": maxshape, "compression": compression}
        dataset = file.create_dataset("y", expected.shape, float, **storage)
        for chunk in dataset.iter_chunks():
            if not np.isnan(expected[chunk]).any():
                dataset[chunk] = expected[chunk]
    read = [channel.read(20) for channel in md.list_channels(tmp_path / "in.h5", axis=2, rate=1)]
    assert_array_equal(read, expected[..., 20:].reshape(24, -1))


def test_pieces_cover_a_region_once_and_touch_few_chunks():
    random = np.random.default_rng(0)
    for _ in range(200):
        rank, most = random.integers(1, 4), int(random.integers(1, 30))
        region = tuple(slice(*sorted(random.choice(20, 2, replace=False).tolist())) for _ in range(rank))
        chunks, covered = tuple(random.integers(1, 6, rank).tolist()), np.zeros([20] * rank, int)
        for piece in pieces_of(region, chunks, most):
            covered[piece] += 1
            assert np.prod([len(starts) for starts in map(chunk_starts, piece, chunks)]) <= most
        assert (covered[region] == 1).all()
        assert covered.sum() == covered[region].size


@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="needs Linux's measure of peak memory")
def test_tiny_chunks_take_little_memory_on_every_route(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        dataset = file.create_dataset("y", (TINY,), float, chunks=(1,), maxshape=(None,))
        for start in range(0, TINY, 500):
            dataset[start : start + 500] = noisy(TINY)[start : start + 500]
        layout = h5py.VirtualLayout((1, TINY), float)
        layout[0] = h5py.VirtualSource(dataset)
        file.create_virtual_dataset("virtual", layout)
    program = """
import pathlib, re, sys
import measdenoise as md
from measdenoise.io.hdf5.growing import GrowingDataset
from measdenoise.io.hdf5.opening import OpenFiles
from measdenoise.io.hdf5.tree import Tree

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) // 1024

path, list_channels, before = pathlib.Path(sys.argv[1]), md.list_channels, peak()
virtual, plain = list_channels(path, timeout=None)
assert (virtual.read() == plain.read()).all()
with OpenFiles() as files:
    assert (GrowingDataset(plain.group).read_new(files).values == plain.read()).all()
    assert (Tree(files, path, False).root.members["y"].read() == plain.read()).all()
print(peak() - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", program, tmp_path / "in.h5"])) < 100


def test_a_huge_chunk_is_sorted_a_little_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("measdenoise.batch.workers.stripes.TILE_SAMPLES", 2000)
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.create_dataset("y", data=noisy(600, 20), chunks=(600, 20), compression="gzip")
    with md.list_channels(tmp_path / "in.h5")[0].group.open() as reader:
        lengths, read = [], reader.samples
        reader.salvage = lambda channels, start, stop, _: lengths.append(stop - start) or read(channels, start, stop)
        stripe = Stripe(tmp_path, reader, range(20))
        assert_array_equal(stripe.salvage(range(3, 5), 0, 600, set()), noisy(600, 20)[:, 3:5].T)
        stripe.close()
    assert max(lengths) == 100
