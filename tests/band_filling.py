"""Signals that fill the band, and so look like noise in a plain spectrum. Each differs from it in some testable way."""

import numpy as np
from scipy import signal

N = 30_000
K = np.arange(N)


def _held(symbols, samples):
    return symbols[(K / samples).astype(int)]


def _hits(rng, rate):
    return (rng.random(N) < rate) * rng.standard_normal(N)


def manchester(rng):
    return np.where(K // 2 % 2, 1, -1) * _held(rng.choice([-1, 1], N), 4)


def three_levels(rng):
    return rng.integers(-1, 2, N)


def repeated_noise(rng):
    return np.resize(rng.standard_normal(700), N)


def sequence_on_drift(rng):
    return np.resize(signal.max_len_seq(9)[0], N) + 3 * np.sin(K / 2000)


def sawtooth(rng):
    return signal.sawtooth(K * 2 * np.pi / 17.3)


def quadrature_keying(rng):
    return np.cos(1.3 * K + np.pi / 2 * _held(rng.integers(0, 4, N), 5))


def wide_modulation(rng):
    return np.cos(1.5 * K + 30 * np.sin(K / 25))


def forty_tones(rng):
    return np.cos(np.outer(K, rng.uniform(0.05, 3.1, 40)) + rng.uniform(0, 6, 40)).sum(1)


def crackle(rng):
    return _hits(rng, 0.08)


def ringing_knocks(rng):
    return signal.lfilter([1], [1, -0.9, 0.7], _hits(rng, 0.05))


def telegraph(rng):
    return np.cumsum(rng.random(N) < 0.15) % 2


def staircase_walk(rng):
    return signal.lfilter([1], [1, -0.995], _hits(rng, 0.25))


def hiss_above(rng):
    return signal.sosfilt(signal.butter(4, 0.15, "high", output="sos"), rng.standard_normal(N))


def vowels(rng):
    source = (K % 61 == 0) + 0.05 * rng.standard_normal(N)
    poles = 0.95 * np.exp(1j * np.array([0.3, 0.9, 1.6, 2.4]))
    return sum(signal.lfilter([1], [1, -pole], source).real for pole in poles) * (1.1 + np.sin(K / 700))


def gated_hiss(rng):
    return signal.lfilter([1], [1, -0.4], rng.standard_normal(N)) * (K // 2500 % 2)


def reverberation(rng):
    return rng.standard_normal(N) * np.exp(-(K % 6000) / 700)


FAMILIES = {
    make.__name__: make
    for make in (
        manchester, three_levels, repeated_noise, sequence_on_drift, sawtooth, quadrature_keying, wide_modulation,
        forty_tones, crackle, ringing_knocks, telegraph, staircase_walk, hiss_above, vowels, gated_hiss, reverberation,
    )
}  # fmt: skip
