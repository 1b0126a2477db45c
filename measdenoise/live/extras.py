"""Loading the libraries that only some users need."""

from importlib import import_module
from typing import Any

from measdenoise.errors import MeasdenoiseError


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MeasdenoiseError(f'this needs {error.name}; run: pip install "measdenoise[{extra}]"') from error
