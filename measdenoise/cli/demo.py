"""Denoise the bundled sample signals, and show the error before and after."""

from __future__ import annotations

import argparse
import tempfile
from importlib.resources import as_file, files
from pathlib import Path

from measdenoise.cli.terminal import say, say_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="keep the results in this folder")
    parser.add_argument("--overwrite", action="store_true", help="replace existing results")


def execute(options: argparse.Namespace) -> int:
    rows = [("sample", "channel", "error before", "error after", "improvement")]
    with as_file(files("measdenoise_samples") / "truth") as truths, tempfile.TemporaryDirectory() as scratch:
        for truth in sorted(truths.glob("*.h5")):
            rows += _score(truths.parent / truth.name, truth, options.output or Path(scratch), options.overwrite)
    say("Root-mean-square error against the known truth, with default settings:")
    say()
    say_table(rows)
    say()
    say(f"The samples are in {truths.parent}")
    if options.output:
        say(f"The results are in {options.output}")
    say("Next, on a file of your own: measdenoise run FILE")
    return 0


def _score(sample: Path, truth: Path, folder: Path, overwrite: bool) -> list[tuple[str, str, str, str, str]]:
    import numpy as np

    from measdenoise.batch.files import denoise_file
    from measdenoise.batch.publishing import default_output
    from measdenoise.hdf5.discovery import list_channels

    summary = denoise_file(sample, folder / default_output(sample).name, overwrite=overwrite)
    rows = []
    for raw, denoised, true in zip(*map(list_channels, (sample, summary.output, truth)), strict=True):
        before, after = (np.sqrt(np.nanmean((channel.read() - true.read()) ** 2)) for channel in (raw, denoised))
        rows.append(
            (sample.name, raw.name, f"{before:.3g} {raw.units}", f"{after:.3g} {raw.units}", f"{before / after:.1f}x")
        )
    return rows
