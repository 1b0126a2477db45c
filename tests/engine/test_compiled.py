import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import measdenoise

# The loop that is called lies in one file, and its constant in another.
SCRIPT = """
import numpy as np
from measdenoise.engine.clean import holes
print(len(holes.segments(np.array([[0, 0, 0, 0, 64, 0, 0, 0]], np.uint8), 0)[0].begin))
"""


def test_an_update_to_one_file_reaches_the_cached_loops_of_another(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    package = tmp_path / "measdenoise"
    shutil.copytree(Path(measdenoise.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))

    def segments():
        return int(subprocess.check_output([sys.executable, "-B", "-c", SCRIPT], cwd=tmp_path))

    assert segments() == 2
    assert list(package.rglob("holes._segments*.nbi"))
    marks = package / "engine" / "blocks" / "marks.py"
    marks.write_text(marks.read_text("utf-8").replace("CUT = 64", "CUT = 32"), "utf-8")
    assert segments() == 1


@pytest.mark.parametrize("damage", ["index", "cut", "flipped", "unwritable"])
def test_a_damaged_cache_only_means_compiling_again(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    def segments():
        return int(subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=Path(measdenoise.__file__).parents[1]))

    assert segments() == 2
    (file,) = tmp_path.rglob("holes._segments*.nbi" if damage == "index" else "holes._segments*.nbc")
    stored = file.read_bytes()
    if damage == "unwritable":
        file.unlink()
        file.mkdir()
    else:
        file.write_bytes(stored[:300] + bytes(3000) + stored[3300:] if damage == "flipped" else stored[:40])
    damaged = damage == "unwritable" or file.read_bytes()
    assert segments() == 2
    assert damage == "unwritable" or file.read_bytes() != damaged
