"""Test signals with a known truth. Each suite yields (name, truth, noisy); the noise has unit variance."""

import zlib
from pathlib import Path

import numpy as np
import pywt
from scipy import ndimage, signal

N = 8192
K = np.arange(N)
RECORDINGS = Path(__file__).resolve().parents[2] / "shared" / "recordings"  # other people's data, so not in the project


def bell(centre, width):
    return np.exp(-0.5 * ((K - centre) / width) ** 2)


def drift(rng):
    return ndimage.gaussian_filter1d(rng.standard_normal(N), N / 60)


def step_response(rng):
    setpoint = np.zeros(N)
    for start in np.sort(rng.integers(N // 20, N, 7)):
        setpoint[start:] = rng.uniform(-1, 1)
    w = rng.uniform(0.02, 0.05)
    return signal.lfilter(*signal.bilinear([w * w], [1, w / 2, w * w]), setpoint)


def ring_down(rng):
    ages = np.maximum(K - rng.integers(0, N * 9 // 10, (5, 1)), 0)
    decay, frequency = rng.uniform(150, 500, (5, 1)), rng.uniform(0.1, 0.5, (5, 1))
    return (np.exp(-ages / decay) * np.sin(ages * frequency)).sum(0)


def tones(rng):
    return sum(a * np.sin(K * rng.uniform(0.02, 0.9) + rng.uniform(0, 6)) for a in (1, 0.5, 0.3, 0.2))


def chirp(rng):
    return signal.chirp(K, 0.0005, N, rng.uniform(0.04, 0.08))


def peaks(rng):
    return 0.2 * K / N + sum(rng.uniform(0.2, 1) * bell(c, rng.uniform(6, 60)) for c in rng.integers(0, N, 12))


def detector_pulses(rng):
    hits = np.zeros(N)
    hits[rng.integers(0, N, 15)] = rng.uniform(0.3, 1, 15)
    return signal.lfilter([1], np.poly(np.exp([-1 / 80, -1 / 4])), hits)


def pwm(rng):
    return signal.lfilter([0.5], [1, -0.5], signal.square(2 * np.pi * K / rng.uniform(500, 900), 0.3))


def heartbeat(rng):
    waves = [(0.15, -70, 12), (-0.12, -12, 4), (1, 0, 4.5), (-0.25, 12, 4), (0.3, 110, 22)]
    return sum(a * bell(beat + lag, w) for beat in np.cumsum(rng.normal(400, 25, 22)) for a, lag, w in waves)


def wander(rng):
    return signal.lfilter([1], np.poly([0.999, 0.95]), rng.standard_normal(N))


def machine_vibration(rng):
    """Broadband, yet signal: resonances rung by knocks and by a steady rumble."""
    force = 0.03 * rng.standard_normal(N)
    force[:: rng.integers(250, 400)] += 1
    poles = rng.uniform(0.96, 0.985, 5) * np.exp(1j * (np.linspace(0.25, 2.3, 5) + rng.uniform(-0.1, 0.1, 5)))
    return sum(signal.lfilter([1], [1, -pole], force).imag for pole in poles)


def classic(name):
    return lambda rng: pywt.data.demo_signal(name, N)[:N]


def recording(name):
    return lambda rng: np.load(RECORDINGS / f"{name}.npy")[: 2 * N].astype(float)


def white(rng, truth):
    return rng.standard_normal(len(truth))


def filtered(b, a):
    return lambda rng, truth: signal.lfilter(b, a, rng.standard_normal(len(truth) + 500))[500:]


def rising(rng, truth):
    return white(rng, truth) * np.linspace(0.2, 2, len(truth))


def quantised(rng, truth):
    return 2.5 * np.round((truth + 0.7 * white(rng, truth)) / 2.5) - truth


def recorded_noise(name):
    def draw(rng, truth):
        noise = np.load(RECORDINGS / f"{name}.npy").astype(float)
        start = rng.integers(len(noise) - len(truth))
        return signal.detrend(noise[start : start + len(truth)])

    return draw


SHAPES = {name.lower(): classic(name) for name in ("Blocks", "Bumps", "HeaviSine", "Doppler")} | {
    f.__name__: f
    for f in (
        drift,
        step_response,
        ring_down,
        tones,
        chirp,
        peaks,
        detector_pulses,
        pwm,
        heartbeat,
        wander,
        machine_vibration,
    )
}
REAL = {
    name: recording(name)
    for name in (
        "ecg_ptb_v3",
        "blood_pressure_abp",
        "respiration",
        "ac_current_phase_a",
        "patch_clamp_spikes",
        "rc_step_response",
        "gc_fid_chromatogram",
        "tide_gauge",
        "audio_trumpet",
    )
}
WHITE = {"white": white}
NOISES = {
    "ar1": filtered([1], [1, -0.7]),
    "antialias_0.4": filtered(*signal.butter(4, 0.4)),
    "antialias_0.8": filtered(*signal.ellip(8, 0.1, 80, 0.8)),
    "rising": rising,
    "quantised": quantised,
    "amplifier": recorded_noise("patch_amp_baseline"),
    "accelerometer": recorded_noise("imu_accel_at_rest"),
}


def combine(signals, noises, ratios, seed):
    """Every signal with every noise at every ratio of signal to noise standard deviation.

    Cases whose recording is absent are left out.
    """
    for shape, make_signal in signals.items():
        for kind, make_noise in noises.items():
            for ratio in ratios:
                name = f"{shape}/{kind}/{ratio}"
                rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
                try:
                    truth = make_signal(rng)
                    truth = (truth - truth.mean()) / truth.std() * ratio
                    noise = make_noise(rng, truth)
                except FileNotFoundError:
                    continue
                yield name, truth, truth + noise / noise.std()


def pick(*names):
    return {name: (SHAPES | REAL)[name] for name in names}


SUITES = {
    "shapes": (SHAPES, WHITE, (3, 10)),
    "recordings": (REAL, WHITE, (2, 6)),
    "noise": (pick("drift", "step_response", "ring_down", "peaks", "heartbeat", "gc_fid_chromatogram"), NOISES, (5,)),
    "clean": (pick("blocks", "doppler", "tones", "heartbeat", "wander", "respiration", "audio_trumpet"), WHITE, (100,)),
}
