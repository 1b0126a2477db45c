from concurrent.futures import ThreadPoolExecutor

import pytest
from networks.surfaces import TESTS, draw
from numpy.testing import assert_array_equal
from threadpoolctl import ThreadpoolController

from measdenoise import RBFRegressor

X, Y = draw(100)
SETTINGS = [{}, {"selection": "sparse"}, {"selection": "evidence"}, {"lam": 0}, {"n_centers": 9, "refine": True}]


def test_threads_get_the_answers_of_a_single_one(tmp_path):
    shared = RBFRegressor().fit(X, Y)

    def work(name, settings):
        RBFRegressor(**settings).fit(X, Y).save(tmp_path / name)
        return *RBFRegressor.load(tmp_path / name).predict(TESTS, return_std=True), shared.predict(TESTS)

    with ThreadPoolExecutor(len(SETTINGS)) as pool:
        together = list(pool.map(work, "abcde", SETTINGS))
    assert_array_equal(together, list(map(work, "vwxyz", SETTINGS)))


@pytest.mark.parametrize("settings", SETTINGS)
def test_blas_threads_are_never_set(settings):
    """Even for a moment: the setting is process-wide, so calls that overlap would restore each other's."""
    calls = []
    with pytest.MonkeyPatch.context() as patch:
        for library in ThreadpoolController().lib_controllers:
            patch.setattr(type(library), "set_num_threads", lambda _, count: calls.append(count))
        RBFRegressor(**settings).fit(X, Y).predict(TESTS, return_std=True)
    assert calls == []
