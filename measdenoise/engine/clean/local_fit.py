"""Small full networks on the samples that exist, wherever they lie. They bridge holes and resample uneven records.

These are the only fits that cannot share a basis, so they are kept short and made only where they are needed. The
candidates are solved side by side, one in each lane.
"""

from __future__ import annotations

import math

import numpy as np

from measdenoise.data.arraytypes import Array, Doubles, Indices, Marks, Mask
from measdenoise.engine.blocks.layout import Layout
from measdenoise.engine.blocks.marks import UNUSABLE
from measdenoise.engine.blocks.soft import TINY, nearness
from measdenoise.engine.simd.compiled import compiled, compiled_in_place, inlined, inner
from measdenoise.engine.simd.lanes import (
    LANES,
    Lanes,
    like,
    load,
    local,
    local_rows,
    logarithm,
    lowest,
    store,
    total,
    where,
)
from measdenoise.engine.simd.workspace import working

SAMPLES = 24
REACH = 96  # samples further than this from the anchor are left out
WIDEST = 6.0  # mean sample spacings; each narrower Gaussian is half as wide, and so the last one's fourth power
# Candidates run from a straight line through noise to the interpolation of a clean, fast signal.
HALVINGS = np.repeat([0.0, 1, 2], [8, 5, 3])
LAMBDAS = np.array([30, 1, 0.1, 1e-2, 1e-4, 1e-6, 1e-8, 1e-10, 0.3, 1e-2, 1e-4, 1e-7, 1e-10, 0.05, 1e-3, 1e-6])
TREND_VARIANCE = 100.0  # large enough to leave a straight line almost free
OVERSHOOT = 0.25  # of the samples' range; in a wide gap an interpolation can swing far beyond it
EVIDENCE_REACH = 8.0  # candidates within this much of the best log evidence are averaged

_ROOM = 2 * LANES  # for a number for each sample
_COLUMN = SAMPLES * LANES  # for lanes for each sample
_TRIANGLE = (SAMPLES + 4) * (SAMPLES + 5) // 2 * LANES
_LOWEST_EXPONENT, _SQUARINGS = -20, 6
_EXPONENTIAL = np.array([1 / math.factorial(k) for k in range(11, -1, -1)])


def estimate_at(
    samples: Indices, shifted: bool | Mask, anchors: Indices, y: Doubles, shifts: Doubles | None, marks: Marks,
    layout: Layout,
) -> Doubles:  # fmt: skip
    """The signal at each sample, from the usable ones nearest to its anchor in that anchor's segment.

    Sample i lies at i + shifts[i], and the estimate is for i + shifted·shifts[i]. Equal anchors share a fit if they
    come together.
    """
    shifts = y[:0] if shifts is None else shifts
    targets = samples - anchors + (shifted * shifts[samples] if len(shifts) else 0.0)
    bounds, offsets, patterns = _neighbours(anchors, marks, layout.begin, layout.end)
    # Holes among even samples show few patterns, and fits with the same pattern share their matrices.
    order = np.arange(len(patterns)) if len(shifts) else patterns.argsort()
    found = np.empty(len(samples))
    _estimate(order, bounds, anchors, offsets, targets, y, shifts, working("factors", _TRIANGLE), found)
    return found


