"""From checked options and data to a fitted model: norm, centres, width, then weights."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from measdenoise.data.arraytypes import Floats
from measdenoise.errors import DataError
from measdenoise.networks.fitting import centres, interpolation, replicates
from measdenoise.networks.fitting.descent import LEAST_GAIN, Freedom, Guess, descend
from measdenoise.networks.fitting.search import CENTRE_BUDGETS, FIRST_SAMPLES, SEARCH_SAMPLES, Search
from measdenoise.networks.fitting.selection import select
from measdenoise.networks.fitting.sparse import DESIGN_VALUES, fit_sparse
from measdenoise.networks.fitting.spectrum import Spectrum
from measdenoise.networks.hidden_layer import HiddenUnits
from measdenoise.networks.network import Fit, Network, Posterior
from measdenoise.networks.options import MOST_FULL_SAMPLES, Options
from measdenoise.networks.samples import Samples
from measdenoise.networks.scaling import Scaling, prepare

AUTO_FULL_SAMPLES = 1000  # up to this many samples, centers="auto" puts a centre on each
FULL_GB_PER_PAIR = 48e-9  # a full network holds about six matrices of doubles, each samples × samples
FEWEST_CANDIDATES = 1000  # a sparse network picks from this many units, however many samples there are
REFINING_STEPS = 200
WIDTH_STEP = 2**0.25  # the factor between the widths that selection="evidence" tries
MOST_WIDTH_STEPS = 8


@dataclass(frozen=True)
class Model:
    """Everything that training yields. The fit's metric is the norm's matrix over `width`.

    Where readings are repeated, `cautious` is a full network that takes less on trust. It serves only the variance.
    """

    fit: Fit
    scaling: Scaling
    width: float
    cautious: Fit | None = None

    def variance(self, inputs: Floats, include_noise: bool) -> Floats:
        """Return the variance about the true surface or about a new reading, by whichever fit is less sure."""
        fit, other = self.fit, self.cautious
        variance = fit.network.variance(inputs) + include_noise * fit.noise_variance
        if other is None:
            return variance
        offset = fit.network.values(inputs) - other.network.values(inputs)
        return np.maximum(variance, other.network.variance(inputs) + offset**2 + include_noise * other.noise_variance)


def train(options: Options, inputs: Floats, targets: Floats, weights: Floats, random: np.random.RandomState) -> Model:
    samples, scaling, spreads = prepare(inputs, targets, weights, random)
    trainer = Trainer(options, scaling, spreads)
    if trainer.full(samples) and len(samples) > MOST_FULL_SAMPLES:
        gigabytes = FULL_GB_PER_PAIR * len(samples) ** 2
        raise DataError(
            f"a full network on {len(samples):,} samples needs about {gigabytes:,.0f} GB of memory, "
            f"and the limit is {MOST_FULL_SAMPLES:,} samples; use a reduced network: centers='auto' with lam unset, or "
            "centers='kmeans' with n_centers"
        )
    try:
        return trainer.run(samples, random)
    except MemoryError as error:
        raise DataError("the network does not fit in memory; use a reduced one with fewer n_centers") from error


class Trainer:
    """The steps of training, which `run` takes in order. `spreads` holds each input column's standard deviation."""

    def __init__(self, options: Options, scaling: Scaling, spreads: Floats) -> None:
        self.options = options
        self.scaling = scaling
        self.spreads = spreads
        self.known_variance = None if options.noise is None else (options.noise / scaling.scale) ** 2
        self.follows_samples = options.placement in ("auto", "samples")
        self.learns_norm = options.norm_rule in ("auto", "diagonal", "full")
        # With selection="evidence", lam weighs |w|², which is not the penalty that the search works with.
        self.search = Search(options.norm_rule, None if options.selection == "evidence" else options.lam)

    def full(self, samples: Samples) -> bool:
        """Tell whether the network has a centre on each of these samples."""
        automatic = self.options.lam == 0 or len(samples) <= AUTO_FULL_SAMPLES
        return self.options.placement == "samples" or (self.options.placement == "auto" and automatic)

    def run(self, samples: Samples, random: np.random.RandomState) -> Model:
        options, norm = self.options, self._first_norm()
        if len(samples) == 1 or not (self.spreads * norm).any():
            return Model(self._constant(samples, norm), self.scaling, 1.0)
        if options.lam == 0:
            return self._model(samples, norm, random)
        units = HiddenUnits(options.kernel, norm, samples.inputs[:0])
        search = Search(options.norm_rule, lam=None)
        samples = replicates.with_resolvable_scatter(replicates.at_set_points(samples, units, search))
        if options.lam is not None or options.noise is not None:
            return self._model(samples, norm, random)
        shared, cautious = replicates.weigh_scatter(samples, units, search)
        model = self._model(samples.as_single_readings() if shared else samples, norm, random)
        averaged_out = shared * samples.pure_error * (1 - len(samples) / samples.count)
        fit = replace(model.fit, noise_variance=model.fit.noise_variance + averaged_out)
        return replace(model, fit=fit, cautious=cautious)

    def _model(self, samples: Samples, norm: Floats, random: np.random.RandomState) -> Model:
        options = self.options
        units = HiddenUnits(options.kernel, norm, self._first_centres(samples, norm, random))
        informative = samples[:SEARCH_SAMPLES].varying()
        guess, budget = self._first_guess(informative, units)
        if options.refine:
            freedom: Freedom = "width" if options.width == "search" else "none"
            guess = descend(informative, guess, freedom, bool(self.search.lam), REFINING_STEPS, move_centres=True)

        interpolates = options.lam == 0 and self.follows_samples
        if interpolates and options.width == "search":
            guess = replace(guess, units=interpolation.narrowed_to_interpolate(samples, guess.units))
        # "sparse" keeps the width found here: its own evidence, maximised over many αs, would flatter narrow units.
        if options.width == "search" and options.selection == "evidence" and not options.refine:
            fit = self._at_own_width(samples, guess, budget)
        else:
            fit = self._fit(samples, guess, budget)
        if interpolates:
            fit = replace(fit, network=interpolation.through_samples(samples, fit.network))
        return Model(fit, self.scaling, self._width(fit.network.units, norm))

    def _first_norm(self) -> Floats:
        if not isinstance(self.options.norm, str):
            return self.options.norm
        if self.options.norm_rule == "euclidean":
            return np.eye(len(self.spreads))
        return np.diag(1 / np.where(self.spreads > 0, self.spreads, np.inf))

    def _first_centres(self, samples: Samples, norm: Floats, random: np.random.RandomState) -> Floats:
        options = self.options
        if not isinstance(options.centers, str):
            return options.centers - self.scaling.origin
        if options.placement == "grid":
            return centres.on_grid(samples, self.spreads, options.n_centers)
        if options.placement == "kmeans":
            return centres.by_kmeans(samples, norm, options.n_centers, random)
        return samples.inputs[: MOST_FULL_SAMPLES if self.full(samples) else CENTRE_BUDGETS[-1]]

    def _first_guess(self, samples: Samples, units: HiddenUnits) -> tuple[Guess, int]:
        """Return the metric with a rough λ, and the most centres that the search needed."""
        width = self.options.width
        budget = CENTRE_BUDGETS[-1]
        norm = units.metric
        if width == "search" or self.learns_norm:
            if self.follows_samples:
                guess, budget = self.search.for_samples(samples, units)
            else:
                guess = self.search.for_centres(samples, units)
            if width == "search":
                return guess, budget
            norm = guess.units.metric * self._width(guess.units, norm)
            budget = CENTRE_BUDGETS[-1]
        size = centres.largest_distance_width(units.centres, norm) if width == "max_distance" else width
        units = replace(units, metric=norm / size)
        if self.options.refine:
            return self.search.assess(samples, units, full=False)[0], budget
        if self.options.placement == "auto" and self.options.selection != "sparse" and not self.full(samples):
            return self.search.assess(samples[:FIRST_SAMPLES], units, full=True)[0], budget
        return Guess(units, lam=1.0, deviance=np.inf, full=False), budget

    def _width(self, units: HiddenUnits, first_norm: Floats) -> float:
        """Split the width off the metric. A learnt norm counts its most sensitive direction in standard deviations."""
        if self.learns_norm:
            return float(1 / np.linalg.norm(units.metric * self.spreads, 2))
        return float(np.abs(first_norm).max() / np.abs(units.metric).max())

    def _fit(self, samples: Samples, guess: Guess, budget: int) -> Fit:
        options, units, full = self.options, guess.units, self.full(samples)
        ridge = options.selection == "evidence"
        if options.selection == "sparse":
            if self.follows_samples:
                most = len(samples) if full else max(DESIGN_VALUES // len(samples), FEWEST_CANDIDATES)
                units = units.at(samples.inputs[:most])
            return fit_sparse(samples, units, options.alpha_update, self.known_variance)
        if full:
            units = units.at(samples.inputs)
        elif self.follows_samples:
            units = centres.spanning(samples, units, guess.lam, min(2 * budget, CENTRE_BUDGETS[-1]))
        if self.follows_samples and len(units) == len(samples) and not ridge:
            spectrum = Spectrum.full(samples, units)
        else:
            spectrum = Spectrum.reduced(samples, units, ridge, spanning=self.follows_samples)
        return select(spectrum, options.selection, options.lam, self.known_variance)

    def _at_own_width(self, samples: Samples, guess: Guess, budget: int) -> Fit:
        """Fit under the penalty |w|², at the width that suits it.

        For Gaussians that is about √2 narrower than the width for wᵀG₀w, so the climb starts there.
        """
        part = samples[:SEARCH_SAMPLES]

        def at(factor: float, rows: Samples = part) -> Fit:
            return self._fit(rows, replace(guess, units=guess.units.widened(factor)), budget)

        first = factor = 2**-0.5
        fit = at(factor)
        for step in (WIDTH_STEP, 1 / WIDTH_STEP):
            for _ in range(MOST_WIDTH_STEPS):
                following = at(factor * step)
                if following.curve_scores.min(0).sum() > fit.curve_scores.min(0).sum() - LEAST_GAIN:
                    break
                factor, fit = factor * step, following
            if factor != first:
                break
        return fit if len(part) == len(samples) else at(factor, samples)

    def _constant(self, samples: Samples, norm: Floats) -> Fit:
        """Fit only the bias, for samples that have just one distinct input."""
        units = HiddenUnits(self.options.kernel, norm, samples.inputs[:0])
        none, unknown = np.empty(0), np.full(samples.targets.shape[1], np.nan)
        energy = samples.scatter.sum(0) + samples.weights @ samples.targets**2
        variance = energy / (samples.count - 1) if samples.count > 1 else unknown
        variance = variance if self.known_variance is None else self.known_variance
        empty, zero = np.empty((0, len(variance))), np.zeros(len(variance))
        posterior = Posterior(none, np.empty((0, 0)), empty, variance / samples.weights.sum(), none, zero)
        network = Network(units, empty, samples.mean, posterior)
        return Fit(network, lam=unknown, noise_variance=variance, dof=zero + 1, curve_steps=none, curve_scores=empty)
