"""Values that wrap around, such as headings and phases."""

import numpy as np

from measdenoise.data.arraytypes import Doubles


def within_half_a_turn(values: Doubles, period: float, of: float = 0.0) -> Doubles:
    """Move each value by whole turns, so that it lies as near as it can to the angle `of`."""
    return np.asarray(values - period * np.rint((values - of) / period))
