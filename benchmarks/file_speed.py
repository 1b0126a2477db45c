"""How file to file compares with memory to memory, and how time grows with the number of files and channels.

    python benchmarks/file_speed.py rate [--method gcv] [--samples 32e6]
    python benchmarks/file_speed.py scaling [--method gcv]      # needs Linux or macOS

Inputs are float32, uncompressed and in the page cache. A result's time includes flushing it to the disk.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

RATE = 1e4
SHORT = 10_000  # samples in a small file, and in one of many channels


def signal(channels: int, samples: int):
    import numpy as np

    noise = np.random.default_rng(0).standard_normal((channels, samples), np.float32)
    return np.sin(np.arange(samples) / 60).astype(np.float32) + noise / 5


def write(path: Path, arrays: dict, axis: int) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs["sampling_rate"] = RATE
        for name, array in arrays.items():
            file[name] = array
            if array.ndim == 2:
                file[name].attrs["dimensions"] = ["time", "channel"][:: 1 if axis == 0 else -1]


def seconds(work, *arguments, **keywords) -> float:
    began = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - began


def compare_rates(folder: Path, method: str, total: int, repeats: int) -> None:
    import measdenoise as md

    source, result = folder / "in.h5", folder / "out.h5"
    for channels, axis in ((1, 1), (8, 1), (8, 0), (256, 1), (256, 0)):
        samples = signal(channels, total // channels)
        samples = samples.T.copy() if axis == 0 else samples
        write(source, {"signal": samples}, axis)
        with source.open("r+b") as written:  # else the result would wait for the input to reach the disk
            os.fsync(written.fileno())
        in_memory, in_files = [], []
        for _ in range(repeats):  # in turn, so that a change of load falls on both
            in_memory.append(seconds(md.denoise, samples, rate=RATE, axis=axis, method=method))
            in_files.append(seconds(md.denoise_file, source, result, method=method))
            result.unlink()
        memory, files = (samples.size / min(times) / 1e6 for times in (in_memory, in_files))
        print(f"{samples.shape!s:>16}: memory {memory:5.1f} MS/s, files {files:5.1f} MS/s, {files / memory:.0%}")


def make_case(folder: Path, kind: str, count: int) -> None:
    rows = signal(count, SHORT)
    if kind == "files":
        for number, row in enumerate(rows):
            write(folder / f"{number}.h5", {"signal": row}, 0)
    elif kind == "datasets":
        write(folder / "in.h5", {f"channel_{number}": row for number, row in enumerate(rows)}, 0)
    else:
        write(folder / "in.h5", {"signal": rows.T if kind == "columns" else rows}, 0 if kind == "columns" else 1)


def scaling(scratch: Path, method: str) -> None:
    for kind, most in (("files", 1000), ("datasets", 5000), ("rows", 5000), ("columns", 5000)):
        for count in (most // 5, most):
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                with ProcessPoolExecutor(1) as maker:  # a child's peak counts from its parent's size
                    maker.submit(make_case, Path(folder), kind, count).result()
                took, peak = run_command([folder, "--method", method])
            each = took / count / SHORT * 1e9
            print(f"{count:5,} {kind:8}: {took:5.1f} s, {each:5.0f} ns a sample, largest process {peak:.0f} MB")


def run_command(arguments: list[str]) -> tuple[float, float]:
    """The seconds that `measdenoise run` takes, and the peak memory in MB of the largest of its processes."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "measdenoise", "run", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the run failed")
    return time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("rate", "scaling"))
    parser.add_argument("--method", default="adaptive")
    parser.add_argument("--samples", type=float, default=32e6)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "rate":
            compare_rates(Path(folder), options.method, int(options.samples), options.repeats)
        else:
            scaling(Path(folder), options.method)


if __name__ == "__main__":
    main()
