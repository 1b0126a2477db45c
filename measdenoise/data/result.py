"""What denoising returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntFlag
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from measdenoise.data.verdict import TALLY, Verdict, combined

DIAGNOSTIC_STEP = 128


class Flag(IntFlag):
    """The bits of `Result.flags`."""

    MISSING = 1  # NaN, infinite or masked in the input
    FILLED = 2  # missing, and replaced by the fit
    SPIKE = 4
    CLIPPED = 8
    INVALID = 16  # a code for a failed reading, padding or a stuck reading


@dataclass(frozen=True)
class Diagnostics:
    """What was chosen along the signal, at every sample number that is a multiple of `DIAGNOSTIC_STEP`.

    Each array but `sample` is shaped like the values, with the time axis shortened, and is NaN inside long holes.

    Attributes:
        sample: The sample numbers described.
        noise: The noise's standard deviation, in the data's unit.
        dof: Degrees of freedom spent per sample: 0 is a flat line, 1 the raw signal.
        bandwidth: The width of the ideal filter that has as many degrees of freedom, in `bandwidth_unit`.
        lam: The regularisation λ.
        width: The basis width, in samples.
        bandwidth_unit: "Hz"; "1/sample" with no time base; "1/t" for timestamps of unknown unit.
    """

    sample: NDArray[np.int64]
    noise: NDArray[np.float64]
    dof: NDArray[np.float64]
    bandwidth: NDArray[np.float64]
    lam: NDArray[np.float64]
    width: NDArray[np.float64]
    bandwidth_unit: str


@dataclass(frozen=True)
class Result:
    """Denoised samples. Every array is shaped like the input.

    Attributes:
        values: The denoised signal. A masked input gives a masked array.
        std: The standard error of each value, if asked for.
        derivative: The derivative, if asked for: per second where the time base is known in seconds, else per unit
            of `t`, else per sample.
        flags: `Flag` bits for each sample.
        diagnostics: What was chosen along the signal.
        start: The sample number of the first value.
        axis: The time axis.
        tally: The totals from which the `verdicts` follow.
    """

    values: NDArray[np.float64]
    std: NDArray[np.float64] | None
    derivative: NDArray[np.float64] | None
    flags: NDArray[np.uint8]
    diagnostics: Diagnostics
    start: int
    axis: int = -1
    tally: NDArray[Any] = field(default_factory=lambda: np.zeros(0, TALLY), repr=False)

    @cached_property
    def verdicts(self) -> tuple[Verdict, ...]:
        """One for each channel, in the order of the input's flattened channels."""
        return tuple(map(Verdict.of, self.tally))


_Arrays = TypeVar("_Arrays", Result, Diagnostics)


def concatenate(parts: Sequence[Result]) -> Result:
    """Join the consecutive results of a `Stream`."""
    parts = [part for part in parts if part.flags.size] or parts[:1]

    def joined(records: Sequence[Any], name: str) -> Any:
        arrays = [getattr(record, name) for record in records]
        if not isinstance(arrays[0], np.ndarray):
            return arrays[0]
        join = np.ma.concatenate if any(np.ma.isMaskedArray(array) for array in arrays) else np.concatenate
        return join(arrays, axis=-1 if name == "sample" else parts[0].axis)

    diagnostics = Diagnostics(*(joined([p.diagnostics for p in parts], each.name) for each in fields(Diagnostics)))
    values, std, derivative, flags = (joined(parts, name) for name in ("values", "std", "derivative", "flags"))
    tally = combined([part.tally for part in parts])
    return Result(values, std, derivative, flags, diagnostics, parts[0].start, parts[0].axis, tally)


def cut(result: Result, start: int, stop: int) -> Result:
    """The part between two sample numbers. The tally has no time axis, so it stays that of the whole `result`."""
    earlier_axes = (slice(None),) * (result.axis % result.flags.ndim)
    own = slice(start - result.start, stop - result.start)
    described = slice(*np.searchsorted(result.diagnostics.sample, (start, stop)))

    def parts(record: object, span: slice) -> dict[str, Any]:
        timed = {name: array for name, array in vars(record).items() if name not in ("tally", "sample")}
        return {name: array[*earlier_axes, span] for name, array in timed.items() if isinstance(array, np.ndarray)}

    samples = result.diagnostics.sample[described]
    diagnostics = replace(result.diagnostics, sample=samples, **parts(result.diagnostics, described))
    return replace(result, **parts(result, own), diagnostics=diagnostics, start=start)


def rows_of(result: Result, rows: slice | int) -> Result:
    """Some channels of a channels-by-samples result, or one of them as 1-D arrays. The tally is left as it is."""
    return replace(_with_rows(result, rows), diagnostics=_with_rows(result.diagnostics, rows), axis=-1)


def _with_rows(record: _Arrays, rows: slice | int) -> _Arrays:
    arrays = {entry.name: getattr(record, entry.name) for entry in fields(record)}
    return replace(record, **{name: array[rows] for name, array in arrays.items() if getattr(array, "ndim", 0) == 2})
