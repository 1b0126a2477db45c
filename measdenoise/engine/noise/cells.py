"""What each cell learns from its context: above all the steady spectrum, without transients and spectral lines."""

from __future__ import annotations

import math

import numpy as np

from measdenoise.arraytypes import Array, Doubles, Mask, Record
from measdenoise.engine.compiled import compiled, compiled_in_place, inner
from measdenoise.engine.lanes import LANES, like, load, local, logarithm, total
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise import roughness
from measdenoise.engine.noise.dependence import LAW, fit_law
from measdenoise.engine.noise.floor import hidden_by_lines, noise_floor
from measdenoise.engine.noise.frames import FRAME, HOP, LONG_FRAME, PROBE_STEP, Frames, read_long_frames
from measdenoise.engine.noise.model import (
    BANDS,
    BEHIND,
    CELL,
    GROUPS,
    QUIETEST_BAND,
    SLOT,
    band_response,
    context_of,
    temper,
)
from measdenoise.engine.noise.quantisation import Steps, rounding
from measdenoise.engine.noise.roughness import Slots
from measdenoise.engine.noise.trimming import READING_ERROR, first_inverse, trimmed_mean
from measdenoise.engine.products import padded
from measdenoise.engine.soft import TINY, ramp
from measdenoise.engine.windows import tile

CHANCE_DEPTH, COMB_DEPTH = 1.5, 2.5  # in log power, between the lines; a changing level too gives less
PROBE_DEPTH = 0.9  # the same by one long frame, which in noise gives about 0.35
WITH_LINES, WITHOUT_LINES = 0.7, 0.3  # in log power, for one band
BURST, VALUE_OVER_NOISE = 0.8, 1.5  # how far the signal moves, over how far that moves the noise's level

MODEL = np.dtype(
    [
        ("error", float),  # of the steady spectrum, relative; 0 if there are no frames
        ("hidden", float),  # the belief that spectral lines could hide the floor
        ("lined", float),  # 1 if that, or a comb of lines, makes long frames worth reading
        ("variance", float),  # of the floor
        ("believed", float),  # the share of it
        ("spectrum", float, BANDS),
        ("curvature", float),  # the variance of its second differences, as a multiple of its own
        ("typical", float),  # the floor's geometric mean
        ("weights", float, BANDS),  # on a frame's readings, so that each group of the floor's sums to `typical`
        ("bands", float, GROUPS),  # that have a say in each group
        ("least", float),  # the variance that rounding gives
        ("bias", float),  # and its squared bias
        ("law", LAW),
    ]
)

_CURVATURE_RESPONSE = band_response(np.array([[1.0], [-2], [1]]))[:, 0].copy()


