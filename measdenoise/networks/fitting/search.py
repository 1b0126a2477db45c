"""Finding the width and the norm by their evidence, at a cost that stops growing with the number of samples.

A scan over widths finds the right valley and a descent finds its floor: first for a full network on a few hundred
samples, then for a reduced one on thousands, with more centres for as long as the fit uses them up.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from measdenoise.networks.fitting.centres import spanning
from measdenoise.networks.fitting.descent import Freedom, Guess, descend
from measdenoise.networks.fitting.selection import DECISIVE, trusted_gcv
from measdenoise.networks.fitting.spectrum import ROUNDING_ENERGY, Spectrum
from measdenoise.networks.hidden_layer import HiddenUnits
from measdenoise.networks.options import Norm
from measdenoise.networks.samples import Samples

FIRST_SAMPLES = 400  # the search begins with a full network on this many samples
FULL_SAMPLES = 700  # or on all of them, if there are no more than this
SEARCH_SAMPLES = 10_000  # it never looks at more than this
CENTRE_BUDGETS = (300, 600, 1200, 2000)  # the sizes of the reduced networks that it tries in turn
MOST_DESCENT_CENTRES = 600  # a descent with more centres would take too long
CENTRES_PER_DOF = 2.5  # a budget is enough if it has this many centres for each degree of freedom that the fit uses
WIDEST_SCAN = 8  # the scan begins at this many times the samples' extent
MOST_SCAN_STEPS = 24
NARROWING = 0.6  # each narrower trial multiplies the width by this
PROBES = 1500  # the number of samples whose residuals are compared with their neighbours'
ALIKE_ERRORS = 4  # those residuals count as alike beyond this many standard errors
RESOLUTION = 1e-5  # residuals below this share of an output's spread are rounding error, which is smooth too
FIRST_STEPS, LATER_STEPS = 80, 20  # the evaluations that the first descent and the later ones may take


@dataclass
class Search:
    """A search for the metric.

    Attributes:
        norm: What may be learnt about the norm. "auto" turns into "diagonal" once the samples support that.
        lam: The λ to hold, or None to choose it along with the metric.
    """

    norm: Norm | Literal["given"]
    lam: float | None

    def for_centres(self, samples: Samples, units: HiddenUnits) -> Guess:
        """Find the metric for a reduced network whose centres are fixed."""
        if len(units) > MOST_DESCENT_CENTRES:
            found = self.for_samples(samples, units)[0]
            return replace(found, units=found.units.at(units.centres), full=False)
        samples = samples[:SEARCH_SAMPLES]
        return self._descend(samples, self._scan(samples, units, full=False), FIRST_STEPS)

    def for_samples(self, samples: Samples, units: HiddenUnits) -> tuple[Guess, int]:
        """Find the metric for a centre on each sample, and the number of centres that is enough to stand for that."""
        first = samples[: FULL_SAMPLES if len(samples) <= FULL_SAMPLES else FIRST_SAMPLES]
        guess = self.first(first, units)
        samples = samples[:SEARCH_SAMPLES]
        if len(first) == len(samples) and not _misses_detail(
            self.assess(samples, guess.units, full=True)[1], guess.lam
        ):
            return guess, len(samples)
        for budget in CENTRE_BUDGETS:
            guess, spectrum, likeliest = self._narrow(samples, guess, budget)
            dof = samples.count - spectrum.unspent(np.array([guess.lam]))[0]
            roomy = len(guess.units) < budget or CENTRES_PER_DOF * dof < budget
            enough = guess.full or (roomy and not _misses_detail(spectrum, guess.lam))
            if likeliest and (budget == MOST_DESCENT_CENTRES or (enough and budget < MOST_DESCENT_CENTRES)):
                guess = self._descend(samples, guess, LATER_STEPS)
            if enough:
                break
        return guess, budget

    def first(self, samples: Samples, units: HiddenUnits) -> Guess:
        """Find the metric for a full network on a few hundred samples."""
        return self._descend(samples, self._scan(samples, units, full=True), FIRST_STEPS)

    def assess(self, samples: Samples, units: HiddenUnits, full: bool) -> tuple[Guess, Spectrum]:
        """Find the best λ for these units. Also returns the decomposition that it was found from."""
        spectrum = Spectrum.full(samples, units) if full else Spectrum.reduced(samples, units)
        lams = np.array([self.lam]) if self.lam else spectrum.lams()
        deviance = spectrum.deviance(lams).sum(0)
        best = deviance.argmin()
        return Guess(units, lams[best], deviance[best], full), spectrum

    def _assess_spanned(self, samples: Samples, units: HiddenUnits, lam: float, budget: int) -> tuple[Guess, Spectrum]:
        units = spanning(samples, units, lam, budget)
        return self.assess(samples, units, len(units) == len(samples))

    def _scan(self, samples: Samples, units: HiddenUnits, full: bool) -> Guess:
        """Halve the width from far above the samples' extent to the spacing of the centres."""
        points = samples.inputs @ units.metric.T
        extent = np.linalg.norm(points.std(0)) or 1.0
        centres = points if full else units.centres @ units.metric.T
        spacing = min(np.median(KDTree(centres).query(centres, [2])[0]), extent)
        widths = WIDEST_SCAN * extent / 2.0 ** np.arange(MOST_SCAN_STEPS)
        guesses = (self.assess(samples, units.widened(width), full)[0] for width in widths[widths > spacing / 2])
        # Two samples suit every width alike. The widest gives the line that a two-point calibration means.
        return next(guesses) if len(samples) == 2 else min(guesses, key=lambda guess: guess.deviance)

    def _narrow(self, samples: Samples, guess: Guess, budget: int) -> tuple[Guess, Spectrum, bool]:
        """More samples can show finer detail. Try narrower units until they use up the budget and do no better.

        The evidence takes a small ripple on a large trend for noise, so a decisive gain in GCV overrules it. The last
        result says whether the units are the likeliest that were tried.
        """
        best, spectrum = self._assess_spanned(samples, guess.units, guess.lam, budget)
        latest = best
        lowest = best.deviance
        missing = _misses_detail(spectrum, best.lam)
        for _ in range(MOST_SCAN_STEPS):
            latest, trial = self._assess_spanned(samples, latest.units.widened(NARROWING), latest.lam, budget)
            gcv_gain = _log_gcv(spectrum) - _log_gcv(trial) if missing else 0
            if latest.deviance < lowest or gcv_gain > DECISIVE:
                best, spectrum = latest, trial
                missing = _misses_detail(trial, latest.lam)
                lowest = min(lowest, latest.deviance)
                continue
            # Detail that is still missing may lie beyond widths that do worse, so only the budget ends that search.
            if min(budget, len(samples)) <= len(latest.units) or (not missing and latest.deviance > lowest + DECISIVE):
                break
        return best, spectrum, best.deviance == lowest

    def _descend(self, samples: Samples, guess: Guess, steps: int) -> Guess:
        def freeing(freedom: Freedom, start: Guess) -> Guess:
            return descend(samples, start, freedom, bool(self.lam), steps)

        if len(samples) == 2:
            return guess
        axes = np.count_nonzero(guess.units.metric.any(1))
        if self.norm == "full":
            return freeing("full", freeing("diagonal", guess))
        if self.norm == "diagonal":
            return freeing("diagonal", guess)
        guess = freeing("width", guess)
        if self.norm == "auto" and axes > 1:
            stretched = freeing("diagonal", guess)
            if guess.deviance - stretched.deviance > (axes - 1) * np.log(samples.count):  # Schwarz's criterion
                self.norm = "diagonal"
                return stretched
        return guess


def _log_gcv(spectrum: Spectrum) -> float:
    """Return the best GCV score, on the deviance's scale."""
    best = trusted_gcv(spectrum, spectrum.lams()).min(1)
    return spectrum.samples.count * float(np.log(best + ROUNDING_ENERGY).sum())


def _misses_detail(spectrum: Spectrum, lam: float) -> bool:
    """Tell whether nearest neighbours have like residuals, which they would not if only noise were left."""
    samples, lams = spectrum.samples, np.full(len(spectrum.z), lam)
    residuals = samples.roots * (samples.targets - spectrum.network(lams, lams).values(samples.inputs))
    points = samples.inputs @ spectrum.units.metric.T
    probes = np.arange(min(PROBES, len(samples)))
    neighbours = KDTree(points).query(points[probes], [2], eps=1)[1][:, 0]
    products = residuals[probes] * residuals[neighbours]
    alike = products.sum(0) > ALIKE_ERRORS * np.linalg.norm(products, axis=0)
    return bool((alike & (residuals.std(0) > RESOLUTION)).any())
