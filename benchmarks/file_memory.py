"""Peak memory and speed of `measdenoise run` on a large file. Needs Linux or macOS.

    python benchmarks/file_memory.py [--gigabytes 4] [--channels 1] [--time-first] [-- options for run]

The input is float64. With the result it takes up to three times its size in the temporary folder.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from file_speed import run_command

BLOCK = 2**21


def make_input(path: Path, samples: int, channels: int, time_first: bool) -> None:
    import h5py
    import numpy as np

    random = np.random.default_rng(0)
    rows = max(1, BLOCK // channels)
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("signal", (samples, channels) if time_first else (channels, samples), np.float64)
        dataset.attrs.update(sampling_rate=1e5, dimensions=["time", "channel"][:: 1 if time_first else -1])
        for start in range(0, samples, rows):
            span = slice(start, min(start + rows, samples))
            block = np.sin(np.arange(span.start, span.stop) / 60) + random.normal(0, 0.2, (channels, span.stop - start))
            if time_first:
                dataset[span] = block.T
            else:
                dataset[:, span] = block


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--channels", type=int, default=1)
    parser.add_argument("--time-first", action="store_true")
    parser.add_argument("run_options", nargs="*")
    options = parser.parse_args()
    samples = int(options.gigabytes * 1e9 / 8 / options.channels)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.h5")
        with ProcessPoolExecutor(1) as maker:  # a child's peak counts from its parent's size
            maker.submit(make_input, path, samples, options.channels, options.time_first).result()
        seconds, megabytes = run_command([str(path), *options.run_options])
    print(
        f"{options.gigabytes:g} GB, {options.channels} x {samples:,} samples: largest process {megabytes:.0f} MB, "
        f"{seconds:.1f} s, {samples * options.channels / seconds / 1e6:.1f} MS/s"
    )


if __name__ == "__main__":
    main()
