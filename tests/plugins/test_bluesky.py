import numpy as np
import pytest
from numpy.testing import assert_allclose

import measdenoise as md

bluesky, sim, event_model = map(pytest.importorskip, ("bluesky", "ophyd.sim", "event_model"))

from bluesky import plans  # noqa: E402

from measdenoise.plugins.bluesky import DenoiseCallback  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:bluesky", "ignore::DeprecationWarning:ophyd")


@pytest.fixture(scope="module")
def engine():
    return bluesky.RunEngine(context_managers=[])


def scan(engine, callback, points):
    motor = sim.SynAxis(name="motor")
    detector = sim.SynGauss(
        "det", motor, "motor", 0, 10, noise="uniform", noise_multiplier=0.5, random_state=np.random.RandomState(0)
    )
    documents = []
    callback.subscribe(lambda name, doc: documents.append(("derived", name, doc)))
    raw = lambda name, doc: documents.append(("raw", name, doc))  # noqa: E731
    engine(plans.scan([detector], motor, -3, 3, points), [raw, callback])
    return documents


def pick(documents, run, kind):
    return [doc for own, name, doc in documents if (own, name) == (run, kind)]


def test_a_derived_run_keeps_times_and_equals_a_batch_run(engine):
    documents = scan(engine, DenoiseCallback(std=True), 120)
    raw, derived = (pick(documents, run, "event") for run in ("raw", "derived"))
    for own, name, doc in documents:
        event_model.schema_validators[event_model.DocumentNames[name]].validate(doc)
        assert own == "derived" or "denoised" not in str(doc)
    for before, after in zip(raw, derived, strict=True):
        assert (after["time"], after["seq_num"]) == (before["time"], before["seq_num"])
        assert after["timestamps"]["det_denoised"] == before["timestamps"]["det"]
        assert after["data"].keys() - before["data"].keys() == {"det_denoised", "det_denoised_std"}
    y, x, clean = (np.array([event["data"][key] for event in derived]) for key in ("det", "motor", "det_denoised"))
    assert_allclose(clean, md.denoise(y, [event["time"] for event in raw]).values, atol=1e-3)
    truth = 10 * np.exp(-(x**2) / 2)
    assert np.std(clean - truth) < 0.7 * np.std(y - truth)
    assert (
        pick(documents, "derived", "start")[0]["measdenoise"]["source_run"] == pick(documents, "raw", "start")[0]["uid"]
    )
    assert pick(documents, "derived", "stop")[0]["num_events"] == {"primary": 120}


def test_with_a_latency_events_flow_during_the_run(engine):
    documents = scan(engine, DenoiseCallback("det", latency=4), 30)
    behind = np.cumsum([1 if own == "raw" else -1 for own, name, _ in documents if name == "event"])
    assert (behind.max(), behind[-1]) == (5, 0)


def test_pages_of_events_are_taken_too(engine):
    documents, callback, again = scan(engine, DenoiseCallback(), 20), DenoiseCallback(), []
    callback.subscribe(lambda name, doc: again.append(("derived", name, doc)))
    for name in ("start", "descriptor"):
        callback(name, pick(documents, "raw", name)[0])
    callback("event_page", event_model.pack_event_page(*pick(documents, "raw", "event")))
    callback("stop", pick(documents, "raw", "stop")[0])
    first, second = ([event["data"] for event in pick(each, "derived", "event")] for each in (documents, again))
    assert len(first) == 20
    assert first == second


def test_a_rate_takes_the_place_of_the_times(engine):
    derived = pick(scan(engine, DenoiseCallback(rate=10), 40), "derived", "event")
    y, clean = ([event["data"][key] for event in derived] for key in ("det", "det_denoised"))
    assert_allclose(clean, md.denoise(y).values, atol=1e-3)


def test_an_unknown_field_is_named(engine):
    with pytest.raises(md.ChannelError, match=r"'diode' is not a number.*'det'"):
        scan(engine, DenoiseCallback(["diode"]), 3)
