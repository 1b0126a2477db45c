"""Matrix products for compiled loops, on any choice of rows and with no copying.

A table holds a matrix (depth × columns) in strips of `LANES` columns: strips × depth × `LANES`. Four rows share each
pass over a strip, as in a BLAS kernel.

A mode is even or odd about its window's middle, so half of it is enough, and a product with it costs half as much.
`fold` lays out a window's even and odd parts in turn, and in a *paired* table the columns are even and odd in turn.
"""

import numpy as np
from numpy.typing import DTypeLike

from measdenoise.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.compiled import inlined, inner
from measdenoise.engine.lanes import (
    LANES,
    Lanes,
    backwards,
    evens,
    like,
    load,
    load_pair,
    odds,
    store,
    zip_high,
    zip_low,
)
from measdenoise.engine.workspace import aligned

ABREAST = 4


def padded(count: int) -> int:
    """Room for whole lanes."""
    return -(-count // LANES) * LANES


def table(matrix: Floats, dtype: DTypeLike) -> Floats:
    depth, columns = matrix.shape
    wide = np.pad(matrix, ((0, 0), (0, -columns % LANES)))
    return aligned(wide.reshape(depth, -1, LANES).swapaxes(0, 1), dtype)


def folded_rows(matrix: Floats) -> Floats:
    """From a matrix for whole windows (samples × columns, even and odd in turn) to that for folded ones."""
    half = (matrix + matrix[::-1] * (-1.0) ** np.arange(matrix.shape[1]))[: (len(matrix) + 1) // 2]
    half[len(matrix) // 2 :] /= 2  # a middle sample is its own opposite
    return half


@inlined
def four_products(
    source: Floats, a: int, b: int, c: int, d: int, step: int, strips: Floats, at: int, depth: int
) -> Lanes:
    """The products of one strip with every `step`th number from each of four positions in `source`."""
    p = q = r = s = like(strips, 0)
    for k in range(depth):
        strip = load(strips, at + k * LANES)
        p, q = p + source[np.uintp(a + k * step)] * strip, q + source[np.uintp(b + k * step)] * strip
        r, s = r + source[np.uintp(c + k * step)] * strip, s + source[np.uintp(d + k * step)] * strip
    return p, q, r, s


@inlined
def _four_paired(source: Floats, a: int, b: int, c: int, d: int, strips: Floats, at: int, depth: int) -> Lanes:
    p = q = r = s = like(strips, 0)
    for k in range(depth):
        strip = load(strips, at + k * LANES)
        p, q = p + load_pair(source, a + 2 * k) * strip, q + load_pair(source, b + 2 * k) * strip
        r, s = r + load_pair(source, c + 2 * k) * strip, s + load_pair(source, d + 2 * k) * strip
    return p, q, r, s


@inner
def multiply(
    source: Floats, source_stride: int, strips: Floats, depth: int, target: Floats, target_stride: int,
    rows: Indices, paired: bool, adding: bool,
) -> None:  # fmt: skip
    """target = source · strips, or += if `adding`, in these rows. All are flat, with rows a stride apart."""
    for strip in range(len(strips) // (depth * LANES)):
        at, last = strip * depth * LANES, len(rows) - 1
        for k in range(0, len(rows), ABREAST):
            a, b, c, d = rows[k], rows[min(k + 1, last)], rows[min(k + 2, last)], rows[min(k + 3, last)]
            w, x, y, z = a * source_stride, b * source_stride, c * source_stride, d * source_stride
            if paired:
                p, q, r, s = _four_paired(source, w, x, y, z, strips, at, depth)
            else:
                p, q, r, s = four_products(source, w, x, y, z, 1, strips, at, depth)
            to = target[strip * LANES :]
            w, x, y, z = a * target_stride, b * target_stride, c * target_stride, d * target_stride
            if adding:
                p, q, r, s = p + load(to, w), q + load(to, x), r + load(to, y), s + load(to, z)
            store(to, w, p)
            store(to, x, q)
            store(to, y, r)
            store(to, z, s)


@inlined
def fold(y: Doubles, start: int, n: int, offset: float, gain: float, parts: Floats, at: int) -> None:
    """The even and odd parts of (y − offset)·gain in a window, in turn."""
    half, whole = (n + 1) // 2, n // 2 // LANES * LANES
    for i in range(0, whole, LANES):
        near = like(parts, (load(y, start + i) - offset) * (gain / 2))
        far = like(parts, (load(y, start + n - LANES - i) - offset) * (gain / 2))
        far = backwards(far, far)
        store(parts, at + 2 * i, zip_low(near + far, near - far))
        store(parts, at + 2 * i + LANES, zip_high(near + far, near - far))
    for i in range(whole, half):
        a, b = (y[start + i] - offset) * (gain / 2), (y[start + n - 1 - i] - offset) * (gain / 2)
        parts[at + 2 * i], parts[at + 2 * i + 1] = a + b, a - b


@inlined
def add_unfolded(
    parts: Floats, at: int, n: int, odd_sign: float, factor: float, shape: Floats, total: Doubles, start: int
) -> None:
    """Add a folded window to `total`, times a factor and a shape. Squares of odd parts have an `odd_sign` of 1."""
    half, whole = (n + 1) // 2, n // 2 // LANES * LANES
    for i in range(0, whole, LANES):
        a, b, opposite = load(parts, at + 2 * i), load(parts, at + 2 * i + LANES), n - LANES - i
        near, far = evens(a, b) + odds(a, b), evens(a, b) + odd_sign * odds(a, b)
        store(total, start + i, load(total, start + i) + like(total, near * load(shape, i)) * factor)
        far = like(total, backwards(far, far) * load(shape, opposite))
        store(total, start + opposite, load(total, start + opposite) + far * factor)
    for i in range(whole, half):
        even, odd = parts[at + 2 * i], parts[at + 2 * i + 1]
        total[start + i] += (even + odd) * shape[i] * factor
        if i < n // 2:
            total[start + n - 1 - i] += (even + odd_sign * odd) * shape[n - 1 - i] * factor