@compiled
def _neighbours(anchors: Indices, marks: Marks, begin: Indices, end: Indices) -> tuple[Indices, Array, Indices]:
    """Where each fit's anchors begin; its samples' offsets, and last their number; and a hash of those."""
    bounds, fits, segment = np.empty(len(anchors) + 1, np.intp), 0, 0
    for k in range(len(anchors)):
        if k == 0 or anchors[k] != anchors[k - 1]:
            bounds[fits], fits = k, fits + 1
    bounds[fits] = len(anchors)
    offsets, patterns, before = np.empty((fits, SAMPLES + 1), np.int8), np.zeros(fits, np.intp), local(_ROOM, np.int8)
    for k in range(fits):
        anchor = anchors[bounds[k]]
        while segment + 1 < len(begin) and begin[segment + 1] <= anchor:
            segment += 1
        count, at = 0, anchor - 1
        while count < SAMPLES and at >= max(begin[segment], anchor - REACH):
            before[count] = at - anchor
            count += not marks[at] & UNUSABLE
            at -= 1
        after, at = 0, anchor
        while after < SAMPLES - min(count, SAMPLES // 2) and at < min(end[segment], anchor + REACH):
            offsets[k, after] = at - anchor
            after += not marks[at] & UNUSABLE
            at += 1
        count = min(count, SAMPLES - after)
        for i in range(count + after - 1, -1, -1):
            offsets[k, i] = offsets[k, i - count] if i >= count else before[count - 1 - i]
            patterns[k] = patterns[k] * 257 + offsets[k, i]
        offsets[k, SAMPLES] = count + after
    return bounds, offsets, patterns


@compiled_in_place
def _estimate(
    order: Indices, bounds: Indices, anchors: Indices, offsets: Array, targets: Doubles, y: Doubles, shifts: Doubles,
    factors: Doubles, found: Doubles,
) -> None:  # fmt: skip
    """Make the fits in this `order`, and fill in what is `found` at each one's `targets`."""
    inputs, values, volumes = local(_ROOM, y), local(_ROOM, y), local(LANES, y)
    inverses, weights, factorised = local(_COLUMN, y), local_rows(3, _ROOM, y), 0
    for i in range(_ROOM):
        inputs[i] = 0
    for k in order:
        anchor, n = anchors[bounds[k]], offsets[k, SAMPLES]
        if not n:  # nothing but outliers within reach
            for target in range(bounds[k], bounds[k + 1]):
                found[target] = y[anchor]
            continue
        for i in range(n):
            values[i] = offsets[k, i] + (shifts[anchor + offsets[k, i]] if len(shifts) else 0.0)
        middle, spacing = (values[0] + values[n - 1]) / 2, max((values[n - 1] - values[0]) / max(n - 1, 1), 1.0)
        same = factorised == n
        for i in range(n):
            position = (values[i] - middle) / spacing
            same, inputs[i] = same and inputs[i] == position, position
        if not same:
            _factorise(inputs, n, factors, inverses, volumes)
            factorised = n
        first, mean, low, high = y[anchor + offsets[k, 0]], 0.0, 0.0, 0.0
        for i in range(n):
            values[i] = y[anchor + offsets[k, i]] - first
            mean, low, high = mean + values[i] / n, min(low, values[i]), max(high, values[i])
        size = high - low + TINY
        for i in range(n):
            values[i] = (values[i] - mean) / size
        _solve(factors, inverses, volumes, values, n, weights)
        for target in range(bounds[k], bounds[k + 1]):
            position, fit = (targets[target] - middle) / spacing, like(y, 0)
            for at in range(0, _ROOM, LANES):
                wide, medium, narrow = _kernels(position, load(inputs, at))
                fit += wide * load(weights, at) + medium * load(weights, _ROOM + at)
                fit += narrow * load(weights, 2 * _ROOM + at)
            found[target] = first + min(max(mean + total(fit) * size, low - OVERSHOOT * size), high + OVERSHOOT * size)


@inlined
def _kernels(a: float, b: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """For each width, the Gaussian plus the straight line's covariance."""
    # exp(x) is the series for a small share of x, squared again and again.
    x, wide = max((a - b) * (a - b) * (-0.5 / WIDEST**2), _LOWEST_EXPONENT) * (1 / 2**_SQUARINGS), like(b, 0)
    for coefficient in _EXPONENTIAL:
        wide = wide * x + coefficient
    for _ in range(_SQUARINGS):
        wide *= wide
    medium = (wide * wide) * (wide * wide)
    trend = TREND_VARIANCE * (1 + b * (a / (SAMPLES / 2) ** 2))
    return wide + trend, medium + trend, (medium * medium) * (medium * medium) + trend


@inlined
def _row(i: int) -> int:
    return i * (i + 1) // 2 * LANES


@inner
def _factorise(inputs: Doubles, n: int, factors: Doubles, inverses: Doubles, volumes: Doubles) -> None:
    """C = LDLᵀ: the triangle L by rows in `factors`, 1/D in `inverses`, and log|C| in `volumes`."""
    kernels, scaled, pivots = local_rows(3, _ROOM, inputs), local(_COLUMN, inputs), local(_COLUMN, inputs)
    halvings, lams, volume = load(HALVINGS, 0), load(LAMBDAS, 0), like(inputs, 1)
    for j in range(n):
        for at in range(j // LANES * LANES, _ROOM, LANES):
            for width, kernel in enumerate(_kernels(inputs[j], load(inputs, at))):
                store(kernels, width * _ROOM + at, kernel)
        pivot = _own(kernels, j, halvings) + lams
        for k in range(0, j * LANES, LANES):
            store(scaled, k, load(factors, _row(j) + k) * load(pivots, k))
            pivot -= load(factors, _row(j) + k) * load(scaled, k)
        pivot = max(pivot, lams)
        inverse, volume = 1 / pivot, volume * pivot
        store(pivots, j * LANES, pivot)
        store(inverses, j * LANES, inverse)
        for i in range(j + 1, n, 3):  # rows beyond the last are worked too, and never read
            a, b, c = _own(kernels, i, halvings), _own(kernels, i + 1, halvings), _own(kernels, i + 2, halvings)
            first, second, third = _row(i), _row(i + 1), _row(i + 2)
            for k in range(0, j * LANES, LANES):
                a -= load(factors, first + k) * load(scaled, k)
                b -= load(factors, second + k) * load(scaled, k)
                c -= load(factors, third + k) * load(scaled, k)
            store(factors, first + j * LANES, a * inverse)
            store(factors, second + j * LANES, b * inverse)
            store(factors, third + j * LANES, c * inverse)
    store(volumes, 0, logarithm(volume))


@inlined
def _own(kernels: Doubles, i: int, halvings: Lanes) -> Lanes:
    """Each candidate's kernel at sample `i`."""
    narrower = where(halvings == 1, like(kernels, kernels[_ROOM + i]), kernels[2 * _ROOM + i])
    return where(halvings == 0, kernels[i], narrower)


@inner
def _solve(factors: Doubles, inverses: Doubles, volumes: Doubles, values: Doubles, n: int, weights: Doubles) -> None:
    """Weights for each width, averaged over the candidates by their evidence.

    At the best overall scale, minus the log evidence is ½·log|C| + (n/2)·log(yᵀC⁻¹y).
    """
    solution, misfit = local(_COLUMN, values), like(values, TINY)
    for i in range(n):
        rest = like(values, values[i])
        for k in range(0, i * LANES, LANES):
            rest -= load(factors, _row(i) + k) * load(solution, k)
        store(solution, i * LANES, rest)
        misfit += rest * rest * load(inverses, i * LANES)
    scores = (load(volumes, 0) + n * logarithm(misfit)) * 0.5
    shares = nearness(scores - lowest(scores), EVIDENCE_REACH)
    shares = shares / total(shares)
    for i in range(3 * _ROOM):
        weights[i] = 0
    for i in range(n - 1, -1, -1):
        rest = load(solution, i * LANES) * load(inverses, i * LANES)
        for later in range(n - 1, i, -1):
            rest -= load(factors, _row(later) + i * LANES) * load(solution, later * LANES)
        store(solution, i * LANES, rest)
        for width in range(3):
            weights[width * _ROOM + i] = total(where(load(HALVINGS, 0) == width, rest * shares, 0))