def blank_cells(layout: Layout, steps: Steps) -> Array:
    """Models (rows × cells) of white noise of no power. The wanted ones know what a coarse converter does."""
    cells = np.zeros((layout.rows, -(-layout.length // CELL)), MODEL)
    cells["spectrum"] = 1
    _round(steps, layout.first // CELL, -(-layout.last // CELL), cells)
    return cells


def learn_cells(y: Doubles, layout: Layout, frames: Frames, slots: Slots, cells: Array) -> None:
    """Fill in the wanted cells."""
    first, last = layout.first // CELL, -(-layout.last // CELL)
    if _steady(frames, first, last, layout.origin, cells):
        windows = tile(layout.widened(BEHIND), LONG_FRAME, 1)
        wanted = _in_contexts(cells["lined"] > 0, LONG_FRAME, padded(layout.length, LONG_FRAME))
        row, position = np.divmod(windows.starts, layout.length)
        read_long_frames(y, layout, windows.only(wanted[row, position // LONG_FRAME]), frames.fine)
    if _learn(frames, slots, first, last, cells):
        # Curvature also follows sharp peaks, so finer differences must agree that the noise follows the value.
        finer = Slots(*np.empty((len(Slots._fields), *slots.value.shape)))
        suspects = np.flatnonzero(_in_contexts(cells["law"]["belief"] > 0, SLOT, layout.length))
        finer.measure(y, layout, suspects, roughness.SIXTH, roughness.MIDDLE)
        _confirm(slots.value, finer.roughness, cells)
    if not cells["typical"][:, first:last].all():
        _bound(y, layout, first, last, cells)


@compiled_in_place
def _round(steps: Steps, first: int, last: int, cells: Array) -> None:
    for row in range(len(cells)):
        for k in range(first, last):
            cell, near = cells[row, k], context_of(k, SLOT)
            cell["least"], cell["bias"] = rounding(
                steps.largest[row, near], steps.flicker[row, near], steps.share[row, near]
            )


@compiled_in_place
def _steady(frames: Frames, first: int, last: int, origin: int, cells: Array) -> bool:
    """Put the short frames' steady power into `spectrum`. Returns whether any cell is `lined`."""
    count, any_lined = local(BANDS, np.float64), False
    for row in range(len(cells)):
        for k in range(first, last):
            cell, share, seen = cells[row, k], frames.share[row, context_of(k, HOP)], 0.0
            for i in range(len(share)):
                seen += share[i]
            if seen:
                trimmed_mean(frames.roots[row], HOP, k, cell["spectrum"], count)
                cell["error"] = READING_ERROR / math.sqrt(max(seen, 1.0))
                cell["hidden"] = hidden_by_lines(cell["spectrum"], cell["error"])
                if frames.share.shape[1] * HOP >= LONG_FRAME:
                    cell["lined"] = cell["hidden"] > 0 or _may_be_a_comb(frames.fine[row], k, origin, cell["spectrum"])
                any_lined |= cell["lined"] > 0
    return any_lined


@inner
def _may_be_a_comb(fine: Array, cell: int, origin: int, power: Doubles) -> bool:
    """Unless some long frames are there, and none lies far below the short ones."""
    near, probed = context_of(cell, 1), False
    for start in range(near.start + -(origin + near.start) % PROBE_STEP, min(near.stop, len(fine) * FRAME), PROBE_STEP):
        probe, depth = fine[start // FRAME : (start + LONG_FRAME) // FRAME], like(power, 0)
        if probe[0, 0] > 0:
            for at in range(0, BANDS, LANES):
                inverse = like(power, first_inverse(probe, at))
                depth += logarithm(load(power, at) * (inverse * inverse) * (inverse * inverse) + TINY)
            if total(depth) > PROBE_DEPTH * BANDS:
                return True
            probed = True
    return not probed


@compiled_in_place
def _learn(frames: Frames, slots: Slots, first: int, last: int, cells: Array) -> bool:
    """Returns whether the noise may follow the value anywhere."""
    power, lines, touching = local(BANDS, np.float64), local(BANDS, np.float64), local(BANDS, np.float64)
    any_law = False
    for row in range(len(cells)):
        for k in range(first, last):
            cell, law = cells[row, k], cells[row, k]["law"]
            fit_law(slots.value[row, context_of(k, SLOT)], slots.roughness[row, context_of(k, SLOT)], law)
            # A burst of vibration moves the slots' means too, but by less than its own size.
            law["belief"] *= ramp(law["width"] * math.sqrt(6) / (law["swing"] + TINY), BURST, VALUE_OVER_NOISE)
            any_law |= law["belief"] > 0
            if not cell["error"]:
                continue
            for band in range(BANDS):
                power[band], lines[band] = cell["spectrum"][band], 0
            if cell["lined"]:
                _leave_out_lines(frames.fine[row], k, cell, power, lines)
            fast, count, within = frames.fast[row, context_of(k, HOP)], 0.0, 0.0
            for i in range(len(fast)):
                count, within = count + (fast[i] > 0), within + fast[i]
            variance = law["width"] * law["width"] + within / count  # between slots, plus what is faster than a slot
            cell["believed"] = noise_floor(power, cell["error"], variance, cell["spectrum"], touching)
            _describe(cell, touching, lines)
    return any_law


@inner
def _leave_out_lines(fine: Array, k: int, cell: Record, power: Doubles, lines: Doubles) -> None:
    """Lower the `power` to that between spectral lines, and give the log of how much."""
    between, count, error, depth = local(BANDS, power), local(BANDS, power), cell["error"], 0.0
    trimmed_mean(fine, FRAME, k, between, count)
    for band in range(BANDS):
        if power[band] > between[band] * (1 + error):
            drop = math.log((power[band] + TINY) / (between[band] + TINY))
            doubt = math.sqrt(error * error + READING_ERROR**2 / max(count[band], 1.0))
            lines[band] = drop * ramp(drop / doubt, 1.5, 3.0)
            depth += lines[band] / BANDS
    # A comb of lines can look flat, and then shows only by its depth.
    belief = max(cell["hidden"], ramp(depth, CHANCE_DEPTH, COMB_DEPTH))
    for band in range(BANDS):
        lines[band] *= belief
        power[band] *= math.exp(-lines[band]) if lines[band] else 1.0


@inner
def _describe(cell: Record, touching: Doubles, lines: Doubles) -> None:
    """Fill in the rest from the floor, which `spectrum` holds."""
    floor, size = cell["spectrum"], BANDS // GROUPS
    mean = top = curvature = logs = 0.0
    for band in range(BANDS):
        mean, top = mean + floor[band] / BANDS, max(top, floor[band])
        curvature += floor[band] * _CURVATURE_RESPONSE[band]
        logs += math.log(floor[band] / floor[0]) if floor[band] != floor[0] else 0.0
    cell["variance"], cell["curvature"], cell["typical"] = mean, curvature / mean, floor[0] * math.exp(logs / BANDS)
    for band in range(BANDS):
        # Short frames cannot see between lines. Deep in a stop band there is leakage from the signal, and no noise.
        touching[band] *= ramp(lines[band], WITH_LINES, WITHOUT_LINES)
        touching[band] *= ramp(floor[band] / top, QUIETEST_BAND / 3, QUIETEST_BAND)
        cell["bands"][band // size] += touching[band]
    for band in range(BANDS):
        count = cell["bands"][band // size]
        cell["weights"][band] = touching[band] / count * (cell["typical"] / floor[band]) if count else np.nan
    temper(floor)


@compiled
def _in_contexts(chosen: Mask, step: int, length: int) -> Mask:
    """Which entries, one every `step` samples, lie in the context of a chosen cell (rows × time)."""
    inside = np.zeros((len(chosen), length // step), np.bool_)
    for row in range(len(chosen)):
        for k in range(chosen.shape[1]):
            near = inside[row, context_of(k, step)]
            for i in range(len(near) * chosen[row, k]):
                near[i] = True
    return inside


@compiled_in_place
def _confirm(values: Doubles, finer: Doubles, cells: Array) -> None:
    for row in range(len(cells)):
        for k in range(cells.shape[1]):
            cell = cells[row, k]
            law = cell["law"]
            hinted = law["belief"]
            if hinted > 0:
                fit_law(values[row, context_of(k, SLOT)], finer[row, context_of(k, SLOT)], law)
                law["belief"] = min(law["belief"], hinted)


@compiled_in_place
def _bound(y: Doubles, layout: Layout, first: int, last: int, cells: Array) -> None:
    """Where stretches are too short for a frame, the differences between samples limit the noise. None is believed."""
    low = 0
    for row in range(len(cells)):
        for k in range(first, last):
            cell, near = cells[row, k], context_of(k, 1)
            start, stop = row * layout.length + near.start, row * layout.length + min(near.stop, layout.length)
            while low < len(layout.end) and layout.end[low] <= start:
                low += 1
            energy, count, previous, segment = 0.0, 0, 0.0, low
            while not cell["typical"] and segment < len(layout.end) and layout.begin[segment] < stop:
                for i in range(max(layout.begin[segment], start), min(layout.end[segment], stop)):
                    energy, count, previous = energy + (y[i] - previous) ** 2 * (count > 0), count + 1, y[i]
                segment += 1
            if count > 1:
                cell["variance"] = energy / (2 * (count - 1))
