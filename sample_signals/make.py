"""Make the sample files: `python sample_signals/make.py [FOLDER]`.

Each has the layout of a different kind of logger, and is written twice: with noise, and in `truth/` without.
"""

from __future__ import annotations

import sys
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy import signal, stats


class Noise:
    """Repeatable noise, or none."""

    def __init__(self, present: bool) -> None:
        self.present = present
        self._random = np.random.default_rng(0)

    def white(self, level: float, *shape: int) -> NDArray[np.float64]:
        return self.present * level * self._random.standard_normal(shape)

    def band_limited(self, level: float, samples: int) -> NDArray[np.float64]:
        """White noise after an anti-alias filter at half the Nyquist frequency."""
        filtered = signal.sosfilt(signal.butter(6, 0.5, output="sos"), self._random.standard_normal(samples))
        return np.asarray(self.present * level * filtered / filtered.std())


def strain_gauge(file: h5py.File, noise: Noise) -> None:
    """A beam loaded in three steps, with creep, then released. Packed 16-bit counts; the rate is an attribute."""
    rate = 1000.0
    t = np.arange(12_000) / rate
    strain = np.zeros_like(t)
    for moment, load in ((1.5, 120), (4.0, 150), (6.5, 90), (9.5, -345)):
        since = np.maximum(t - moment, 0)
        strain += load * (1 - 0.92 * np.exp(-since / 0.03) - 0.08 * np.exp(-since / 1.2))
    counts = (strain + noise.band_limited(6.0, t.size)) / 0.05
    dataset = file.create_dataset("strain", data=np.round(counts).astype(np.int16))
    dataset.attrs.update(units="µm/m", scale_factor=0.05, sampling_rate=rate)


def ring_down(file: h5py.File, noise: Noise) -> None:
    """Two accelerometers on a plate that is struck twice. One dataset of two columns; the interval is on the group."""
    interval = 1 / 8192
    t = np.arange(8192) * interval
    response = np.zeros((t.size, 2))
    for moment, force in ((0.08, 1.0), (0.58, 0.6)):
        since = np.maximum(t - moment, 0)
        for hertz, decay, shape in ((87, 0.12, (9, 5)), (243, 0.06, (4, -6)), (611, 0.025, (-2, 3))):
            response += force * np.outer(np.exp(-since / decay) * np.sin(2 * np.pi * hertz * since), shape)
    group = file.create_group("impact_test")
    group.attrs["dt"] = interval
    group["acceleration"] = (response + noise.white(0.5, *response.shape)).astype(np.float32)
    group["acceleration"].attrs["units"] = "m/s^2"


def thermocouple(file: h5py.File, noise: Noise) -> None:
    """An oven that heats, cycles and cools. Jittered timestamps, an outage, and readings lost as NaN."""
    t = 2.0 * np.arange(4000) + np.random.default_rng(1).normal(0, 0.05, 4000)
    t = t[(t < 3100) | (t > 3500)]
    heating = 160 * (1 - np.exp(-np.maximum(t - 200, 0) / 500))
    cycling = 1.5 * np.sin(2 * np.pi * t / 420) * heating / 160
    celsius = 22 + (heating + cycling) * np.exp(-np.maximum(t - 5600, 0) / 900)
    celsius = celsius + noise.white(0.6, t.size)
    celsius[700:712] = celsius[2500:2503] = np.nan
    file["time"], file["temperature"] = t, celsius.astype(np.float32)
    file["time"].attrs["units"] = "seconds since 2024-03-05 08:00:00"
    file["temperature"].attrs["units"] = "°C"
    file["heater_status"] = ((t > 200) & (t < 5600)).astype(np.uint8)


def chromatogram(file: h5py.File, noise: Noise) -> None:
    """Tailing peaks, two of them overlapping, on a drifting baseline. Time is a dimension scale in minutes."""
    minutes = np.arange(7200) / 600
    absorbance = 1.5 + 0.25 * minutes + 0.6 * np.sin(minutes / 2.5)
    for centre, width, area in (
        (1.4, 0.015, 2.2),
        (3.1, 0.025, 0.5),
        (5.0, 0.03, 4.0),
        (5.2, 0.03, 1.6),
        (8.7, 0.06, 1.1),
    ):
        absorbance += area * stats.exponnorm.pdf(minutes, 0.9, centre, width)
    file["retention_time"] = minutes
    file["retention_time"].attrs["units"] = "min"
    file["retention_time"].make_scale("retention_time")
    file["absorbance"] = (absorbance + noise.white(0.5, minutes.size)).astype(np.float32)
    file["absorbance"].attrs["units"] = "mAU"
    file["absorbance"].dims[0].attach_scale(file["retention_time"])


def make_all(folder: Path) -> None:
    (folder / "truth").mkdir(parents=True, exist_ok=True)
    for write in (strain_gauge, ring_down, thermocouple, chromatogram):
        for place, noisy in ((folder, True), (folder / "truth", False)):
            with h5py.File(place / f"{write.__name__}.h5", "w") as file:
                file.attrs["comment"] = "Synthetic sample for measdenoise"
                write(file, Noise(noisy))


if __name__ == "__main__":
    make_all(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
