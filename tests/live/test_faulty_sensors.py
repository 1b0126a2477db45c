"""The newest value and the alarms, when readings are codes, stuck, clipped, wrapped or suddenly noisy."""

import numpy as np
import pytest
from live.rigs import Lockstep
from scipy import signal

import measdenoise as md

K = np.arange(3000)
WHITE = np.random.default_rng(0).normal(size=len(K))
LIMITS = [md.Limit("*", 10, 100)]


def holding(y, value, start, stop):
    return np.where((start <= K) & (stop > K), value, y)


@pytest.fixture(scope="module", params=["gcv", "adaptive"])
def seen(request):
    steady, ramp, hot = 50 + WHITE, 50 + WHITE + K / 100, 50 + WHITE + 100 * (K >= 500)
    channels = {
        "code": holding(steady, -9999, 1000, 1040),
        "overload": holding(steady, 9.9e37, 1000, 1040),
        "stuck": holding(steady, steady[1000], 1000, 2500),
        "stuck at its highest": holding(ramp, ramp[1000], 1000, 2500),
        "rail": np.minimum(steady + 100 * np.exp(-(((K - 1500) / 300) ** 2)), 90),
        "set point": 50 + np.clip(K - 500, 0, 1000) / 50,
        "coarse": np.rint(50 + 0.15 * WHITE + K / 500),
        "hot, one code": holding(hot, -9999, 1000, 1001),
        "hot, many codes": holding(hot, -9999, 1000, 2500),
    }
    return Lockstep(channels, 50, LIMITS, method=request.param)


@pytest.mark.parametrize(
    ("name", "run"),
    [
        ("code", [1000, 1040]),
        ("overload", [1000, 1040]),
        ("stuck", [1000, 2500]),
        ("stuck at its highest", [1000, 2500]),
        ("rail", [1213, 1787]),
        ("set point", []),
        ("coarse", []),
        ("hot, one code", []),
    ],
)
def test_a_run_of_readings_that_are_no_measurements_is_invalid(seen, name, run):
    assert seen.story(name, "invalid") == pytest.approx(run, abs=10)


def test_a_flagged_reading_raises_a_limit_and_clears_none(seen):
    assert seen.story("code", "low") == seen.story("overload", "high") == [1000, 1040]
    assert seen.story("code", "high") == seen.story("overload", "low") == []
    assert seen.story("hot, one code", "high") == seen.story("hot, many codes", "high") == [500]


@pytest.mark.parametrize("name", ["code", "overload"])
def test_codes_do_not_spoil_the_newest_values_after_them(seen, name):
    assert np.sqrt(np.mean((seen.newest[name][1040:1070] - 50) ** 2)) < 0.4


def test_the_newest_value_leaves_alone_what_the_engine_takes_for_signal():
    drive = np.random.default_rng(1).normal(size=len(K))
    truths = {"bursts": 30 * drive * (K % 1500 > 700), "resonance": 10 * signal.lfilter([1], [1, -0.9, 0.8], drive)}
    seen = Lockstep({name: truth + WHITE for name, truth in truths.items()}, 50)
    for name, truth in truths.items():
        assert np.mean((seen.newest[name] - truth)[200:] ** 2) < 1.1


def test_angles_are_followed_and_limited_around_the_circle():
    truths = {"north": 3 * np.sin(K / 200) - 30.0 * (K >= 2000), "spinning": 7.0 * K}
    channels = {name: (truth + WHITE) % 360 for name, truth in truths.items()}
    seen = Lockstep(channels, 50, [md.Limit("north", -10, 10)], period=360)
    for name, truth in truths.items():
        newest = seen.newest[name][200:]
        assert np.mean(((newest - truth[200:] + 180) % 360 - 180) ** 2) < 0.2
        assert 0 <= newest.min() < newest.max() <= 360
    assert [(alarm.kind, alarm.sample) for alarm in seen.alarms] == [("low", 2000)]


def test_a_rise_of_white_noise_raises_its_alarm_before_at_and_after_a_survey():
    k, rng = np.arange(19_000), np.random.default_rng(0)
    drift = signal.lfilter([1], [1, -0.9], rng.normal(size=len(k)))
    signals = {"flat": 0 * k, "slow": 30 * np.sin(k / 200), "fast": 30 * np.sin(k / 3), "drifting": drift}
    cases = [(name, factor, at) for name in signals for factor in (1, 3, 10, 100) for at in (2000, 8100, 17_000)]
    cases = [case for case in cases if case[:2] != ("drifting", 3)]  # that does not double the whole noise
    channels = {str(case): signals[case[0]] + rng.normal(0, np.where(k < case[2], 1, case[1])) for case in cases}
    seen = Lockstep(channels, 1000)
    for case in cases:
        _, factor, at = case
        assert seen.story(str(case), "noise")[:1] == pytest.approx([at] * (factor > 1), abs=700), case
