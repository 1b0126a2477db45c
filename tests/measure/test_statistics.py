import numpy as np
import pytest
from numpy.testing import assert_allclose

from measdenoise.measure import block_moments, combine_moments


@pytest.mark.parametrize("size", [1, 64, 5000])
def test_any_size_of_block_matches_numpy_despite_holes_and_an_offset(size):
    values = 1e6 + np.random.default_rng(0).normal(size=1000)
    values[100:300] = np.nan
    present = values[~np.isnan(values)]
    found = combine_moments(block_moments(values, size))
    assert (found.count, found.least, found.greatest) == (len(present), present.min(), present.max())
    expected = present.mean(), present.std(ddof=1), np.sqrt(np.mean(present**2))
    assert_allclose((found.mean, found.deviation, found.rms), expected, rtol=1e-9)


def test_nothing_but_holes_has_no_statistics():
    found = combine_moments(block_moments(np.full(10, np.nan), 4))
    assert found.count == 0
    assert np.isnan([found.mean, found.deviation, found.rms, found.least, found.greatest]).all()
