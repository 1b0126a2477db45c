"""Loading the libraries that only some users need, and saying how to get them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import PathFinder
from typing import Any

from measdenoise.errors import MissingExtraError


def require(module: str, extra: str) -> Any:
    with importing(extra):
        return import_module(module)


@contextmanager
def importing(extra: str) -> Iterator[None]:
    """Goes around the import statements that need `extra`."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(f"this needs the {extra} extra ({error}); run: {install_command(extra)}") from error


def install_command(extra: str) -> str:
    """Names the libraries, as no index holds measdenoise, and this Python, as the `pip` on PATH may be another's."""
    from importlib.metadata import distributions  # too slow an import for `--help`

    marker = f'; extra == "{extra}"'
    declared = next((installed.requires for installed in distributions(name="measdenoise")), None) or []
    libraries = [line.removesuffix(marker) for line in declared if line.endswith(marker)]
    wanted = " ".join(f'"{name}"' for name in libraries or [f".[{extra}]"])  # a clone that was never installed
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    has_pip = PathFinder.find_spec("pip")  # the usual search would wake a hook of setuptools, which warns
    return f"{python} -m pip install {wanted}" if has_pip else f"uv pip install --python {python} {wanted}"
