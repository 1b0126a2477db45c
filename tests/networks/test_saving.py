import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from networks.surfaces import TESTS, draw
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from measdenoise import InputError, OutputError, RBFClassifier, RBFRegressor

X, Y = draw(60)
RELEASED = Path(__file__).with_name("saved")  # written by commit c2641c6, with its answers; never make these again
ANSWERS = json.loads((RELEASED / "answers.json").read_text("utf-8"))


@pytest.fixture
def saved(tmp_path):
    RBFRegressor().fit(X, Y).save(tmp_path / "net.h5")
    return tmp_path / "net.h5"


@pytest.mark.parametrize(
    ("settings", "targets"),
    [
        ({}, Y),
        ({"selection": "sparse", "noise": [0.1, 0.2]}, np.c_[Y, -Y]),
        ({"selection": "sparse", "random_state": None}, np.zeros(60)),
        ({"kernel": "inverse_multiquadric", "centers": X[:9], "norm": [1, 2], "width": 0.5, "lam": 0.1}, Y[:, None]),
        ({"n_centers": 5, "refine": True}, Y),
    ],
)
def test_round_trip(tmp_path, settings, targets):
    model = RBFRegressor(**settings).fit(X, targets)
    model.save(tmp_path / "net.h5")
    loaded = RBFRegressor.load(str(tmp_path / "net.h5"))
    assert_array_equal(loaded.predict(TESTS, return_std=True), model.predict(TESTS, return_std=True))
    assert_array_equal(loaded.gradient(TESTS), model.gradient(TESTS))
    assert vars(loaded).keys() == vars(model).keys()
    for name in vars(model).keys() - {"model_"}:
        assert_equal(getattr(loaded, name), getattr(model, name))
    assert_array_equal(loaded.fit(X, targets).predict(TESTS).shape, model.predict(TESTS).shape)


@pytest.mark.parametrize(
    "labels", [["gut", "größer", ""], np.array(["a", "b", "c"], object), [3, 5, 9], [True, False, True]]
)
def test_classes_survive(tmp_path, labels):
    model = RBFClassifier().fit(X, np.asarray(labels)[np.digitize(Y, [0.7, 1.4])])
    model.save(tmp_path / "net.h5")
    assert RBFClassifier.load(tmp_path / "net.h5").predict(TESTS).tolist() == model.predict(TESTS).tolist()


@pytest.mark.parametrize("name", ["full", "sparse"])
def test_regressors_of_format_1_give_the_same_answers(name):
    model, expected = RBFRegressor.load(RELEASED / f"{name}.h5"), ANSWERS[name]
    assert_allclose(model.predict(ANSWERS["inputs"], return_std=True), [expected["predict"], expected["std"]], 1e-7)
    assert_allclose(model.gradient(ANSWERS["inputs"]), expected["gradient"], 1e-7)


def test_a_classifier_of_format_1_gives_the_same_answers():
    model, expected = RBFClassifier.load(RELEASED / "classifier.h5"), ANSWERS["classifier"]
    assert model.predict(ANSWERS["inputs"]).tolist() == expected["predict"]
    assert_allclose(model.decision_function(ANSWERS["inputs"]), expected["decision_function"], 1e-7)
    assert_allclose(model.gradient(ANSWERS["inputs"]), expected["gradient"], 1e-7)


def test_column_names_survive(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame(X, columns=["p", "T/°C"])
    RBFRegressor().fit(frame, Y).save(tmp_path / "net.h5")
    with pytest.raises(ValueError, match="same order"):
        RBFRegressor.load(tmp_path / "net.h5").predict(frame[["T/°C", "p"]])


def test_a_file_is_replaced_only_on_request(saved):
    before, other = saved.read_bytes(), RBFRegressor().fit(X, -Y)
    with pytest.raises(OutputError, match="overwrite=True"):
        other.save(saved)
    assert saved.read_bytes() == before
    other.save(saved, overwrite=True)
    assert_array_equal(RBFRegressor.load(saved).predict(X), other.predict(X))
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.attrs.clear(), "not a saved network"),
        (lambda file: file.attrs.modify("measdenoise_network_version", 2), "format 2.*upgrade"),
        (lambda file: file.pop("model/fit/network/weights"), "incomplete"),
        (lambda file: file.create_dataset("blob", data=np.void(b"opaque")), "not plain numbers or text"),
        (lambda file: file.create_dataset("huge", (10**6, 10**6), "f8", chunks=(9, 9)), "limit of 4 GiB"),
    ],
)
def test_other_files_are_refused(saved, change, message):
    with h5py.File(saved, "r+") as file:
        change(file)
    with pytest.raises(InputError, match=message):
        RBFRegressor.load(saved)


def test_the_other_class_is_refused(saved):
    with pytest.raises(InputError, match="holds an RBFRegressor"):
        RBFClassifier.load(saved)


def test_a_flipped_bit_is_noticed(saved):
    with h5py.File(saved) as file:
        place = file["model/fit/network/weights"].id.get_chunk_info(0).byte_offset
    content = bytearray(saved.read_bytes())
    content[place + 5] ^= 1
    saved.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        RBFRegressor.load(saved)
