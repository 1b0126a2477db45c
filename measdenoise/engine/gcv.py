"""The "gcv" method: one window length, with λ and the basis width chosen in each window."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.blend import Blend, Smoothed
from measdenoise.engine.gcv_candidates import Candidates, candidates
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import Noise
from measdenoise.engine.soft import TINY, near_best
from measdenoise.engine.windows import tile_all
from measdenoise.rbf import criteria
from measdenoise.settings import Criterion, Settings

DEFAULT_WINDOW = 256
OVERLAP = 2
# Candidates within this many noise variances of the best score are averaged, the nearest most. Scores that close
# differ by chance, and an average of them is both more accurate and continuous in the input.
AVERAGING_REACH = 16
# GCV is blind to the noise's level, so it would call a broadband signal noise. Candidates that the noise model rates
# worse than the best by more than this many standard errors pay for the excess, steeply enough to be overruled.
RISK_LEEWAY, RISK_PENALTY = 0.25, 20
# Above this energy, in noise variances, single precision would round scores by more than a thousandth or so.
SINGLE_PRECISION_ENERGY = 1e4


@dataclass(frozen=True)
class WindowFits:
    """Attributes:
    removed, variance: What each fit removes, and its error variance (windows × samples), in noise units.
    choices: As in `Smoothed` (3 × windows).
    criterion, weights: Each candidate's score and its share in the fit (candidates × windows).
    """

    removed: Floats
    variance: Floats | None
    choices: Floats
    criterion: Floats
    weights: Floats


def reach(settings: Settings) -> int:
    return settings.window or DEFAULT_WINDOW


def smooth_gcv(y: Doubles, layout: Layout, noise: Noise, settings: Settings) -> Smoothed:
    blend = Blend(layout.size, settings.std)
    for windows in tile_all(layout, reach(settings), OVERLAP):
        frames = windows.cut(y)
        unit, energy = to_noise_units(frames, noise.over(windows.starts, windows.n))
        middles = windows.starts + windows.n // 2
        single = energy < SINGLE_PRECISION_ENERGY
        for rows, dtype in ((single, np.float32), (~single, np.float64)):
            if rows.any():
                part, picked = (windows, slice(None)) if rows.all() else (windows.only(rows), rows)
                fits = fit_windows(
                    frames[picked].astype(dtype, copy=False), noise, noise.cell_of(middles[picked]), settings
                )
                variance = None if fits.variance is None else fits.variance * noise.plausible_at(middles[picked, None])
                blend.add(part, fits.removed * unit[picked], variance, fits.choices)
    return blend.result(y)


def to_noise_units(frames: Doubles, variance: Doubles) -> tuple[Doubles, Doubles]:
    """Take out each row's mean and divide by its noise level, in place. Returns those levels and the rows' energies."""
    frames -= frames @ np.full((frames.shape[1], 1), 1 / frames.shape[1])
    energy = np.vecdot(frames, frames)
    # Noise-free samples still need a unit; one this small lets them through unchanged.
    variance = np.maximum(variance, np.where(variance > 0, 1e-100, 1e-26) * energy + TINY)
    unit = np.sqrt(variance)[:, None]
    frames *= 1 / unit
    return unit, energy / variance


def fit_windows(frames: Floats, noise: Noise, cells: Indices, settings: Settings) -> WindowFits:
    """Fit rows that are in noise units. `cells` says where each row's noise spectrum is."""
    n = frames.shape[1]
    choice = candidates(n, settings, frames.dtype)
    projections = [frames @ family.vectors for family in choice.families]
    unspent = np.maximum(noise.seen_through(choice.unspent), 1e-17).T[:, cells]
    # Only unbiased risk listens to the assumed noise level, which is how `smoothing` acts.
    criterion = settings.criterion if settings.smoothing == 1 else "risk"
    own, risk = _scores(frames, choice, projections, unspent, criterion)
    scores = risk
    if own is not risk:
        # The logarithm puts a score in units of its own estimate of the noise variance.
        scores = n * np.log(own + 1e-30) + RISK_PENALTY * np.maximum(
            risk - (risk.min(0) + RISK_LEEWAY * (2 * n) ** 0.5), 0
        )
    weights = near_best(scores, AVERAGING_REACH)

    fit = np.zeros_like(frames)
    from_frames = np.zeros((len(frames), 1), frames.dtype)
    variance = np.zeros_like(frames) if settings.std else None
    for family, z in zip(choice.families, projections, strict=True):
        share = weights[family.rows].sum(0)[:, None]
        used = np.flatnonzero(share)
        taken = weights[family.rows][:, used].T @ family.removed
        kept = share[used] - taken
        if family.network.modes.complete:  # summing what is removed leaves a clean signal exact
            fit[used] -= (z[used] * taken) @ family.vectors.T
        else:
            fit[used] += (z[used] * kept) @ family.vectors.T
            from_frames += share
        if variance is not None:
            mode_noise = noise.seen_through(family.response)[cells[used]]
            variance[used] += (kept * mode_noise) @ (family.vectors**2).T
    return WindowFits(from_frames * frames - fit, variance, choice.descriptions @ weights, own, weights)


def _scores(
    frames: Floats, choice: Candidates, projections: list[Floats], unspent: Floats, criterion: Criterion
) -> tuple[Floats, Floats]:
    """Every candidate's score by the criterion, and by unbiased risk (candidates × windows)."""
    energy = np.vecdot(frames, frames)
    cancels = energy.max() * np.finfo(frames.dtype).eps > 2e-3
    residual, left_out = np.empty((2, *unspent.shape), frames.dtype)
    for family, z in zip(choice.families, projections, strict=True):
        if family.network.modes.complete:
            rest, outside = np.zeros_like(frames[:, :1]), np.zeros_like(energy)
        elif cancels or criterion == "loo":
            rest = frames - z @ family.vectors.T
            outside = np.vecdot(rest, rest)
        else:
            outside = np.maximum(energy - np.vecdot(z, z), 0)
        residual[family.rows] = criteria.residual_energy(z * z, outside, family.removed).T
        if criterion == "loo":
            left_out[family.rows] = criteria.leave_one_out(z, rest, family.vectors, np.maximum(family.removed, 1e-15)).T
    risk = criteria.unbiased_risk(residual, unspent, frames.shape[1])
    return risk if criterion == "risk" else left_out if criterion == "loo" else criteria.gcv(residual, unspent), risk
