"""The "gcv" method: one window length, with λ and the basis width chosen in each window."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.bases import Network, network
from measdenoise.engine.blend import Blend, Choice, Smoothed
from measdenoise.engine.layout import Layout
from measdenoise.engine.noise.model import Noise, band_response
from measdenoise.engine.soft import TINY, near_best
from measdenoise.engine.windows import tile_all
from measdenoise.rbf import criteria
from measdenoise.settings import Kernel, Settings

DEFAULT_WINDOW = 256
OVERLAP = 2
NARROWEST_WIDTH = 1.4  # samples; narrower units are nearly independent, and smooth nothing
WIDTH_STEP = 2
LAMBDAS = np.geomspace(1e-7, 30, 18)  # as shares of the strongest penalised mode
INTERPOLATING_LAMBDA = 1e-15  # not 0, where GCV is 0/0

# Candidates within this many noise variances of the best score are averaged, the nearest most. Scores that close
# differ by chance, and an average of them is both more accurate and continuous in the input.
AVERAGING_REACH = 16
# GCV is blind to the noise's level, so it would call a broadband signal noise. Candidates that the noise model rates
# worse than the best by more than this many standard errors pay for the excess, steeply enough to be overruled.
RISK_LEEWAY, RISK_PENALTY = 0.25, 20
# Above this energy, in noise variances, single precision would round scores by more than a thousandth or so.
SINGLE_PRECISION_ENERGY = 1e4


@dataclass(frozen=True)
class Family:
    """One network and its λs, in the working precision. `columns` places them among all candidates."""

    network: Network
    vectors: Floats
    removed: Floats
    response: Floats  # `band_response` of the modes
    lams: Doubles
    columns: slice


@dataclass(frozen=True)
class WindowFits:
    """For each window: what the fit removes and its variance, in noise units, and every candidate's score."""

    removed: Floats
    variance: Floats | None
    choice: Choice
    scores: Floats


def reach(settings: Settings) -> int:
    return settings.window or DEFAULT_WINDOW


