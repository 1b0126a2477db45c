"""Giving a result its name only once it is complete, and never at an input's cost."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from measdenoise.errors import OutputError


def default_output(source: Path) -> Path:
    return source.parent / f"{source.stem}_denoised.h5"


def protect_inputs(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the inputs under any name."""
    if os.path.exists(output):
        for source in inputs:
            if os.path.exists(source) and os.path.samefile(source, output):
                raise OutputError(f"{output}: this is the input {source}, which is never replaced; choose another name")


def check_output(output: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse an output that cannot or must not be written."""
    protect_inputs(output, inputs)
    if os.path.exists(output) and not os.path.isfile(output):
        raise OutputError(f"{output}: not a regular file; choose another output")
    if os.path.lexists(output) and not overwrite:
        raise _exists(output)
    if not os.path.isdir(output.parent):
        raise OutputError(f"{output}: there is no folder {output.parent}")


@contextmanager
def publishing(output: Path, size: int, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path for about `size` bytes, which becomes `output` on success and vanishes on failure."""
    scratch = output.with_name(f".{output.name[:40]}.{secrets.token_hex(4)}.partial")
    try:
        free = shutil.disk_usage(output.parent).free
        if size > free:
            raise OutputError(f"{output}: needs {size / 1e6:,.1f} MB, but the disk has {free / 1e6:,.1f} MB free")
        scratch.touch(exist_ok=False)
        try:
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())  # else a power cut could leave the name without the contents
            _name(scratch, output, overwrite)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{output}: cannot write it: {os.strerror(error.errno) if error.errno else error}") from error


def _name(scratch: Path, output: Path, overwrite: bool) -> None:
    if not overwrite:
        try:
            os.link(scratch, output)  # unlike a rename, this fails if another run has taken the name meanwhile
            return
        except OSError as error:  # FAT and some network drives have no hard links
            if os.path.lexists(output):
                raise _exists(output) from error
    os.replace(scratch, output)


def _exists(output: Path) -> OutputError:
    return OutputError(f"{output}: exists already; choose another output, or replace it with --overwrite")
