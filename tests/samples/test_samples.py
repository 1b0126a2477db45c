from importlib.resources import files

import pytest
from measdenoise_samples.make import make_all
from numpy.testing import assert_allclose

import measdenoise as md


def test_the_script_makes_the_bundled_files(tmp_path):
    make_all(tmp_path)
    made = sorted(tmp_path.rglob("*.h5"))
    assert len(made) == 8
    for path in made:
        bundled = md.list_channels(files("measdenoise_samples") / path.relative_to(tmp_path).as_posix())
        for fresh, kept in zip(md.list_channels(path), bundled, strict=True):
            assert_allclose(
                fresh.read(), kept.read(), atol=1e-4 + fresh.group.encoding.scale * (kept.group.dtype == "int16")
            )


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("strain_gauge.h5", [("strain", 1000, None)]),
        ("ring_down.h5", [(f"impact_test/acceleration[:,{column}]", 8192, None) for column in (0, 1)]),
        ("thermocouple.h5", [("temperature", None, "/time")]),
        ("chromatogram.h5", [("absorbance", None, "/retention_time")]),
    ],
)
def test_each_sample_has_its_time_base(file, expected):
    channels = md.list_channels(files("measdenoise_samples") / file)
    assert [(channel.name, channel.rate, channel.time) for channel in channels] == expected
