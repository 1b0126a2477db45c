"""Error against latency, on the shapes of cases.py: `python benchmarks/live_error.py [--seed N] [--picture PNG]`.

The cases go through the monitor's own parts as channels, in blocks of about 32 samples with a preview after each.
Nothing is told the noise level. The peer is the exponential average whose gain is best for each case, given the truth.
"""

import argparse

import cases
import numpy as np
from scipy import signal

import measdenoise as md
from measdenoise.live.denoiser import Denoiser
from measdenoise.live.feed import Feed

SETTLING = 256  # samples that count for neither side
LAGS = np.array([0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024])


class Collector(md.Listener):
    def __init__(self, shape):
        self.newest, self.tracked, self.alarms = np.full(shape, np.nan), 0, []
        self.alarm = self.alarms.append

    def provisional(self, stretch):
        if stretch.stop > self.tracked:
            self.newest[:, stretch.start : stretch.stop], self.tracked = stretch.values, stretch.stop


def monitored(y, seed):
    """Each sample's value when it was the newest; the previews' values at each lag, and their samples; the alarms."""
    group, settings, seen = md.Group("cases", [f"{row}" for row in range(len(y))]), md.Settings(), Collector(y.shape)
    feed, denoiser = Feed(group, settings, (), 2.0, seen), Denoiser(group, settings, None)
    stops = np.unique([*np.random.default_rng(seed).integers(1, y.shape[1], y.shape[1] // 32), y.shape[1]])
    lagged = []
    for stop in stops:
        stretch = feed.accept(md.Block(group, y[:, feed.received : stop]), 0.0)
        feed.track()
        feed.pushed(stretch)
        for final in denoiser.push(stretch):
            feed.finalised(final)
        feed.previewed(preview := denoiser.preview())
        if stop > LAGS[-1] + SETTLING:
            lagged.append(preview.values[:, -1 - LAGS])
    return seen.newest, np.stack(lagged, axis=2), stops[-len(lagged) :] - 1 - LAGS[:, None], seen.alarms


def best_average(y, truth):
    averages = (
        signal.lfilter([gain], [1, gain - 1], y, zi=[(1 - gain) * y[0]])[0] for gain in np.geomspace(0.003, 1, 80)
    )
    return min(np.mean((each - truth)[SETTLING:] ** 2) for each in averages)


def typical(errors):
    return np.exp(np.mean(np.log(errors), axis=0))


def draw(path, at_lags, newest, average, batch):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7.5, 3.6), layout="constrained")
    axes.plot(LAGS, np.sqrt(at_lags), "o-", color="#0072B2", label="the engine’s value")
    axes.plot(0, np.sqrt(newest), "D", color="#E69F00", label="newest provisional value")
    axes.axhline(np.sqrt(average), color="#D55E00", linestyle="--", label="exponential average tuned with the truth")
    axes.axhline(np.sqrt(batch), color="0.4", linestyle=":", label="default latency")
    axes.set_xscale("symlog", linthresh=1, base=2, linscale=0.5)
    axes.set_xticks(LAGS, map(str, LAGS))
    axes.set(xlabel="later samples seen", ylabel="RMS error / noise level", ylim=(0, None), xlim=(-0.3, None))
    axes.legend(loc="center right", bbox_to_anchor=(1, 0.68))
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture")
    options = parser.parse_args()
    names, truth, y = map(np.array, zip(*cases.combine(*cases.SUITES["shapes"], options.seed), strict=True))
    tracked, lagged, samples, alarms = monitored(y, options.seed)
    newest, batch = (np.mean((values - truth)[:, SETTLING:] ** 2, axis=1) for values in (tracked, md.denoise(y).values))
    average = np.array([best_average(*pair) for pair in zip(y, truth, strict=True)])
    at_lags = np.mean((lagged - truth[:, samples]) ** 2, axis=2)
    for name, gain in zip(names, average / newest, strict=True):
        print(f"{name:30}{gain:7.3f}")
    gains = average / newest
    print(f"newest value over tuned average: {typical(gains):.2f}; better on {np.sum(gains > 1)} of {len(gains)}")
    for name, errors in (("tuned average", average), ("newest value", newest), ("batch", batch)):
        print(f"RMS error of the {name}: {typical(errors) ** 0.5:.3f}")
    print(
        "by later samples seen:",
        *(f"{lag}: {error**0.5:.3f}," for lag, error in zip(LAGS, typical(at_lags), strict=True)),
    )
    print("false noise alarms:", *(f"{names[int(alarm.name)]}@{alarm.sample}" for alarm in alarms if alarm.active))
    if options.picture:
        draw(options.picture, typical(at_lags), typical(newest), typical(average), typical(batch))


if __name__ == "__main__":
    main()
