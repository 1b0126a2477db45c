"""A result reads back whole, or is not published."""

import os

import h5py
import numpy as np
import pytest
from hdf5.layouts import build, noisy

import measdenoise as md
from measdenoise.io.hdf5.samples.absences import METADATA_CACHE_BYTES


def test_texts_larger_than_the_metadata_cache(tmp_path):
    labels = [letter * METADATA_CACHE_BYTES for letter in "abc"]
    path = build(tmp_path / "in.h5", {"y": noisy(100, 3), "y@columns": labels})
    result = md.read_result(md.denoise_file(path, method="gcv").output)
    assert [channel.denoised.label for channel in result.channels] == labels
    assert [entry["label"] for entry in result.record["summary"]["channels"]] == labels


def test_three_thousand_channels(tmp_path):
    path = build(tmp_path / "in.h5", {"y": noisy(40, 3000), "y@fs": 10})
    result = md.read_result(md.denoise_file(path, axis=0, method="gcv").output)
    assert len(result.channels) == len(result.record["summary"]["channels"]) == 3000


@pytest.mark.parametrize("signature", [b"OHDR", b"GCOL", b"TREE"], ids=["object", "text", "chunk index"])
def test_a_result_with_broken_metadata_is_not_published(tmp_path, monkeypatch, signature):
    close = h5py.File.close

    def close_and_damage(file):
        path, written = file.filename, file.mode == "r+"
        close(file)
        if written:
            with open(path, "r+b") as stored:
                stored.seek(stored.read().rindex(signature))
                stored.write(bytes(4))

    path = build(tmp_path / "in.h5", {"y": np.where(np.arange(600) == 9, np.nan, noisy())})
    monkeypatch.setattr(h5py.File, "close", close_and_damage)
    with pytest.raises(md.OutputError, match="does not read back"):
        md.denoise_file(path, method="gcv")
    assert os.listdir(tmp_path) == ["in.h5"]
