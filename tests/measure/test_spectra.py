import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from measdenoise.measure import Welch, welch


def drifting(*shape):
    return np.random.default_rng(0).normal(size=shape) + 0.01 * np.arange(shape[-1])


def by_scipy(samples, taper, **options):
    """The two-sided density at the positive frequencies, which is flat at the variance for white noise."""
    power = signal.welch(samples, window=taper, return_onesided=False, **options)[1]
    return power[..., 1 : len(taper) // 2 + 1]


@pytest.mark.parametrize("detrend", ["constant", "linear"])
@pytest.mark.parametrize("hop", [32, 50])
def test_several_channels_match_scipy(detrend, hop):
    samples, taper = drifting(2, 3, 1000), signal.get_window("hamming", 64)
    spectra = Welch((2, 3), taper, detrend)
    spectra.add(samples, hop=hop)
    assert_allclose(spectra.power, by_scipy(samples, taper, detrend=detrend, noverlap=64 - hop))
    assert_allclose(spectra.frequencies, np.fft.rfftfreq(64)[1:])


def test_blocks_holes_and_gaps_part_the_segments_alike():
    samples, taper = drifting(640), signal.get_window("hann", 64)
    halves = by_scipy(samples.reshape(2, 320), taper, detrend="linear").mean(0)
    in_blocks, with_gap, with_hole = (Welch((), taper) for _ in range(3))
    for block in (samples[:320], samples[:63], samples[320:]):  # the second is too short to count
        in_blocks.add(block)
    with_gap.add(samples, gaps=np.arange(640) == 320)
    with_hole.add(np.insert(samples, 320, [np.nan, np.inf] * 16))
    for spectra in (in_blocks, with_gap, with_hole):
        assert_allclose(spectra.power, halves)


def test_a_hole_costs_only_its_own_channel():
    samples, taper = drifting(3, 640), signal.get_window("hann", 64)
    samples[1, 0] = samples[2] = np.nan
    spectra = Welch((3,), taper)
    spectra.add(samples)
    assert_allclose(spectra.power[0], by_scipy(samples[0], taper, detrend="linear"))
    assert_allclose(spectra.power[1], by_scipy(samples[1, 32:], taper, detrend="linear"))
    assert np.isnan(spectra.power[2]).all()


def test_a_whole_record_gets_the_longest_segments_that_its_holes_allow():
    samples = drifting(2, 4096)
    assert_allclose(welch(samples).power, by_scipy(samples, signal.get_window("hann", 1024), detrend="linear"))
    samples[0, ::200] = np.nan
    holed = welch(samples)
    assert len(holed.frequencies) == 64 // 2
    assert_array_equal(holed.segments[0], holed.segments[1])
    samples[1, ::7] = np.nan
    assert welch(samples) is None
    assert welch(drifting(7)) is None