def smooth_gcv(y: Doubles, layout: Layout, noise: Noise, settings: Settings) -> Smoothed:
    blend = Blend(layout.size, settings.std)
    for windows in tile_all(layout, reach(settings), OVERLAP):
        frames = windows.cut(y)
        frames -= frames @ np.full((windows.n, 1), 1 / windows.n)
        energy = np.vecdot(frames, frames)
        variance = noise.over(windows.starts, windows.n)
        # Noise-free samples still need a unit; one this small lets them through unchanged.
        unit = np.sqrt(np.maximum(variance, np.where(variance > 0, 1e-100, 1e-26) * energy + TINY))[:, None]
        single = energy < SINGLE_PRECISION_ENERGY * unit[:, 0] ** 2
        frames /= unit
        cells = noise.cell_of(windows.starts + windows.n // 2)
        for rows, dtype in ((single, np.float32), (~single, np.float64)):
            if rows.any():
                part, picked = (windows, slice(None)) if rows.all() else (windows.only(rows), rows)
                fits = fit_windows(frames[picked].astype(dtype, copy=False), noise, cells[picked], settings)
                spread = None if fits.variance is None else fits.variance * variance[picked, None]
                blend.add(part, part.tapers(frames.dtype), fits.removed * unit[picked], spread, fits.choice)
    return blend.result(y)


def fit_windows(frames: Floats, noise: Noise, cells: Indices, settings: Settings) -> WindowFits:
    """Fit rows that are in noise units. `cells` says where each row's noise spectrum is."""
    count, n = frames.shape
    candidates = families(n, settings.kernel, settings.width, settings.lam, frames.dtype)
    projections = [frames @ family.vectors for family in candidates]
    mode_noise = [noise.seen_through(family.response) for family in candidates]
    scores = _scores(frames, candidates, projections, mode_noise, cells, settings)
    weights = near_best(scores, AVERAGING_REACH)

    removed = np.zeros_like(frames)
    variance = np.zeros_like(frames) if settings.std else None
    for family, z, power in zip(candidates, projections, mode_noise, strict=True):
        share = np.einsum("ij->i", weights[:, family.columns])[:, None]
        used = np.flatnonzero(share)
        taken = weights[used, family.columns] @ family.removed
        kept = share[used] - taken
        if family.network.modes.complete:
            removed[used] += (z[used] * taken) @ family.vectors.T
        else:
            removed[used] += share[used] * frames[used] - (z[used] * kept) @ family.vectors.T
        if variance is not None:
            variance[used] += (kept * power[cells[used]]) @ (family.vectors**2).T
    dof, log_lam, log_width = (weights @ _descriptions(n, settings.kernel, settings.width, settings.lam)).T
    return WindowFits(removed, variance, Choice(dof, log_lam, log_width), scores)


def _scores(
    frames: Floats,
    candidates: tuple[Family, ...],
    projections: list[Floats],
    mode_noise: list[Floats],
    cells: Indices,
    settings: Settings,
) -> Floats:
    n = frames.shape[1]
    energy = np.vecdot(frames, frames)
    cancels = energy.max() * np.finfo(frames.dtype).eps > 2e-3
    residuals, unspent, left_out = [], [], []
    for family, z, power in zip(candidates, projections, mode_noise, strict=True):
        complete = family.network.modes.complete
        if complete:
            rest, outside = np.zeros_like(frames[:, :1]), np.zeros_like(energy)
        elif cancels or settings.criterion == "loo":
            rest = frames - z @ family.vectors.T
            outside = np.vecdot(rest, rest)
        else:
            outside = np.maximum(energy - np.vecdot(z, z), 0)
        residuals.append(criteria.residual_energy(z * z, outside, family.removed))
        unspanned = 0 if complete else np.maximum(n - power.sum(1, keepdims=True), 0)
        unspent.append((unspanned + power @ family.removed.T) / n)
        if settings.criterion == "loo":
            left_out.append(criteria.leave_one_out(z, rest, family.vectors, np.maximum(family.removed, 1e-15)))
    residual, left = np.hstack(residuals), np.hstack(unspent)[cells]
    risk = criteria.unbiased_risk(residual, left, n)
    if settings.criterion == "risk":
        return risk
    own = np.hstack(left_out) if left_out else criteria.gcv(residual, np.maximum(left, 1e-17))
    # The logarithm puts a score in units of its own estimate of the noise variance.
    return n * np.log(own + 1e-30) + RISK_PENALTY * np.maximum(risk - risk.min(1, keepdims=True) - RISK_LEEWAY * (2 * n) ** 0.5, 0)


@lru_cache(64)
def families(n: int, kernel: Kernel, width: float | None, lam: float | None, dtype: np.dtype[np.floating]) -> tuple[Family, ...]:
    """Every candidate for windows of `n` samples. The narrowest network is the full one."""
    steps = max(int(np.log(n / 2 / NARROWEST_WIDTH) / np.log(WIDTH_STEP)), 0) + 1
    widths = [width] if width else (NARROWEST_WIDTH * WIDTH_STEP ** np.arange(steps)).tolist()
    found: list[Family] = []
    for each in widths:
        net = network(n, each, kernel)
        modes = net.modes
        lams = LAMBDAS * modes.strengths[np.isfinite(modes.strengths)].max(initial=1e-30)
        if modes.complete:
            lams = np.append(INTERPOLATING_LAMBDA, lams)
        if lam is not None:
            lams = np.array([float(lam)])
        column = found[-1].columns.stop if found else 0
        arrays = (np.ascontiguousarray(a, dtype) for a in (modes.vectors, modes.removed(lams), band_response(modes.vectors)))
        found.append(Family(net, *arrays, lams, slice(column, column + len(lams))))  # type: ignore[call-arg, arg-type]
    return tuple(found)


@lru_cache(64)
def _descriptions(n: int, kernel: Kernel, width: float | None, lam: float | None) -> Doubles:
    """The fields of `Choice` for each candidate (candidates × 3)."""
    return np.vstack(
        [
            np.column_stack(
                np.broadcast_arrays((1 - f.removed).sum(1) / n, np.log(f.lams + 1e-16), np.log(f.network.width))
            )
            for f in families(n, kernel, width, lam, np.dtype(np.float64))
        ]
    )
