"""Denoise an array that is all in memory."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from measdenoise.engine.inputs import as_rows, as_times, check_last_axis, index_times, time_axis
from measdenoise.engine.job import Job, check_options, seconds_per_step
from measdenoise.errors import DataError
from measdenoise.result import Result
from measdenoise.settings import Method, Settings


def denoise(
    y: ArrayLike,
    t: ArrayLike | None = None,
    rate: float | None = None,
    axis: int | None = None,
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
        t: One timestamp for each sample: numbers in any unit, datetimes, datetime64 or timedelta64.
        rate: The sample rate in Hz, instead of `t`. With neither, the index of a Series or DataFrame is the time
            base, and otherwise time is counted in samples.
        axis: The time axis of `y`. By default that is the rows of a DataFrame, and the last axis of an array; an array
            that looks like signals along another axis is refused.
        method, std, derivative, settings: See `Settings`.
        time_unit: Seconds per unit of a numeric `t`, such as 1e-9 for nanoseconds.
        threads: How many threads to use; by default one for each core, up to 8.
    """
    chosen = Settings(method=method, std=std, derivative=derivative, **settings)
    threads = check_options(rate, time_unit, threads)
    if np.isscalar(y) and not isinstance(y, str | bytes):
        raise DataError(f"y={y!r} is a single number; give an array, or feed samples one by one to a Stream")
    along = time_axis(y, axis)
    rows, channels = as_rows(y, along)
    if axis is None and along == -1:
        check_last_axis(rows, channels)
    if t is None and rate is None:
        t = index_times(y, along)
    count = rows.shape[1]
    times, own_unit = (None, None) if t is None else as_times(t, count)
    seconds = seconds_per_step(chosen, rate, t is not None, own_unit or time_unit)
    job = Job(chosen, seconds, t is not None, channels, along, threads)
    return job.run(rows, times, 0, 0, count, np.ma.isMaskedArray(y))
