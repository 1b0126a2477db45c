"""Whatever the record, the engine stays inside its arrays, and gives finite values near the samples."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from engine.sweep import awkward_job

import measdenoise as md


@pytest.mark.skipif(os.name == "nt", reason="guard pages need mprotect")
def test_no_loop_reads_beyond_its_working_arrays():
    done = subprocess.run([sys.executable, Path(__file__).with_name("sweep.py"), "600"], capture_output=True, text=True)
    assert done.returncode == 0, f"seed {done.stdout.split()[-1:]}: {done.stderr}"


@pytest.mark.parametrize("first", range(0, 400, 50))
def test_awkward_records_come_back_whole(first):
    for seed in range(first, first + 50):
        y, t, settings = awkward_job(seed)
        result, present = md.denoise(y, t, axis=1, **settings), np.isfinite(y)
        assert np.isfinite(result.values[present]).all(), seed
        assert result.std is None or np.isfinite(result.std[present]).all(), seed
        assert ((result.flags & md.Flag.MISSING > 0) == ~present).all(), seed
        assert all(map(str, result.verdicts)), seed
        held = (result.flags & (md.Flag.CLIPPED | md.Flag.INVALID) > 0) & (result.flags & md.Flag.SPIKE == 0)
        assert (result.values[held] == y[held]).all(), seed
        for row, values in zip(np.where(present, y, np.nan), result.values, strict=True):
            low, high = np.fmin.reduce(row), np.fmax.reduce(row)
            assert not (np.abs(values - (low / 2 + high / 2)) > high - low + 1e-12 * abs(high)).any(), seed
        again = md.denoise(y, t, axis=1, noise=md.survey(y, t, axis=1), **settings)
        np.testing.assert_allclose(again.values, result.values, rtol=1e-5, atol=1e-4 * np.nanmax(np.abs(y), initial=0))
