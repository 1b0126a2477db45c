"""NeXus fields that correct others, local time, and the axes of a result."""

import h5py
import numpy as np
import pytest
from hdf5.layouts import SECONDS, N, build, by_name, noisy
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md
from measdenoise.io.hdf5.growing import GrowingDataset
from measdenoise.io.hdf5.opening import OpenFiles
from measdenoise.io.listing import listing

STORED = (1000 * noisy(N, 3)).astype(np.int16)
EACH, BAD = np.array([0.001, 0.002, 0.004]), noisy(N, 3, seed=1) > 1


def field(tmp_path, beside, stored=STORED, nexus_class="NXdata"):
    contents = {"g/y": stored, "g/y@units": "V", "g@NX_class": nexus_class, "g@signal": "y", "g@fs": 10}
    return md.list_channels(build(tmp_path / "in.nxs", contents | {f"g/{k}": v for k, v in beside.items()}))


@pytest.mark.parametrize("nexus_class", ["NXdata", "NXsensor"])
@pytest.mark.parametrize("time_first", [True, False])
@pytest.mark.parametrize(
    ("beside", "values"),
    [
        ({"y_scaling_factor": 0.001, "y_offset": 5}, (STORED + 5) * 0.001),
        ({"y_scaling_factor": EACH, "y_offset": 5}, (STORED + 5) * EACH),
        ({"y_scaling_factor": 2.0, "y_offset": EACH[None]}, (STORED + EACH) * 2),
        ({"y_scaling_factor": SECONDS, "y_offset": noisy(N, 3)}, (STORED + noisy(N, 3)) * SECONDS[:, None]),
        ({"y_mask": BAD}, np.where(BAD, np.nan, STORED)),
        ({"y_mask": np.array([0, 1, 0], "u1")}, STORED * [1, np.nan, 1]),
        ({"y_weights": np.where(BAD, 0, 2 + noisy(N, 3))}, np.where(BAD, np.nan, STORED)),
    ],
)
def test_fields_beside_a_field_correct_it(tmp_path, nexus_class, time_first, beside, values):
    turn = np.asarray if time_first else np.transpose
    channels = field(tmp_path, {name: turn(each) for name, each in beside.items()}, turn(STORED), nexus_class)
    assert {(channel.dataset, channel.units) for channel in channels} == {("/g/y", "V")}
    assert_allclose([channel.read(7, 500) for channel in channels], values[7:500].T, atol=1e-12)
    with OpenFiles() as files:
        assert_allclose(GrowingDataset(channels[0].group).read_new(files).values, values.T, atol=1e-12)


def test_a_masked_sample_spoils_no_neighbour(tmp_path):
    [channel] = field(tmp_path, {"y_mask": BAD[:, 0]}, np.where(BAD[:, 0], 999, 1 + noisy() / 100))
    [result] = md.read_result(md.denoise_file(channel.group.file, method="gcv").output).channels
    assert_allclose(result.denoised.read(), np.where(BAD[:, 0], np.nan, 1), atol=0.02)


def test_the_signal_takes_a_bare_scaling_factor_for_each_channel(tmp_path):
    assert_allclose([channel.read() for channel in field(tmp_path, {"scaling_factor": EACH})], (STORED * EACH).T)


def test_a_scaling_that_does_not_fit_withholds_the_unit(tmp_path):
    channel = field(tmp_path, {"y_scaling_factor": [2.0, 3.0]})[0]
    assert channel.units is None
    assert any("scaling_factor cannot be matched" in note for note in channel.group.notes)
    assert_array_equal(channel.read(), STORED[:, 0])


def test_a_plotted_field_corrects_no_other(tmp_path):
    contents = {"y": noisy(), "y_offset": noisy(seed=1), "@NX_class": "NXdata", "@signal": "y"}
    channels = by_name(build(tmp_path / "in.nxs", contents | {"@auxiliary_signals": "y_offset"}))
    assert_array_equal([channels["y"].read(), channels["y_offset"].read()], [noisy(), noisy(seed=1)])


def test_a_start_without_a_zone_is_local_time(tmp_path):
    def log(start):
        contents = {"value": noisy(), "time": np.arange(N) * 60, "time@units": "s", "time@start": start}
        return build(tmp_path / "in.nxs", contents | {"@NX_class": "NXlog"})

    def first_sample(path, moment):
        output = md.denoise_file(path, time_range=(moment, None), method="gcv", overwrite=True).output
        return md.read_result(output).channels[0].first_sample

    assert first_sample(log("2024-03-05T08:00:00+01:00"), "2024-03-05T09:00") == 120
    path = log("2024-03-05T08:00:00")
    assert first_sample(path, "2024-03-05T09:00") == 60
    with pytest.raises(md.MeasdenoiseError, match="give the time range without a zone"):
        first_sample(path, "2024-03-05T09:00Z")
    md.denoise_files(path, tmp_path / "out.h5", method="gcv", report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "local time" in page
    assert "time (UTC)" not in page


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((N, 3), ["time", "columns"]), ((3, N), ["columns", "time"]), ((2, N, 3), ["index_0", "time", "index_2"])],
)
def test_a_result_with_a_time_base_names_every_axis(tmp_path, shape, axes):
    path = build(tmp_path / "in.h5", {"y": noisy(*shape, axis=shape.index(N)), "time": SECONDS**2})
    output = md.denoise_file(path, method="gcv").output
    with h5py.File(output) as file:
        group = file["entry/y"]
        assert list(group.attrs["axes"]) == axes
        assert [(group.attrs[f"{name}_indices"], len(group[name])) for name in axes] == list(enumerate(shape))
    assert {(channel.dataset, channel.time) for channel in md.list_channels(output)} == {
        ("/entry/y/denoised", "/entry/y/time")
    }


@pytest.mark.parametrize(
    ("beside", "scaling"),
    [
        ({"y_scaling_factor": EACH, "y_offset": 5}, (0.002, 0.01)),
        ({"y_scaling_factor": 2.0, "y_offset": EACH[None]}, (2, 0.004)),
        ({"y_scaling_factor": SECONDS}, (None, 0)),
    ],
)
def test_a_listing_gives_each_channel_its_own_scaling(tmp_path, beside, scaling):
    channel = listing(field(tmp_path, beside)[0].group.file, {}, False)["channels"][1]
    assert (channel["scale"], channel["offset"]) == pytest.approx(scaling)
