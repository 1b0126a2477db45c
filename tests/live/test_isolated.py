from importlib.util import find_spec

import numpy as np
import pytest
from live.rigs import run_on_loopback

import measdenoise as md
from measdenoise.live.sources.stamps import StampedLosses


@pytest.mark.skipif(not find_spec("pylsl"), reason="needs pylsl")
def test_lsl_with_a_real_outlet_and_inlet(tmp_path):
    assert run_on_loopback("lsl_trial.py", tmp_path) == ["source", "publisher"]


@pytest.mark.skipif(not find_spec("pylsl"), reason="needs pylsl")
def test_lsl_corrects_the_clock_of_a_host_with_the_same_name(tmp_path):
    if (said := run_on_loopback("lsl_clock_trial.py", tmp_path)) == ["unable"]:
        pytest.skip("needs a time namespace")
    assert said == ["corrected"]


@pytest.mark.skipif(not (find_spec("caproto") and find_spec("epicscorelibs")), reason="needs caproto and epicscorelibs")
def test_epics_with_a_real_ioc(tmp_path):
    assert run_on_loopback("epics_trial.py", tmp_path) == ["source", "restart", "units", "bytes"]


@pytest.mark.parametrize("rate", [10, 1000, 50_000])
def test_chunks_that_are_stamped_late_are_no_loss(rate):
    group, losses, count = md.Group("g", ("a",), rate=rate, timed=True), StampedLosses(rate), max(rate // 50, 1)
    delays = np.random.default_rng(0).exponential(0.02, 500) + 3 * (np.arange(500) >= 400)
    stamps = [(chunk * count + np.arange(count)) / rate + delay for chunk, delay in enumerate(delays)]
    lost = [block.lost for t in stamps for block in losses.split(md.Block(group, t[None], t), t)]
    assert np.flatnonzero(lost).tolist() == [400]
    assert lost[400] == pytest.approx(3 * rate, rel=0.05)


@pytest.mark.parametrize(("rate", "size"), [(1000, 100), (1000, 2000), (10**6, 50_000)])
def test_waveforms_are_lost_whole_however_their_stamps_jitter(rate, size):
    group, losses = md.Group("g", ("a",), rate=rate, timed=True), StampedLosses(rate)
    numbers, lost = np.delete(np.arange(200), [50, 120, 121]), []
    for stamp in (numbers + np.random.default_rng(0).uniform(0, 0.2, len(numbers))) * size / rate:
        t = stamp - np.arange(size)[::-1] / rate
        lost += [block.lost for block in losses.split(md.Block(group, t[None], t), t[-1:])]
    assert lost == [0, *size * (np.diff(numbers) - 1)]
