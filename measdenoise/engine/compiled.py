"""Hot loops that numpy would need many passes for are compiled on first use, and cached on disk."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Loop = TypeVar("Loop", bound=Callable[..., Any])

# Sums may be reordered, so that they run in vector registers. NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_UNCOUNTED = {"_nrt": False}  # reference counts would cost more than a short loop


def compiled(loop: Loop) -> Loop:
    return _compile(loop, _OPTIONS)


def compiled_in_place(loop: Loop) -> Loop:
    """For a loop that makes no arrays."""
    return _compile(loop, _OPTIONS | _UNCOUNTED)


def inner(loop: Loop) -> Loop:
    """For a part of other compiled loops. It can neither make nor return an array."""
    return register_jitable(**_OPTIONS, **_UNCOUNTED)(loop)


def inlined(loop: Loop) -> Loop:
    """As `inner`, for a part so short that calling it would cost more than running it."""
    return register_jitable(forceinline=True, **_OPTIONS, **_UNCOUNTED)(loop)


def _compile(loop: Loop, options: dict[str, Any]) -> Loop:
    options = options | {"nogil": True, "no_cfunc_wrapper": True}
    try:
        dispatcher = numba.njit(cache=True, **options)(loop)
    except RuntimeError:  # nowhere to write the cache, as in a read-only container
        return cast(Loop, numba.njit(**options)(loop))
    # numba checks only the loop's own file, so after an update it would run old parts and constants from other files.
    index = cast(Any, dispatcher)._cache._cache_file
    index._source_stamp = (index._source_stamp, _sources())
    return cast(Loop, dispatcher)


@cache
def _sources() -> int:
    """A checksum of the files whose code or constants compiled loops may hold."""
    package = Path(__file__).parents[1]
    files = sorted([*package.glob("engine/**/*.py"), package / "rbf/criteria.py", package / "result.py"])
    return zlib.crc32(b"".join(file.read_bytes() for file in files))
