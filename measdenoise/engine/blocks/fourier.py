"""Fourier transforms of `LANES` windows at once, one in each lane. That is four times as fast as taking them in turn.

A *block* is a flat array with a row of lanes for each sample. A *spectrum* has two rows for each mode, its real and
imaginary part. A real transform is a complex one of half the size, in which even and odd samples stand for the parts.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from measdenoise.data.arraytypes import Floats, Indices
from measdenoise.engine.blocks.windows import sine_taper
from measdenoise.engine.simd.compiled import inlined, inner
from measdenoise.engine.simd.lanes import LANES, Lanes, like, load, local, local_rows, store, transpose

_PAIR = 2 * LANES


class Transform(NamedTuple):
    """For windows of `n` samples, tapered and padded to a `size` that is a power of two.

    Attributes:
        shape, slope, weights: As in `Taper`.
        turns: The cosine and minus the sine of each multiple of 2π/size.
        order: Where the complex transform leaves each of its results.
    """

    n: int
    size: int
    shape: Floats
    slope: Floats
    weights: Floats
    turns: Floats
    order: Indices


@lru_cache(64)
def transform(n: int, size: int, taper_power: int, dtype: DTypeLike) -> Transform:
    turns = np.exp(-2j * np.pi * np.arange(size) / size).view(float).astype(dtype)
    reversed_bits = np.arange(size // 2).reshape([2] * (size.bit_length() - 2)).T.ravel()
    shape, slope, weights = (each.astype(dtype) for each in sine_taper(n, taper_power))
    return Transform(n, size, shape, slope, weights, turns, reversed_bits * _PAIR)


@inner
def forward(y: Floats, starts: Indices, gain: float, t: Transform, block: Floats, spectrum: Floats) -> Lanes:
    """The spectra of up to `LANES` windows, each less its straight line and tapered. Returns the lines' tilts."""
    square, firsts, places = local_rows(LANES, LANES, block), local(LANES, y), local(LANES, starts)
    for lane in range(LANES):
        places[lane] = starts[min(lane, len(starts) - 1)]
        firsts[lane] = y[places[lane]]  # taken out first, so that a constant gives exactly zero
    height = tilt = like(block, 0)
    for i in range(0, t.n, LANES):
        for lane in range(LANES):
            store(square, lane * LANES, (load(y, places[lane] + i) - firsts[lane]) * gain)
        transpose(square, 0, LANES, block, i * LANES, LANES)
        own_height = own_tilt = like(block, 0)  # short sums do not wait for each other
        for k in range(np.uintp(i), np.uintp(min(i + LANES, t.n))):
            own_height += load(block, k * np.uintp(LANES)) * t.weights[0, k]
            own_tilt += load(block, k * np.uintp(LANES)) * t.weights[1, k]
        height, tilt = height + own_height, tilt + own_tilt
    for i in range(t.n):
        store(block, i * LANES, (load(block, i * LANES) - height - tilt * t.slope[i]) * t.shape[i])
    for i in range(t.n, t.size):
        store(block, i * LANES, like(block, 0))
    _complex_transform(block, t.size, t.turns)
    half = t.size // 2
    for k in range(half // 2 + 1):
        a, b, c, d = _parts(block, t.order[k]) + _parts(block, t.order[half - k if k else 0])
        odd_real, odd_imaginary = _turned(0.5 * (b + d), 0.5 * (c - a), t.turns, k)
        _put(spectrum, k * _PAIR, 0.5 * (a + c) + odd_real, 0.5 * (b - d) + odd_imaginary)
        _put(spectrum, (half - k) * _PAIR, 0.5 * (a + c) - odd_real, odd_imaginary - 0.5 * (b - d))
    return tilt


@inner
def inverse(spectrum: Floats, t: Transform, block: Floats, windows: Floats, stride: int) -> None:
    """Write each lane's samples to its row of `windows`, with rows a stride apart."""
    half, scale, square = t.size // 2, 1 / t.size, local_rows(LANES, LANES, block)
    # With real and imaginary parts exchanged before and after, the forward transform runs backwards.
    for k in range(half // 2 + 1):
        a, b, c, d = _parts(spectrum, k * _PAIR) + _parts(spectrum, (half - k) * _PAIR)
        odd_imaginary, odd_real = _turned((b + d) * scale, (a - c) * scale, t.turns, k)
        _put(block, k * _PAIR, (b - d) * scale + odd_real, (a + c) * scale - odd_imaginary)
        _put(block, (half - k) * _PAIR, odd_real - (b - d) * scale, (a + c) * scale + odd_imaginary)
    _complex_transform(block, t.size, t.turns)
    for i in range(0, t.size, LANES):
        for k in range(LANES // 2):
            imaginary, real = _parts(block, t.order[i // 2 + k])
            _put(square, k * _PAIR, real, imaginary)
        transpose(square, 0, LANES, windows, i, stride)


@inner
def _complex_transform(block: Floats, size: int, turns: Floats) -> None:
    """In place, by decimation in frequency, two halvings at a time."""
    span = size // 2
    while span >= 4:
        quarter, step = span // 4 * _PAIR, size // span
        for first in range(0, size * LANES, span * _PAIR):
            for j in range(span // 4):
                at = first + j * _PAIR
                ar, ai, br, bi = _parts(block, at) + _parts(block, at + quarter)
                cr, ci, dr, di = _parts(block, at + 2 * quarter) + _parts(block, at + 3 * quarter)
                _put(block, at, (ar + cr) + (br + dr), (ai + ci) + (bi + di))
                real, imaginary = _turned((ar + cr) - (br + dr), (ai + ci) - (bi + di), turns, 2 * j * step)
                _put(block, at + quarter, real, imaginary)
                real, imaginary = _turned((ar - cr) + (bi - di), (ai - ci) - (br - dr), turns, j * step)
                _put(block, at + 2 * quarter, real, imaginary)
                real, imaginary = _turned((ar - cr) - (bi - di), (ai - ci) + (br - dr), turns, 3 * j * step)
                _put(block, at + 3 * quarter, real, imaginary)
        span //= 4
    for at in range(0, size * LANES if span == 2 else 0, 2 * _PAIR):
        ar, ai, br, bi = _parts(block, at) + _parts(block, at + _PAIR)
        _put(block, at, ar + br, ai + bi)
        _put(block, at + _PAIR, ar - br, ai - bi)


@inlined
def _parts(block: Floats, at: int) -> tuple[Lanes, Lanes]:
    return load(block, at), load(block, at + LANES)


@inlined
def _put(block: Floats, at: int, real: Lanes, imaginary: Lanes) -> None:
    store(block, at, real)
    store(block, at + LANES, imaginary)


@inlined
def _turned(real: Lanes, imaginary: Lanes, turns: Floats, k: int) -> tuple[Lanes, Lanes]:
    cosine, sine = turns[np.uintp(2 * k)], turns[np.uintp(2 * k + 1)]
    return real * cosine - imaginary * sine, real * sine + imaginary * cosine
