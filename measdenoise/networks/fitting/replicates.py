"""What repeated readings at one set point tell about the surface and about the noise.

They say nothing of the slope there, since noise in an input makes the surface look flat. So they become one sample.
Their scatter may also miss an error that they all share, so it counts as the noise only if the set points agree with
it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from measdenoise.data.arraytypes import Floats, Indices
from measdenoise.networks.fitting.search import FIRST_SAMPLES, RESOLUTION, Search
from measdenoise.networks.fitting.selection import select
from measdenoise.networks.fitting.set_points import set_point_of
from measdenoise.networks.fitting.spectrum import Spectrum
from measdenoise.networks.hidden_layer import HiddenUnits
from measdenoise.networks.network import Fit
from measdenoise.networks.samples import Samples

# These are shares of an output's variance.
MOST_SCATTER = 0.1  # clusters with more scatter than this are not taken for set points
MOST_DRIFT = 1e-4  # the part of that scatter that may follow the inputs
GROSS_ERROR = 1e-3  # a shared error larger than this is not assumed without evidence

CHANCE_ERRORS, MOST_BY_CHANCE = 3, 0.5  # chance explains this many standard errors, up to this share of the scatter
SHARED_ERROR_COST = 2.0  # in deviance, for each output: Akaike's price for one more parameter


def at_set_points(samples: Samples, units: HiddenUnits, search: Search) -> Samples:
    """Merge nearly equal inputs, after moving their readings along the surface to their mean input."""
    points = samples.inputs @ units.metric.T
    labels = np.unique(set_point_of(points), return_inverse=True)[1]
    if labels.max() + 1 == len(samples):
        return samples
    merged = samples.merged(labels)
    spectrum, lam, _ = _likeliest(merged.as_single_readings(), units, search)
    lams = np.full(len(spectrum.z), lam)
    surface = spectrum.network(lams, lams)
    rise = surface.values(samples.inputs) - surface.values(merged.inputs)[labels]
    if _hold_detail(samples, points, labels, samples.targets - merged.targets[labels], rise):
        return samples
    return replace(samples, targets=samples.targets - rise).merged(labels)


def with_resolvable_scatter(samples: Samples) -> Samples:
    """Raise the scatter to the least that a fit can resolve. Otherwise its rounding error would choose the width."""
    least = RESOLUTION**2 * np.outer(samples.repeats, samples.targets.any(0))
    return replace(samples, scatter=np.maximum(samples.scatter, least))


def weigh_scatter(samples: Samples, units: HiddenUnits, search: Search) -> tuple[bool, Fit | None]:
    """Return whether the readings at a set point share an error, and a cautious fit if the samples are few enough.

    They do if the set points lie further from a smooth surface than their scatter explains. A few set points cannot
    rule out a shared error, so the cautious fit allows for one unless it would have to be gross.
    """
    part = samples[:FIRST_SAMPLES]
    if not part.scatter.any():
        return False, None
    pooled, _, together = _likeliest(part, units, search)
    single, lam, apart = _likeliest(part.as_single_readings(), units, search)
    apart += (part.repeats.sum() * (np.log(part.varying().pure_error) + 1) + SHARED_ERROR_COST).sum()
    between = single.penalised_residual(np.array([lam]))[:, 0] / (len(part) - 1)
    shared = bool(apart < together and between.sum() > part.pure_error.sum() / part.weights.mean())
    if len(part) < len(samples):
        return shared, None
    cautious = select(single, "evidence", None, None)
    if not shared and cautious.noise_variance.max() > GROSS_ERROR:
        cautious = select(pooled, "evidence", None, None)
    return shared, cautious


def _likeliest(samples: Samples, units: HiddenUnits, search: Search) -> tuple[Spectrum, float, float]:
    """Return a first fit, its λ, and its deviance with the term that makes different weights comparable."""
    samples = samples[:FIRST_SAMPLES]
    guess = replace(search).first(samples.varying(), units)  # a copy, since a search remembers what it has learnt
    weighting = np.log(samples.weights.sum()) - np.log(samples.weights).sum()
    deviance = guess.deviance + samples.varying().targets.shape[1] * weighting
    return Spectrum.full(samples, guess.units), guess.lam, deviance


def _hold_detail(samples: Samples, points: Floats, labels: Indices, deviations: Floats, rise: Floats) -> bool:
    """Tell whether the clusters are narrow scans, in which the outputs follow the inputs more than by a drift."""
    rows = np.flatnonzero(np.bincount(labels)[labels] > 1)
    neighbours = KDTree(points[rows]).query(points[rows], [2], eps=1)[1][:, 0]
    deviations, rise, roots = deviations[rows], rise[rows], samples.roots[rows]
    energy = ((roots * deviations) ** 2).mean(0)
    followed = energy - ((roots * (deviations - deviations[neighbours])) ** 2).mean(0) / 2
    by_chance = energy * min(CHANCE_ERRORS / np.sqrt(len(rows)), MOST_BY_CHANCE)
    drift = np.minimum(2 * ((roots * rise) ** 2).mean(0), MOST_DRIFT)
    return bool(((followed > by_chance + drift) | (energy > MOST_SCATTER)).any())
