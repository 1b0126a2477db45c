"""The order of the contest: from the raw samples, through ever longer windows."""

from __future__ import annotations

import numpy as np

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.adaptive import contest
from measdenoise.engine.adaptive.contest import Referee
from measdenoise.engine.adaptive.edges import find_edges
from measdenoise.engine.adaptive.estimate import Estimate
from measdenoise.engine.adaptive.mode_rules import pooled_rule, sparse_rule
from measdenoise.engine.adaptive.smooth_fits import smooth_fit
from measdenoise.engine.adaptive.spectral_fits import FURTHEST_AHEAD, FURTHEST_BEHIND, spectral_fits
from measdenoise.engine.blend import Smoothed
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import BANDS, SLOT, Noise
from measdenoise.result import DIAGNOSTIC_STEP

LENGTHS = (8, 16, 32, 64, 128, 256, 512, 1024, 2048)
SHORTEST_SPECTRAL = 64  # shorter windows cannot tell a tone from its neighbours
# Neighbourhoods per window. The weights of `Referee` span about three, so these judge 3/8 and 3/16 of a window.
SMOOTH_DIVISIONS, SPECTRAL_DIVISIONS = 8, 16
SPECTRAL_HANDICAP = 2.0  # at equal price, a smooth fit is the plainer account
# How far from a cell's edge the noise model matters: the last two contests and a longest window, then an edge's window.
REACH = 3328
# The samples matter further out, through spectral windows' neighbours; that is within what the noise model reads.
SAMPLES_BEHIND, SAMPLES_AHEAD = 3584 + FURTHEST_BEHIND, 3584 + FURTHEST_AHEAD

# Single precision serves while the samples span fewer noise levels than this.
SINGLE_PRECISION_RANGE = 256
QUIETEST = 1e-14  # of a row's typical noise variance; stands in for none at all
# Dropped modes and smoothed-over detail add error that no fit's own variance shows. Set so that ±1.96 std holds 95%.
BIAS_ALLOWANCE = 1.1
UNSEEN_SHARE = 0.005  # of the noise variance: drift and rounding that are too slow for the noise model to see


def row_length(samples: int) -> int:
    """Rows are padded to hold whole hops and neighbourhoods of every window that fits."""
    step = min(max(1 << samples.bit_length() >> 2, DIAGNOSTIC_STEP), LENGTHS[-1] // 4)
    return -(-samples // step) * step


def smooth_adaptive(y: Doubles, layout: Layout, noise: Noise, with_variance: bool) -> Smoothed:
    scaled, unit, relative = _in_noise_units(y, layout, noise)
    single = np.abs(scaled.reshape(layout.rows, -1)).max(1) <= SINGLE_PRECISION_RANGE * np.sqrt(
        relative.variance.min(1)
    )
    work: Floats = scaled.astype(np.float32 if single.all() else np.float64, copy=False)
    edges = find_edges(scaled, layout, relative)
    sharpened, pieces = work.copy(), layout.cut_at(edges.cuts)
    np.subtract.at(sharpened, edges.samples, edges.detail.astype(work.dtype))

    ones = np.ones(len(y), np.float32)
    best = Estimate(np.zeros_like(ones), ones.copy(), ones.copy() if with_variance else None, ones)
    referee = Referee.of(relative)
    longest = int((layout.end - layout.begin).max(initial=0))
    for n in (n for n in LENGTHS if n // 2 < longest or n == LENGTHS[0]):
        reach = _still_to_come(n)
        wiener: list[Estimate] = []
        if SHORTEST_SPECTRAL <= n <= longest:
            rules = (sparse_rule, pooled_rule) if n == LENGTHS[-1] else (sparse_rule,)
            sparse, *wiener = spectral_fits(work, layout.widened(reach), relative, n, rules, with_variance)
            referee.challenge(best, sparse, n // SPECTRAL_DIVISIONS, SPECTRAL_HANDICAP)
            del sparse  # used up, and as large as the block
        smooth = smooth_fit(
            sharpened, pieces.widened(reach), relative, n, 1 if n == LENGTHS[0] else n // 2 + 1, with_variance
        )
        referee.challenge(best, smooth, n // SMOOTH_DIVISIONS, 0.0)
        del smooth
        for estimate in wiener:
            referee.stack(best, estimate, n // SPECTRAL_DIVISIONS)

    change = best.change.reshape(*noise.variance.shape, SLOT) * (unit * (noise.variance > 0))[..., None]
    variance = None
    if best.variance is not None:
        own = best.variance + (BIAS_ALLOWANCE - 1) * best.variance * (1 - np.minimum(best.dof, 1)) + UNSEEN_SHARE
        variance = own * np.repeat(noise.plausible, SLOT)
        np.add.at(variance, edges.samples, edges.variance * unit[edges.samples // layout.length, 0] ** 2)
    return Smoothed(y + change.ravel(), variance, _choices(best.dof, layout, noise))


def _in_noise_units(y: Doubles, layout: Layout, noise: Noise) -> tuple[Doubles, Doubles, Noise]:
    """Each row less a typical value and divided by a typical noise level; that level; and the noise in those units."""
    covered = layout.covered().reshape(layout.rows, -1)
    rows = y.reshape(layout.rows, -1)
    used = covered.reshape(layout.rows, -1, SLOT).any(-1)
    unit = np.sqrt(_middle(noise.variance, used & (noise.variance > 0), 1.0))
    scaled = (rows - _middle(rows[:, ::SLOT], covered[:, ::SLOT], 0.0)) / unit
    scaled *= covered
    variance = np.where(used, np.clip(noise.variance / unit**2, QUIETEST, 1 / QUIETEST), 1)
    return np.clip(scaled, -1e100, 1e100, out=scaled).ravel(), unit, Noise(variance, noise.spectrum, variance)


def _middle(rows: Doubles, valid: np.ndarray, otherwise: float) -> Doubles:
    """The middle one of each row's valid values."""
    ordered = np.sort(np.where(valid, rows, np.inf))
    middle = np.take_along_axis(ordered, valid.sum(1, keepdims=True) // 2, 1)
    return np.where(np.isfinite(middle), middle, otherwise)


def _still_to_come(n: int) -> int:
    """How far from a wanted sample the contests from length `n` onwards look."""
    lengths = [length for length in LENGTHS if length >= n]
    spectral = sum(length for length in [*lengths, LENGTHS[-1]] if length >= SHORTEST_SPECTRAL) // SPECTRAL_DIVISIONS
    return (contest.REACH + 1) * (sum(lengths) // SMOOTH_DIVISIONS + spectral)


def _choices(kept_share: Floats, layout: Layout, noise: Noise) -> Doubles:
    """The blend has no single λ or width, so it is described by the full network that would keep as much noise."""
    samples = np.arange(0, layout.size, DIAGNOSTIC_STEP)
    bands = noise.spectrum.reshape(-1, BANDS)[noise.cell_of(samples)] / BANDS
    dof = np.clip((kept_share[samples, None] - np.cumsum(bands, 1)) / bands + 1, 0, 1).mean(1)
    dof = np.where(layout.holds(samples, samples + 1), dof, np.nan)
    # With units 1/dof wide, half the power passes at π·dof radians per sample when λ is the kernel's spectrum there.
    return np.array([dof, np.log(np.sqrt(2 * np.pi) / dof) - np.pi**2 / 2, -np.log(dof)])
