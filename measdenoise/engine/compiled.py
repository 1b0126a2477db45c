"""Hot loops that numpy would need many passes for are compiled on first use, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., Any])

# Sums may be reordered, so that they run in vector registers. NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}


def compiled(loop: Loop) -> Loop:
    return _compile(loop, _OPTIONS)


def compiled_in_place(loop: Loop) -> Loop:
    """For a loop that makes no arrays. It runs without reference counts, which would cost more than a short loop."""
    return _compile(loop, _OPTIONS | {"_nrt": False})


def _compile(loop: Loop, options: dict[str, Any]) -> Loop:
    try:
        return cast(Loop, numba.njit(cache=True, **options)(loop))
    except RuntimeError:  # nowhere to write the cache, as in a read-only container
        return cast(Loop, numba.njit(**options)(loop))
