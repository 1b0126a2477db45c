"""Denoise the channels of HDF5 files into new files."""

from __future__ import annotations

import argparse
import os
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from measdenoise.cli.run_report import print_summary
from measdenoise.cli.terminal import complain, printable
from measdenoise.cli.time_options import add_time_options
from measdenoise.errors import MeasdenoiseError, OutputError
from measdenoise.settings import Criterion, Kernel, Method, Settings

_FILE_OPTIONS = (
    "overwrite",
    "rate",
    "axis",
    "time",
    "time_units",
    "time_range",
    "quiet_samples",
    "quiet_file",
    "threads",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE... [-c NAME]... [-o OUT] [options]"
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="HDF5 files; they are never changed")
    add("-c", "--channel", action="append", metavar="NAME", help="a dataset or channel from `info` (default: all)")
    add("-o", "--output", metavar="OUT", help="the result, or a folder for results (default: NAME_denoised.h5)")
    add("--overwrite", action="store_true", help="replace existing results")
    add("--threads", type=int, metavar="N", help="threads to use (default: one for each core)")

    add = parser.add_argument_group("denoising").add_argument
    add("--method", choices=get_args(Method), help="adaptive (the default) is more accurate, gcv faster")
    add("--smoothing", type=float, metavar="FACTOR", help="above 1 is smoother than automatic, below 1 sharper")
    add("--max-bandwidth", type=float, metavar="HZ", help="keep nothing above this frequency")
    add("--remove-spikes", action="store_true", help="replace isolated spikes by the fit; they are flagged either way")
    add("--hum", type=int, choices=(50, 60), help="remove mains hum near this frequency, with its harmonics")
    add("--fill", type=int, metavar="SAMPLES", help="fill holes of at most this length")
    add("--std", action="store_true", help="also store a standard error for each sample")
    add("--derivative", type=int, choices=(0, 1, 2), help="also store the first or second derivative")

    add = parser.add_argument_group("known noise (default: estimated from each channel)").add_argument
    add("--noise", type=float, metavar="LEVEL", help="the standard deviation of white noise, in the data's unit")
    add("--quiet-samples", type=sample_range, metavar="START:STOP", help="learn the noise from these samples")
    add("--quiet-file", type=Path, metavar="FILE", help="learn the noise from the same datasets in this file")

    add = parser.add_argument_group("with --method gcv").add_argument
    add("--window", type=int, metavar="SAMPLES", help="the length of a window")
    add("--width", type=float, metavar="SAMPLES", help="the basis width (default: chosen in each window)")
    add("--lam", type=float, metavar="LAMBDA", help="the regularisation (default: chosen in each window)")
    add("--kernel", choices=get_args(Kernel), help="the radial basis function (default: gaussian)")
    add("--criterion", choices=get_args(Criterion), help="how width and regularisation are chosen (default: gcv)")
    add_time_options(parser)
    parser.add_argument("--time-range", type=time_range, metavar="START:STOP", help="keep only these seconds")


def time_range(text: str) -> tuple[float | str | None, ...]:
    """Numbers are parted by a colon and dates by a slash, as in ISO 8601."""
    try:
        if "/" in text:
            start, stop = text.split("/")
            return start or None, stop or None
        start, stop = text.split(":")
        return tuple(float(end) if end else None for end in (start, stop))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} must be like 2.5:10, 60: or 2024-03-05T08:00/2024-03-06") from None


def sample_range(text: str) -> tuple[int, int]:
    try:
        start, stop = map(int, text.split(":"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} must be two sample numbers, such as 0:5000") from None
    return start, stop


def execute(options: argparse.Namespace) -> int:
    given = {name: value for name, value in vars(options).items() if value is not None}
    settings = {field.name: given[field.name] for field in fields(Settings) if field.name in given}
    Settings(**settings)  # a bad setting is reported once, not for every file
    keywords = settings | {name: given[name] for name in _FILE_OPTIONS if name in given}
    status = 0
    for path, output in _plan_outputs(options.files, options.output).items():
        try:
            _run_one(path, output, options.files, options.channel, keywords)
        except MeasdenoiseError as error:
            complain(error)
            status = 1
    return status


def _plan_outputs(files: list[Path], wanted: str | None) -> dict[Path, Path]:
    from measdenoise.batch.publishing import default_output

    outputs = {path: default_output(path) for path in files}
    if wanted is not None and os.path.isdir(wanted):
        outputs = {path: Path(wanted, output.name) for path, output in outputs.items()}
    elif wanted is not None:
        if len(outputs) > 1 or wanted.endswith(("/", os.sep)):
            raise OutputError(f"{wanted}: no such folder; for several files, -o names a folder that exists")
        outputs = {files[0]: Path(wanted)}
    claimed: dict[str, Path] = {}
    for path, output in outputs.items():
        rival = claimed.setdefault(os.path.normcase(os.path.realpath(output)), path)
        if rival != path:
            raise OutputError(f"{rival} and {path} would both be written to {output}; run them separately, with -o")
    return outputs


def _run_one(
    path: Path, output: Path, inputs: list[Path], channels: list[str] | None, keywords: dict[str, Any]
) -> None:
    from tqdm import tqdm

    from measdenoise.batch.files import denoise_file
    from measdenoise.batch.publishing import protect_inputs

    protect_inputs(output, inputs)
    with tqdm(desc=printable(path.name), unit="S", unit_scale=True, leave=False, disable=None) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        summary = denoise_file(path, output, channels, progress=show, **keywords)
    print_summary(path, summary)
