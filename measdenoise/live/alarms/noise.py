"""Alarms for a jump in the noise level. A fall counts too: a sensor may have come off.

The engine's level alone is no evidence. On a broadband signal it moves with the engine's doubt, and on noise-free data
it is rounding error. So the raw samples must confirm a jump, by the floor under their spectrum.

Nor does the engine follow every rise, since in doubt it removes less. So its level counts as at least that of the white
noise which the raw samples prove. Levels and floors are compared as logarithms.
"""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from measdenoise.data.arraytypes import Doubles
from measdenoise.data.result import DIAGNOSTIC_STEP, Diagnostics
from measdenoise.live.events import Alarm, Stretch
from measdenoise.live.source import Group

FRAME = DIAGNOSTIC_STEP  # The raw samples are measured in frames of this length, one for each level of the engine.
# Of one stretch, no more frames and values than these are measured, unless that leaves fewer than LASTING frames.
MOST_FRAMES = 128
MOST_VALUES = 2**17
LASTING = 5  # A level must hold for this many frames.
MEMORY = 16_384  # A new level becomes the usual one over this many samples.
GREATEST_WEIGHT = 0.25  # One frame moves the usual level at most this share of the way.
STEADY = math.log(2.5)  # The floors of noise lie within this factor. Their logarithm has a standard deviation of 0.16.
EXPLAINED = math.log(3)  # A floor this far above the engine's level is signal.
ROUNDING = 0.45  # A floor below this share of the samples' resolution may be rounding, which alone gives 0.29.
FLOAT_ERROR = 8  # A difference below this many spacings of float64 is an error of arithmetic.
SCATTER = 1.25  # By chance, a frame may seem to prove this many times the white noise that it holds.
MOSTLY = 0.8
FURTHEST = 10  # The usual logarithm is kept this near the present one, so that it recovers from exact zeros.
LOG_OF_ZERO = -690  # Levels are kept above 1e-300, so a logarithm below this stands for zero.

_TAPER = np.kaiser(FRAME, 16)
_TAPER /= math.sqrt(math.log(2) * _TAPER @ _TAPER)  # White noise of level σ then has a median amplitude of σ.
_MEDIAN_BEND = 0.6745 * math.sqrt(70)  # This is the median size of the fourth differences of unit white noise.


