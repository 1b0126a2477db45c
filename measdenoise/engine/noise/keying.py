"""Signals that have the spectrum of noise and not its values: serial data, pseudo-random sequences and fast sweeps.

They keep to a few levels or to one amplitude, so their kurtosis K lies below that of noise: 3 if it is Gaussian,
and 1.8 if uniform. No signal has less than 1, so Gaussian noise is at most 1 − √((3 − K)/2) of the variance.
"""

import math

from measdenoise.arraytypes import Doubles
from measdenoise.engine.compiled import inner
from measdenoise.engine.lanes import LANES, like, load, total
from measdenoise.engine.noise.model import SLOT
from measdenoise.engine.soft import TINY, ramp

GROUP = 256  # samples that share a mean
POOLED = 2  # groups on either side
LIKE_NOISE, KEYED = 1.7, 1.6  # kurtosis; a sinusoid has 1.5, and uniform noise varies by 0.035
CONSISTENT, EXCESSIVE = 1.5, 3.0  # the noise model's variance, over the most that the kurtosis allows


@inner
def measure_groups(y: Doubles, roughness: Doubles, values: Doubles, first: int, moments: Doubles) -> None:
    """The second and fourth central moments of one row's groups from `first` on, in turn; 0 for a broken group."""
    for k in range(len(moments) // 2):
        start = (first + k) * GROUP
        whole, mean = 0 <= start <= len(y) - GROUP, 0.0
        for slot in range(start // SLOT, (start + GROUP) // SLOT if whole else 0):
            whole &= roughness[slot] >= 0
            mean += (values[slot] if roughness[slot] > 0 else y[slot * SLOT]) * (SLOT / GROUP)
        second = fourth = like(y, 0)
        for i in range(start, start + GROUP * whole, LANES):
            squared = (load(y, i) - mean) * (load(y, i) - mean)
            second, fourth = second + squared, fourth + squared * squared
        moments[2 * k], moments[2 * k + 1] = total(second) / GROUP, total(fourth) / GROUP


@inner
def overestimate(moments: Doubles, variance: float) -> tuple[float, float]:
    """From neighbouring groups: the belief that the noise's `variance` holds such a signal, and the most it can be."""
    second = squared = fourth = TINY
    for k in range(2 * POOLED + 1):
        second, squared, fourth = second + moments[2 * k], squared + moments[2 * k] ** 2, fourth + moments[2 * k + 1]
    if not TINY < fourth < LIKE_NOISE * squared:
        return 0.0, variance
    most = squared / second * max(1 - math.sqrt((3 - fourth / squared) / 2), 1e-6)
    return ramp(fourth / squared, LIKE_NOISE, KEYED) * ramp(variance / most, CONSISTENT, EXCESSIVE), most
