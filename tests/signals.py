"""Seeded signals and noises with a known truth. Noise has unit variance."""

import numpy as np
from scipy import signal

METHODS = ("gcv", "adaptive")


def white(n, seed=0):
    return np.random.default_rng(seed).standard_normal(n)


def filtered(b, a, n, seed=0):
    noise = signal.lfilter(b, a, white(n + 500, seed))[500:]
    return noise / noise.std()


def waves(t):
    return 10 * np.sin(t / 150) + 3 * np.sin(t / 23)


def waves_slope(t):
    return np.cos(t / 150) / 15 + 3 / 23 * np.cos(t / 23)


def mixture(n, seed=0):
    """Slow waves with steps, peaks and bursts, so that every kind of fit has work."""
    rng, k = np.random.default_rng(seed), np.arange(n)
    y = 5 * np.sin(k / 400)
    for at in rng.integers(0, n, n // 2500 + 1):
        y += rng.normal(0, 8) * (k > at)
        y += rng.uniform(5, 30) * np.exp(-0.5 * ((k - rng.integers(n)) / rng.uniform(3, 30)) ** 2)
        age = np.maximum(k - rng.integers(n), 0)
        y += rng.uniform(3, 12) * np.exp(-age / 300) * np.sin(age * rng.uniform(0.1, 1))
    return y


def error(values, truth):
    return float(np.nanmean((values - truth) ** 2))