class NoiseWatch:
    """Watches the noise of one group. `active` says which channels have their alarm raised."""

    def __init__(self, group: Group, factor: float | None, period: float | None) -> None:
        count = len(group.channels)
        self._group = group
        self._jump = factor and math.log(factor)
        self._period = period
        self._unframed = Stretch(group, 0, np.empty((count, 0)))  # These samples do not fill a frame yet.
        self._frames: deque[tuple[int, Doubles]] = deque()  # These are measured, and wait for the engine's level.
        self._recent: deque[Doubles] = deque(maxlen=LASTING)  # Each has logarithms of the level, floor and rounding.
        self._starts: deque[int] = deque(maxlen=LASTING)  # The recent frames begin at these samples.
        self._usual = np.full((2, count), np.nan)  # The rows are logarithms of the usual level and the usual floor.
        self._noisy_share = np.zeros(count)  # Each channel has lately shown plain noise for this share of the time.
        self._watched = np.zeros(count, int)  # This counts the comparisons in which each channel had values.
        self._judged = 0
        self.active = np.zeros(count, bool)

    def take(self, raw: Stretch) -> None:
        """Measure the frames that these samples complete."""
        if not self._jump:
            return
        before = self._unframed if self._unframed.stop == raw.start else raw.part(raw.start, raw.start)
        starts = range(before.start + -before.start % FRAME, raw.stop - FRAME + 1, FRAME)
        most = min(max(MOST_VALUES // (FRAME * len(raw.values)), LASTING), MOST_FRAMES)

        def between(start: int, stop: int) -> Doubles:
            return np.hstack([each.part(start, stop).values for each in (before, raw)], dtype=np.float64)

        if chosen := starts[:: len(starts) // most + 1]:
            measured = _measure(np.array([between(start, start + FRAME) for start in chosen]), self._period)
            self._frames.extend(zip(chosen, measured, strict=True))
        rest = max(raw.stop - raw.stop % FRAME, before.start)
        self._unframed = Stretch(raw.group, rest, between(rest, raw.stop))

    def judge(self, found: Diagnostics, stop: int) -> Iterator[Alarm]:
        """Judge the frames before sample `stop`. The levels of later ones rest on too few samples as yet."""
        while self._frames and self._frames[0][0] < min(stop, found.sample[-1] + 1):
            sample, (white, floor, rounding) = self._frames.popleft()
            if sample >= found.sample[0]:
                level = np.maximum(found.noise[:, np.searchsorted(found.sample, sample)], white)
                level = np.where(floor == 0, 0, level)  # The engine keeps its level across a stuck reading.
                self._recent.append(np.log(np.clip([level, floor, rounding], 1e-300, 1e300)))
                self._starts.append(sample)
                if len(self._recent) == LASTING:
                    yield from self._compare(sample)

    def _compare(self, sample: int) -> Iterator[Alarm]:
        """Compare the recent frames, of which the last begins at `sample`, with what is usual, and update that."""
        jump = self._jump or math.inf
        recent = np.sort(self._recent, axis=0)
        level, floor, rounding = recent[LASTING // 2]
        # Like `usual`, each of these has one row for the level and one for the floor.
        least, now, most = recent[0, :2], recent[LASTING // 2, :2], recent[-1, :2]
        known = ~np.isnan(most).any(0)
        floor_is_steady = most[1] - least[1] < STEADY
        is_noise = known & floor_is_steady & (floor > rounding) & (floor - level < EXPLAINED)
        usual = np.where(np.isnan(self._usual) & known, now, self._usual)
        rise = level - usual[0]
        rose = is_noise & (rise > jump) & (least - usual > jump / 2).all(0)
        fell = (self._noisy_share > MOSTLY) & (-rise > jump) & (usual - most > jump / 2).all(0)
        is_back = np.abs(rise) < jump / 2
        active = np.where(self.active, ~is_back, rose | fell)
        for row in np.flatnonzero(active != self.active).tolist():
            story = f"{'rose' if rose[row] else 'fell'} from {_level(usual[0, row]):.3g} to"
            yield self._alarm(row, bool(active[row]), story, self._starts[0], _level(level[row]))
        self._watched += known
        weight = min((sample - self._judged) / MEMORY, GREATEST_WEIGHT) if self._judged else 0
        usual = np.where(is_noise, np.maximum(usual, now - FURTHEST), usual)
        self._usual = usual + known * weight * np.nan_to_num(now - usual).clip(-FURTHEST, FURTHEST)
        self._noisy_share += known * (is_noise - self._noisy_share) * np.maximum(weight, 1 / (self._watched + 1))
        self.active = active
        self._judged = sample

    def _alarm(self, row: int, active: bool, story: str, sample: int, level: float) -> Alarm:
        name, unit = self._group.channels[row], self._group.units[row] or ""
        message = f"the noise of {name} {story if active else 'is steady at'} {level:.3g} {unit}".rstrip()
        return Alarm("noise", name, active, message, time.time(), sample, level)


def _level(logarithm: float) -> float:
    return math.exp(logarithm) if logarithm > LOG_OF_ZERO else 0.0


def _measure(frames: Doubles, period: float | None) -> Doubles:
    """Measure frames × channels × samples, and return frames × 3 × channels.

    The three are the white noise that is proven, the floor under the spectrum, and the floor that rounding explains.
    Small holes are filled in place.
    """
    rows, numbers = frames.reshape(-1, FRAME), np.arange(FRAME)
    present = np.isfinite(rows)
    for row in np.flatnonzero(~present.all(1) & (present.mean(1) > MOSTLY)):
        rows[row] = np.interp(numbers, numbers[present[row]], rows[row, present[row]])
    with np.errstate(invalid="ignore", over="ignore"):
        frames = np.unwrap(frames, period=period) if period else frames
        floor = np.median(np.abs(np.fft.rfft((frames - frames[..., FRAME // 2, None]) * _TAPER)), -1)
        bends = np.abs(np.diff(frames, 4))
        least = FLOAT_ERROR * np.spacing(np.abs(frames).max(-1))
        resolution = np.where(bends > least[..., None], bends, np.inf).min(-1)
        # Pulses raise the floor but not the typical difference, and fast tones do the opposite.
        white = np.minimum(floor, np.median(bends, -1) / _MEDIAN_BEND) / SCATTER
    return np.stack([white, floor, np.maximum(ROUNDING * resolution, least)], axis=1)
