"""Denoise an array that is all in memory."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from measdenoise.engine.inputs import as_rows, as_times
from measdenoise.engine.job import Job, check_options, seconds_per_step
from measdenoise.engine.noise.frames import SHORTEST_FRAME
from measdenoise.errors import DataError
from measdenoise.result import Result
from measdenoise.settings import Method, Settings

TALL_TABLE = 50  # rows for each column


def denoise(
    y: ArrayLike,
    t: ArrayLike | None = None,
    rate: float | None = None,
    axis: int = -1,
    method: Method = "adaptive",
    std: bool = False,
    derivative: int = 0,
    *,
    time_unit: float | None = None,
    threads: int | None = None,
    **settings: Any,
) -> Result:
    """Denoise one or many channels. The input is never changed.

    Args:
        y: Samples of any real type. NaN, infinite and masked samples are holes.
        t: One timestamp for each sample: numbers in any unit, datetime64 or timedelta64.
        rate: The sample rate in Hz, instead of `t`. With neither, time is counted in samples.
        axis: The time axis of `y`.
        method, std, derivative, settings: See `Settings`.
        time_unit: Seconds per unit of a numeric `t`, such as 1e-9 for nanoseconds.
        threads: How many threads to use; by default one for each core, up to 8.
    """
    chosen = Settings(method=method, std=std, derivative=derivative, **settings)
    threads = check_options(rate, time_unit, threads)
    if np.isscalar(y) and not isinstance(y, str | bytes):
        raise DataError(f"y={y!r} is a single number; give an array, or feed samples one by one to a Stream")
    rows, channels = as_rows(y, axis)
    count = rows.shape[1]
    if axis == -1 and 0 < count < SHORTEST_FRAME and len(rows) >= TALL_TABLE * count:
        raise DataError(
            f"samples of shape {np.shape(y)} would be {len(rows)} channels of {count}, too short to denoise; "
            f"pass axis=0 if time runs down the columns, or axis={len(channels)} if they really are so short"
        )
    times, own_unit = (None, None) if t is None else as_times(t, count)
    seconds = seconds_per_step(chosen, rate, t is not None, own_unit or time_unit)
    job = Job(chosen, seconds, t is not None, channels, axis, threads)
    return job.run(rows, times, 0, 0, count, np.ma.isMaskedArray(y))
