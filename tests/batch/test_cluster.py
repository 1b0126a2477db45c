import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from hdf5.layouts import build, noisy
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md

# Dask may look for a route to the outside, so it runs where there is only loopback.
LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def run_on_loopback(*arguments):
    pytest.importorskip("distributed")
    if not shutil.which("unshare") or subprocess.run([*LOOPBACK_ONLY, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace, and `ip`")
    command = [*LOOPBACK_ONLY, sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_a_cluster_that_loses_a_worker_gives_the_results_of_a_local_run(tmp_path):
    long = noisy(350_000)  # surveyed from stretches, and cut into pieces
    long[32_700:32_800] = np.nan
    stamps = np.cumsum(np.random.default_rng(0).uniform(0.9, 1.1, 40_000))
    contents = {"long": long, "long@fs": 1e3, "log/y": noisy(40_000, 2), "log/time": stamps, "short": noisy()}
    source = build(tmp_path / "in.h5", contents)
    (tmp_path / "folder").mkdir()
    build(tmp_path / "folder" / "a.h5", {"y": noisy()})
    with h5py.File(tmp_path / "folder" / "b.h5", "w") as file:
        dataset = file.create_dataset("y", data=noisy(), chunks=(100,), compression="gzip")
        dataset.id.write_direct_chunk((100,), b"not gzip")

    trial = Path(__file__).with_name("cluster_trial.py")
    run = run_on_loopback(trial, source, tmp_path / "remote.h5", tmp_path / "folder")
    assert run.returncode == 0, run.stderr
    story = json.loads(run.stdout)
    assert (len(story["killed_at"]), story["batch"]) == (1, ["done", "incomplete"])
    assert story["pieces"] > 10

    md.denoise_file(source, tmp_path / "local.h5", method="gcv", std=True)
    results = [md.read_result(tmp_path / name).channels for name in ("local.h5", "remote.h5")]
    for local, remote in zip(*results, strict=True):
        assert_allclose(remote.denoised.read(), local.denoised.read(), atol=1e-4)  # a thousandth of the noise
        assert_allclose(remote.std.read(), local.std.read(), atol=1e-4)
        assert_array_equal(remote.read_flags(), local.read_flags())
        assert_array_equal(remote.denoised.read_time(), local.denoised.read_time())


def test_a_scheduler_that_is_not_there_is_named(tmp_path):
    impatient = "import measdenoise.batch.workers.cluster as c; c.CONNECT_SECONDS = 0.2; import measdenoise.__main__"
    source = build(tmp_path / "in.h5", {"y": noisy()})
    run = run_on_loopback("-c", impatient, "run", source, "--scheduler", "tcp://127.0.0.1:8786")
    assert run.returncode == 1
    assert run.stderr.startswith("measdenoise: tcp://127.0.0.1:8786: no Dask scheduler answers there")
