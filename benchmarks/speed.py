"""Print the speed table: millions of samples a second, interleaved with the peers, best of several rounds."""

import time

import numpy as np
import peers
from scipy import signal
from skimage.restoration import denoise_wavelet

import measdenoise as md

SAMPLES = 1 << 22
ROUNDS = 3


def varied_signal(n, seed=0):
    """Stretches of different bandwidth with steps between them, so that no single path does all the work."""
    rng = np.random.default_rng(seed)
    stretches = n // 4096 + 1
    phase = np.cumsum(np.repeat(10 ** rng.uniform(-3, -0.5, stretches), 4096)[:n])
    return (3 * np.sin(phase) + np.repeat(rng.normal(0, 3, stretches), 4096)[:n] + rng.standard_normal(n)).astype("f4")


def rates(work):
    """`work` maps a name to a function and the samples that it handles."""
    best = dict.fromkeys(work, 0.0)
    for _ in range(ROUNDS):
        for name, (function, samples) in work.items():
            start = time.perf_counter()
            function()
            best[name] = max(best[name], samples / (time.perf_counter() - start) / 1e6)
    return best


def streamed(y, chunk, method):
    stream = md.Stream(method=method)
    for start in range(0, y.shape[-1], chunk):
        stream.push(y[..., start : start + chunk])
    stream.flush()


def our_work(y, method):
    rng, part = np.random.default_rng(1), y[: 1 << 19]
    inputs = {
        "4e6 samples, float32": (y, {}),
        "one thread": (y, {"threads": 1}),
        "int16": ((100 * y).astype("i2"), {}),
        "a signal 1000 times its noise": (y + 1000 * np.sin(np.arange(len(y)) / 300), {}),
        "band-limited noise": (signal.lfilter(*signal.butter(4, 0.4), y), {}),
        "64 channels, time first": (y.reshape(64, -1).T.copy(), {"axis": 0}),
        "4,096 channels": (y.reshape(4096, -1), {}),
        "with `std`": (y, {"std": True}),
        "with a derivative": (y, {"derivative": 1}),
        "1% scattered NaN": (np.where(rng.random(len(y)) < 0.01, np.nan, y), {}),
        "even timestamps": (y, {"t": np.arange(len(y)) * 1000}),
        "uneven timestamps": (part, {"t": np.cumsum(rng.exponential(1, len(part)))}),
        "1,000 samples": (y[:1000], {}),
    }
    work = {
        name: (lambda x=x, more=more: md.denoise(x, method=method, **more), x.size)
        for name, (x, more) in inputs.items()
    }
    return work | {
        "stream, 64 channels × 1,000 a push": (lambda: streamed(y[: 1 << 21].reshape(64, -1), 1000, method), 1 << 21),
        "stream, one sample a push": (lambda: streamed(y[:30_000], 1, method), 30_000),
    }


def main():
    y = varied_signal(SAMPLES)
    rivals = {
        "Savitzky-Golay, fixed (51, 3)": (lambda: signal.savgol_filter(y, 51, 3), len(y)),
        "wavelet shrinkage, plain": (lambda: denoise_wavelet(y, wavelet="sym8"), len(y)),
        "wavelet shrinkage, shift-invariant": (lambda: peers.invariant_wavelet(y[: 1 << 20]), 1 << 20),
        "Whittaker, cross-validated": (lambda: peers.whittaker_cv(y[: 1 << 15]), 1 << 15),
    }
    ours = {method: our_work(y, method) for method in ("gcv", "adaptive")}
    found = rates(rivals | {(method, name): job for method, work in ours.items() for name, job in work.items()})
    print("| Peer | MS/s |\n|---|---|")
    for name in rivals:
        print(f"| {name} | {found[name]:.3g} |")
    print("\n| Input | `gcv` | `adaptive` |\n|---|---|---|")
    for name in ours["gcv"]:
        print(f"| {name} | {found['gcv', name]:.3g} | {found['adaptive', name]:.3g} |")


if __name__ == "__main__":
    main()
