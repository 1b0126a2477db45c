"""Score a denoiser on the Gaussian study of Xing, Carbonetto and Stephens (SMASH).

1024 samples at t = 1/n..1, noise sd = sd(signal) / SNR, score = 1e4 * sum(error^2) / sum(signal^2).
BEST is the lowest mean of any method that was not told the noise level, signal by signal, from the
authors' results file (stephenslab/smash-paper, output/dscr.RData). No single method reaches all of it.
"""

import numpy as np

BEST = {  # at SNR 1 and SNR 3
    "spikes": (53.93, 9.49),
    "bumps": (144.61, 17.30),
    "blocks": (63.03, 7.22),
    "doppler": (50.78, 9.11),
    "angles": (45.28, 7.84),
    "blip": (22.98, 3.29),
    "corner": (7.07, 1.09),
}


def stretch(f, low, high):
    return low + (high - low) * (f - f.min()) / np.ptp(f)


def signals():
    t = np.arange(1, 1025) / 1024
    offset = t[:, None] - [0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81]
    widths = np.array([5, 5, 6, 10, 10, 30, 10, 10, 5, 8, 5]) / 1000
    spikes = np.exp(-np.array([500, 2e3, 8e3, 16e3, 32e3]) * (t[:, None] - [0.23, 0.33, 0.47, 0.69, 0.83]) ** 2)
    bumps = (1 + abs(offset) / widths) ** -4 @ [4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2]
    angles = np.interp(t, [0, 0.15, 0.2, 0.5, 0.6, 0.65, 0.85, 1], [0.5, 0.8, 0.2, 0.2, 0.8, 0.3, 0.2, 0.5])
    late = t > 0.8
    corner = np.select(
        [t <= 0.5, ~late], [623.87 * t**3 * (1 - 2 * t), 187.161 * (0.125 - t**3) * t**4], 3708.470441 * (t - 1) ** 3
    )
    return {
        "spikes": (1 + spikes @ [0.75, 1.5, 3, 2.25, 0.5]) / 5,
        "bumps": (1 + 0.594 * bumps) / 5,
        "blocks": stretch(np.heaviside(offset, 0.5) @ [4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2], 0.2, 0.8),
        "doppler": stretch(np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05)), 0.2, 0.8),
        "angles": (0.6 * (5 * angles / np.ptp(angles) - 1.6) + 0.9580431) / 5,
        "blip": 0.32 + 0.6 * (t - late) + 0.3 * np.exp(-100 * (t - 0.3 - late) ** 2),
        "corner": stretch(corner, 0.2, 0.8),
    }


def gains(denoise, seed=0, draws=30):
    rng = np.random.default_rng(seed)
    for name, f in signals().items():
        for snr, best in zip((1, 3), BEST[name], strict=True):
            fits = [denoise(f + f.std() / snr * rng.standard_normal(len(f))) for _ in range(draws)]
            ours = 1e4 * np.mean((np.array(fits) - f) ** 2) / np.mean(f**2)
            yield best / ours
