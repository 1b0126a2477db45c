"""Denoise the bundled sample signals, print the error before and after, and open them in the viewer."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from measdenoise.cli import monitor, view
from measdenoise.cli.terminal import say, say_table

FIRST_SAMPLE = "ring_down.h5"
FIRST_CHANNELS = 2
PICTURE = "demo.png"
RECORDING = "live.h5"
LIVE_ARGUMENTS = ("sim://", "--limit", "temperature=:25")
LIVE_SECONDS = 10.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="keep the results in this folder")
    parser.add_argument("--overwrite", action="store_true", help="replace existing results")
    parser.add_argument("--no-window", action="store_true", help="save a picture of the viewer, as with no display")
    parser.add_argument("--live", action="store_true", help="monitor a simulated instrument instead")
    parser.add_argument("--duration", type=float, metavar="SECONDS", help="of --live (default: 10 without a window)")


def execute(options: argparse.Namespace) -> int:
    if options.live:
        return _live(options)
    from importlib.resources import files

    truths = Path(str(files("measdenoise_samples") / "truth"))
    rows = [("sample", "channel", "error before", "error after", "improvement")]
    with tempfile.TemporaryDirectory() as scratch:
        for truth in sorted(truths.glob("*.h5")):
            rows += _score(truths.parent / truth.name, truth, options.output or Path(scratch), options.overwrite)
    say("Root-mean-square error against the known truth, with default settings:")
    say()
    say_table(rows)
    say()
    say(f"The samples are in {truths.parent}")
    if options.output:
        say(f"The results are in {options.output}")
    say("Next, on a file of your own: measdenoise view FILE, or measdenoise run FILE")
    try:
        return _show(truths.parent, options)
    except view.ViewerUnavailableError as error:
        say(f"To see them, {error}")
        return 0


def _live(options: argparse.Namespace) -> int:
    """In a window if there can be one. Else in the terminal, for a short while."""
    try:
        windowed = view.has_display() and not options.no_window and bool(view.load_viewer())
    except view.ViewerUnavailableError:
        windowed = False
    duration = options.duration if windowed or options.duration is not None else LIVE_SECONDS
    arguments = [*LIVE_ARGUMENTS, *["--headless"] * (not windowed), *["--overwrite"] * options.overwrite]
    arguments += [] if duration is None else [f"--duration={duration}"]
    arguments += [f"--record={options.output / RECORDING}"] if options.output else []
    parser = argparse.ArgumentParser()
    monitor.add_arguments(parser)
    return monitor.execute(parser.parse_args(arguments))


def _show(samples: Path, options: argparse.Namespace) -> int:
    viewer = view.load_viewer()
    if view.has_display() and not options.no_window:
        say("The viewer has the other samples under File > Open recent")
        sys.stdout.flush()
        view.explain_qt_failure()
        return int(viewer.view(samples / FIRST_SAMPLE, FIRST_CHANNELS, sorted(samples.glob("*.h5"))))
    picture = (options.output or Path(tempfile.mkdtemp(prefix="measdenoise-"))) / PICTURE
    viewer.screenshot(samples / FIRST_SAMPLE, picture, FIRST_CHANNELS, overwrite=options.overwrite)
    say(f"A picture of the viewer is in {picture}")
    return 0


def _score(sample: Path, truth: Path, folder: Path, overwrite: bool) -> list[tuple[str, str, str, str, str]]:
    import numpy as np

    from measdenoise.batch.files import denoise_file
    from measdenoise.io.opening import open_file
    from measdenoise.io.publishing import default_output

    summary = denoise_file(sample, folder / default_output(sample).name, overwrite=overwrite, timeout=None)
    rows = []
    listings = (open_file(file, timeout=None).channels for file in (sample, summary.output, truth))
    for raw, denoised, true in zip(*listings, strict=True):
        before, after = (np.sqrt(np.nanmean((channel.read() - true.read()) ** 2)) for channel in (raw, denoised))
        rows.append(
            (sample.name, raw.name, f"{before:.3g} {raw.units}", f"{after:.3g} {raw.units}", f"{before / after:.1f}x")
        )
    return rows
