"""Going from samples to neighbourhoods and back. Sizes are powers of two.

A series starts `PAD` numbers into its array, and has as much room after it, since whole lanes are read and written.
"""

from measdenoise.data.arraytypes import Floats
from measdenoise.engine.simd.compiled import inner
from measdenoise.engine.simd.lanes import LANES, evens, load, odds, store, zip_high, zip_low

PAD = 2 * LANES


@inner
def pool(series: Floats, count: int, size: int) -> None:
    """Replace `count` values by the sum of each `size`."""
    while size > 1:
        count, size = count // 2, size // 2
        for i in range(0, count, LANES):
            a, b = load(series, PAD + 2 * i), load(series, PAD + 2 * i + LANES)
            store(series, PAD + i, evens(a, b) + odds(a, b))


@inner
def around(sums: Floats, count: int, totals: Floats) -> None:
    """Each sum plus the two on either side, with weights 3/4 and 1/4. The two at each end mean nothing."""
    for i in range(PAD, PAD + count, LANES):
        near, far = load(sums, i - 1) + load(sums, i + 1), load(sums, i - 2) + load(sums, i + 2)
        store(totals, i, load(sums, i) + 0.75 * near + 0.25 * far)


@inner
def interpolate(values: Floats, count: int, size: int, spare: Floats) -> bool:
    """A smooth curve through the middles of neighbourhoods, by doubling until each has `size` values.

    Those at the ends mean nothing. Returns whether the curve has ended up in `spare`.
    """
    swapped = False
    while size > 1:
        for i in range(0, count, LANES):
            own = 0.75 * load(values, PAD + i)
            early, late = own + 0.25 * load(values, PAD + i - 1), own + 0.25 * load(values, PAD + i + 1)
            store(spare, PAD + 2 * i, zip_low(early, late))
            store(spare, PAD + 2 * i + LANES, zip_high(early, late))
        values, spare, swapped, count, size = spare, values, not swapped, 2 * count, size // 2
    return swapped
