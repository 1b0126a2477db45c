"""An acquisition program that runs each line of its input on the file that it writes."""

import sys

import h5py  # noqa: F401
import numpy as np

y = 5 + 3 * np.sin(np.arange(40_000) / 60)[:, None] + np.random.default_rng(0).normal(0, 0.3, (40_000, 3))


def append(dataset, rows):
    dataset.resize(len(dataset) + len(rows), axis=0)
    dataset[len(dataset) - len(rows) :] = rows
    dataset.file.flush()


if __name__ == "__main__":
    for line in sys.stdin:
        exec(line)
        print("done", flush=True)
