"""Real LSL outlets and inlets. `test_isolated.py` runs this where there is only loopback."""

import subprocess

import numpy as np
import pylsl
from live.rigs import Hand, insist_on_loopback, laid_out, noisy, until, watch
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md


def outlet():
    info = pylsl.StreamInfo("amp", "EEG", 2, 500, "float32", "amp-1")
    info.set_channel_labels(["Fz", "Cz"])
    info.set_channel_units("uV")
    made = pylsl.StreamOutlet(info)
    assert made.wait_for_consumers(30)
    return made


def source():
    y, t = noisy(2, 3000).astype(np.float32), 100 + np.arange(3000) / 500
    monitor, seen = watch("lsl://amp", stale_after=0.3)
    with monitor:
        amp = outlet()
        for part in (slice(0, 1000), slice(1003, 2000)):
            amp.push_chunk(y.T[part].copy(), t[part].tolist())
        until(lambda: seen.received == 1997)
        assert monitor.status().channels[0].lost == 3
        del amp
        until(lambda: monitor.status().state == "stale")
        amp = outlet()
        amp.push_chunk(y.T[2600:].copy(), t[2600:].tolist())
        until(lambda: seen.received == 2397)
    # Each connection compares the clocks anew, which on a busy machine can move the second by a few samples.
    shift = seen.raws[-1].stop - 3000
    assert abs(shift) < 10
    y[:, 1000:1003] = np.nan
    y, t = np.c_[y[:, :2000], np.full((2, 600 + shift), np.nan), y[:, 2600:]], 100 + np.arange(3000 + shift) / 500
    assert (seen.raws[0].group.channels, seen.raws[0].group.units) == (("Fz", "Cz"), ("uV", "uV"))
    assert_array_equal(laid_out(seen.raws), y)
    assert_allclose(laid_out(seen.finals), md.denoise(y, method="gcv").values, atol=3e-4)
    assert_allclose(np.concatenate([each.t for each in seen.finals]), t, atol=0.02)
    print("source")


def publisher():
    group, y, hand = md.Group("rig", ("x", "y"), ("V", "A"), 100.0), noisy(2, 501), Hand()
    monitor, seen = watch(hand, publish="lsl://clean")
    with monitor:
        hand.give(md.Block(group, y[:, :1]))
        until(lambda: seen.received)
        began = pylsl.local_clock()
        inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", "clean", timeout=30)[0])
        inlet.open_stream(30)
        assert inlet.info(30).get_channel_labels() == ["x", "y"]
        listening = subprocess.run(["ss", "-Hltn"], capture_output=True, text=True).stdout.splitlines()
        assert listening
        assert all("%lo:" in line for line in listening), listening
        hand.give(md.Block(group, y[:, 1:]), Hand.END)
        samples, stamps = inlet.pull_chunk(30, 501, as_numpy=True)
    assert_array_equal(samples.T, laid_out(seen.finals))
    assert_allclose(stamps - stamps[0], np.arange(501) / 100, atol=1e-6)
    assert abs(stamps[0] - began) < 2
    print("publisher")


insist_on_loopback()
source()
publisher()
