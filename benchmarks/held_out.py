"""Signals and noises that played no part in choosing any constant. They are scored like those of `cases`."""

import numpy as np
from cases import K, N, filtered, white
from scipy import integrate, ndimage, signal, special


def thermal_cycles(rng):
    heater = np.cumsum(rng.random(N) < 10 / N) % 2 + 0.3 * (K > N // 2)
    return signal.lfilter([1], np.poly(np.exp([-1 / 250, -1 / 20])), heater)


def creep(rng):
    starts = rng.integers(0, N, (8, 1))
    return (rng.normal(size=(8, 1)) * (starts <= K) * (1 + 0.15 * np.log1p(np.maximum(K - starts, 0) / 30))).sum(0)


def gearbox(rng):
    shaft = np.cumsum(0.012 * (1 + 0.02 * np.sin(K / 900 + rng.uniform(0, 6))))
    return sum((1 + 0.4 * np.cos(shaft)) * np.sin(23 * k * shaft + rng.uniform(0, 6)) / k for k in (1, 2, 3))


def relaxation_oscillator(rng):
    return integrate.odeint(lambda s, _: (s[1], 4 * (1 - s[0] ** 2) * s[1] - s[0]), rng.normal(size=2), K / 60)[:, 0]


def chaos(rng):
    def lorenz(s, _):
        return 10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]

    return integrate.odeint(lorenz, rng.normal(5, 2, 3), K / 150)[:, 0]


def spectrum_lines(rng):
    lines = (
        rng.uniform(0.2, 1) * special.voigt_profile(K - at, *rng.uniform(2, 9, 2)) for at in rng.integers(0, N, 16)
    )
    return 30 * sum(lines) + np.exp(-(((K - 5000) / 3000) ** 2))


def echoes(rng):
    return sum(rng.uniform(-1, 1) * np.sinc((K - at) / 25) * np.cos((K - at) * 0.6) for at in rng.integers(0, N, 6))


def earthquake(rng):
    ages = np.maximum(K - np.array([[2000], [3500]]), 0) / 400
    return filtered(*signal.butter(3, [0.02, 0.08], "band"))(rng, K) * ([1, 3] @ (ages * np.exp(-ages)))


def serial_data(rng):
    return signal.lfilter(*signal.bessel(3, 0.15), np.repeat(rng.integers(0, 2, N // 128), 128))


def soak_profile(rng):
    levels = np.repeat(rng.uniform(0, 1, N // 1024), 1024)
    return ndimage.uniform_filter1d(levels, 300)


def heavy_tails(rng, truth):
    return rng.standard_t(6, len(truth))


def breathing(rng, truth):
    return white(rng, truth) * (1.2 + np.sin(K / 800 + rng.uniform(0, 6)))


def gain_noise(rng, truth):
    return white(rng, truth) * (truth - truth.min() + truth.std())


SIGNALS = {
    make.__name__: make
    for make in (
        thermal_cycles, creep, gearbox, relaxation_oscillator, chaos, spectrum_lines, echoes, earthquake, serial_data,
        soak_profile,
    )
}  # fmt: skip
NOISES = {
    "chebyshev": filtered(*signal.cheby1(6, 0.5, 0.5)),
    "second_order": filtered([1], np.poly([0.5, 0.5])),
    "boxcar": filtered([1, 1, 1, 1], [1]),
    "rising_then_cut": filtered(*signal.zpk2tf([0.7, -1, -1], [-0.2 + 0.5j, -0.2 - 0.5j, 0], 1)),
    "heavy_tails": heavy_tails,
    "breathing": breathing,
    "gain_noise": gain_noise,
}
SUITES = {
    "held-out shapes": (SIGNALS, {"white": white}, (3, 10)),
    "held-out noise": ({name: SIGNALS[name] for name in ("creep", "gearbox", "chaos", "spectrum_lines")}, NOISES, (5,)),
    "held-out clean": (SIGNALS, {"white": white}, (100,)),
}
