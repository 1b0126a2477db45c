"""What scikit-learn's own checks of the data let through."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from measdenoise.data.arraytypes import Floats
from measdenoise.errors import DataError


def refuse_masked(*arrays: ArrayLike | None) -> None:
    """scikit-learn would drop the mask and use the values under it."""
    if any(isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array) for array in arrays):
        raise DataError("the data has masked values; drop those rows first")


def checked_weights(sample_weight: ArrayLike | None, count: int) -> Floats:
    if sample_weight is None:
        return np.ones(count)
    refuse_masked(sample_weight)
    weights = check_array(sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (count,):
        raise DataError(f"sample_weight has shape {weights.shape} but must be ({count},), one weight for each sample")
    if weights.min() < 0 or not weights.any():
        raise DataError("sample_weight must not be negative, and the weights must not all be zero")
    return np.asarray(weights)
