"""Each closed form against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space

from measdenoise.networks.fitting.likelihood import full_deviance, reduced_deviance
from measdenoise.networks.fitting.selection import scores, select
from measdenoise.networks.fitting.sparse import LEAST_GAIN, climb, grow
from measdenoise.networks.fitting.sparse_posterior import SparsePosterior, SparseProblem
from measdenoise.networks.fitting.spectrum import Spectrum
from measdenoise.networks.hidden_layer import HiddenUnits
from measdenoise.networks.samples import merge_repeats

KERNELS = {"gaussian": lambda r2: np.exp(-r2 / 2), "inverse_multiquadric": lambda r2: (1 + r2) ** -0.5}
METRIC = np.array([[2.0, 0.6], [-0.3, 1.4]])
LAMS = np.array([1e-3, 0.1, 5.0])


class Case:
    """Weighted data with two outputs, and a network written out as plain dense matrices."""

    def __init__(self, form, kernel="gaussian", count=40, repeats=0, seed=0):
        random = np.random.default_rng(seed)
        inputs = random.uniform(-1.5, 1.5, (count, 2))
        inputs = np.r_[inputs, inputs[:repeats]]
        self.form, self.kernel, self.x = form, kernel, inputs
        self.y = np.c_[np.sin(2 * inputs[:, 0]), inputs.prod(1)] + random.normal(3, 0.2, inputs.shape)
        self.w = random.uniform(0.3, 3, len(inputs))
        self.centres = inputs[:count] if form == "full" else random.uniform(-1.5, 1.5, (9, 2))
        self.samples = merge_repeats(self.x, self.y, self.w)
        self.units = HiddenUnits(kernel, METRIC, self.centres)
        full = form == "full"
        self.spectrum = (
            Spectrum.full(self.samples, self.units)
            if full
            else Spectrum.reduced(self.samples, self.units, form == "ridge")
        )
        self.penalty = np.eye(9) if form == "ridge" else self.design(self.centres)

    def design(self, inputs):
        return KERNELS[self.kernel]((((inputs[:, None] - self.centres) @ METRIC.T) ** 2).sum(2))

    def smoother(self, lam, at, rows=slice(None)):
        """From the readings in `rows` to the fit `at` new inputs, and the fit's variance over σ²."""
        basis, new = (np.c_[np.ones(len(inputs)), self.design(inputs)] for inputs in (self.x[rows], at))
        normal = basis.T * self.w[rows] @ basis + lam * np.pad(self.penalty, (1, 0))
        return new @ np.linalg.solve(normal, basis.T * self.w[rows]), np.diag(new @ np.linalg.solve(normal, new.T))

    def deviance(self, lam, variance=None):
        design = self.design(self.x) * np.sqrt(self.w)[:, None]
        contrasts = null_space(np.sqrt(self.w)[None])
        prior = design @ np.linalg.solve(self.penalty, design.T) / lam
        covariance = contrasts.T @ (np.eye(len(design)) + prior) @ contrasts
        return [dense_deviance(covariance, contrasts.T @ (np.sqrt(self.w) * y), variance) for y in self.y.T]


def dense_deviance(shape, y, variance=None):
    covariance = shape * (variance or y @ np.linalg.solve(shape, y) / len(y))
    return np.linalg.slogdet(covariance)[1] + y @ np.linalg.solve(covariance, y)


forms = pytest.mark.parametrize("form", ["full", "reduced", "ridge"])
kernels = pytest.mark.parametrize("kernel", list(KERNELS))


@forms
@kernels
def test_weights_solve_the_normal_equations(form, kernel):
    case, at = Case(form, kernel, repeats=6), np.random.default_rng(1).uniform(-2, 2, (20, 2))
    values = case.spectrum.network(LAMS[:2], np.ones(2)).values(at)
    for output in (0, 1):
        assert_allclose(values[:, output], case.smoother(LAMS[output], at)[0] @ case.y[:, output], atol=1e-6)


@forms
def test_gcv_and_risk_match_the_hat_matrix(form):
    case, variance = Case(form, repeats=6), np.array([0.04, 0.09])
    count = len(case.x)
    for index, lam in enumerate(LAMS):
        hat = case.smoother(lam, case.x)[0]
        residual, dof = case.w @ (case.y - hat @ case.y) ** 2, hat.trace()
        assert_allclose(scores(case.spectrum, "gcv", LAMS, None)[:, index], count * residual / (count - dof) ** 2, 1e-6)
        risk = residual + variance * (2 * dof - count)
        assert_allclose(scores(case.spectrum, "risk", LAMS, variance)[:, index], risk / count, 1e-6)
        fit = select(case.spectrum, "gcv", lam, None)
        assert_allclose(fit.dof, dof, 1e-6)
        assert_allclose(fit.noise_variance, residual / (count - dof), 1e-6)


@forms
@pytest.mark.parametrize(("count", "repeats"), [(20, 0), (40, 0), (40, 6)])
def test_leave_one_out_matches_refits(form, count, repeats):
    case = Case(form, count=count, repeats=repeats)
    expected = np.zeros((2, len(LAMS)))
    for index, lam in enumerate(LAMS):
        for row, point in enumerate(case.x):
            others = (case.x != point).any(1)
            predicted = case.smoother(lam, point[None], others)[0] @ case.y[others]
            expected[:, index] += case.w[row] * (case.y[row] - predicted[0]) ** 2
    assert_allclose(case.spectrum.leave_one_out(LAMS), expected, 1e-5)


@forms
@pytest.mark.parametrize("variance", [None, 0.05])
def test_evidence_matches_the_dense_form(form, variance):
    case = Case(form, repeats=6)
    known = variance and np.full(2, variance)
    assert_allclose(case.spectrum.deviance(LAMS, known).T, [case.deviance(lam, variance) for lam in LAMS], 1e-6)


def test_iterated_evidence_ends_at_its_fixed_point():
    case = Case("ridge")
    fit = select(case.spectrum, "evidence", None, None)
    for output, lam in enumerate(fit.lam):
        gamma, weights = case.smoother(lam, case.x)[0].trace() - 1, fit.network.weights[:, output]
        variance = case.w @ (case.y - fit.network.values(case.x))[:, output] ** 2 / (len(case.x) - 1 - gamma)
        assert lam == pytest.approx(gamma * variance / (weights @ weights), rel=1e-6)
        assert case.deviance(lam)[output] < min(case.deviance(lam * step)[output] for step in (0.98, 1.02))


@kernels
def test_reduced_network_tends_to_the_full_one(kernel):
    case, lam = Case("full", kernel), np.full(2, 0.1)
    at = np.random.default_rng(1).uniform(-2, 2, (200, 2))
    full, gaps = case.spectrum.network(lam, lam), []
    for count in (5, 10, 20, 40):
        reduced = Spectrum.reduced(case.samples, case.units.at(case.x[:count]), spanning=True).network(lam, lam)
        gaps.append(np.std(reduced.values(at) - full.values(at)))
    assert gaps == sorted(gaps, reverse=True)
    assert gaps[-1] < 1e-8
    assert_allclose(reduced.variance(at), full.variance(at), 1e-6)


@forms
def test_few_samples_average_the_variance_over_lam(form):
    case, at = Case(form, count=12), np.random.default_rng(1).uniform(-2, 2, (30, 2))
    fit, lams = select(case.spectrum, "gcv", None, None), np.logspace(-5, 5, 150)
    hats = [case.smoother(lam, case.x)[0] for lam in lams]
    odds = np.exp(-np.array([case.deviance(lam) for lam in lams]) / 2) * np.gradient(np.einsum("kii", hats))[:, None]
    noises = np.array([case.w @ (case.y * (case.y - hat @ case.y)) for hat in hats]) / (12 - 3)
    assert_allclose(fit.noise_variance, np.average(noises, 0, odds), 0.01)
    each = [case.spectrum.network(np.full(2, lam), noise).variance(at) for lam, noise in zip(lams, noises, strict=True)]
    assert_allclose(fit.network.variance(at), np.einsum("kio,ko->io", each, odds / odds.sum(0)), 0.02)


def test_reduced_network_tends_to_the_pseudo_inverse():
    case = Case("reduced")
    basis = np.c_[np.ones(40), case.design(case.x)] * np.sqrt(case.w)[:, None]
    expected = np.linalg.pinv(basis) @ (case.y * np.sqrt(case.w)[:, None])
    assert_allclose(select(case.spectrum, "gcv", 0, None).network.weights, expected[1:], atol=1e-8)


@forms
def test_variance_matches_the_posterior(form):
    case, at = Case(form), np.random.default_rng(1).uniform(-3, 3, (30, 2))
    expected = case.smoother(0.1, at)[1]
    if form == "full":  # the prior variance that no centre accounts for
        expected = expected + (1 - np.diag(case.design(at) @ np.linalg.solve(case.penalty, case.design(at).T))) / 0.1
    assert_allclose(
        case.spectrum.network(np.full(2, 0.1), np.array([1, 4])).variance(at), np.outer(expected, [1, 4]), 1e-5
    )


@kernels
@pytest.mark.parametrize("form", ["full", "reduced"])
def test_deviance_gradient_matches_differences(form, kernel):
    case, step = Case(form, kernel, repeats=6), 1e-5
    deviance, random = full_deviance if form == "full" else reduced_deviance, np.random.default_rng(2)
    found = deviance(case.samples, case.units, 0.1)
    assert found.value == pytest.approx(sum(case.deviance(0.1)))

    def slope(moved):
        return (deviance(case.samples, *moved(step)).value - deviance(case.samples, *moved(-step)).value) / (2 * step)

    bend, shift = random.normal(size=(2, 2)), random.normal(size=case.centres.shape)
    assert found.by_log_lam == pytest.approx(slope(lambda h: (case.units, 0.1 * np.exp(h))), rel=1e-5)
    bent = slope(lambda h: (replace(case.units, metric=METRIC + h * bend @ METRIC), 0.1))
    assert (found.by_metric * bend).sum() == pytest.approx(bent, rel=1e-5)
    if form == "reduced":
        shifted = slope(lambda h: (case.units.at(case.centres + h * shift), 0.1))
        assert (found.by_centres * (shift @ METRIC.T)).sum() == pytest.approx(shifted, rel=1e-5)


class Relevance:
    """Candidates for a sparse network, with the N × N deviance at a fixed σ²."""

    def __init__(self, seed, variance=0.04):
        case = Case("full", seed=seed)
        self.design, self.y, self.variance = case.design(case.x), case.y[:, 0] - 3, variance
        self.gram = self.design.T @ self.design
        self.problem = SparseProblem(self.gram.diagonal(), self.y @ self.design, self.y @ self.y, len(self.y), variance)

    def state(self, penalties):
        active = np.array(list(penalties), np.intp)
        return SparsePosterior(self.problem, active, np.array(list(penalties.values()), float), self.gram[active])

    def deviance(self, penalties):
        columns = self.design[:, list(penalties)]
        shape = np.eye(len(self.y)) + columns / list(penalties.values()) @ columns.T
        return dense_deviance(shape, self.y, self.variance)


@pytest.mark.parametrize("seed", range(3))
def test_each_increment_matches_a_recomputation(seed):
    case, held = Relevance(seed), {3: 0.5, 11: 0.02, 20: 2.0, 31: 0.1}
    state, before = case.state(held), case.deviance(held)
    assert state.deviance == pytest.approx(before)
    proposed, gains = state.additions()
    assert np.count_nonzero(gains) > 10
    for unit in set(range(40)) - set(held):
        after = case.deviance(held | {unit: proposed[unit]})
        assert gains[unit] == pytest.approx(before - after, abs=1e-8)
        assert all(after <= case.deviance(held | {unit: other}) + 1e-9 for other in np.logspace(-3, 3, 13))
        if gains[unit]:
            grown = state.added(unit, proposed[unit], case.gram[unit])
            assert grown.deviance == pytest.approx(after)
            assert_allclose(grown.additions()[1], case.state(held | {unit: proposed[unit]}).additions()[1], atol=1e-7)
    for unit, best, revision, deletion in zip(held, *state.revisions(), strict=True):
        assert revision == pytest.approx(before - case.deviance(held | {unit: best}), abs=1e-8)
        assert deletion == pytest.approx(before - case.deviance(held | {unit: np.inf}), abs=1e-8)


def test_alpha_updates_follow_their_formulas():
    case, held = Relevance(0), {3: 0.5, 11: 0.02, 20: 2.0}
    columns, alpha = case.design[:, list(held)], np.array(list(held.values())) / case.variance
    posterior = np.linalg.inv(columns.T @ columns / case.variance + np.diag(alpha))
    mean = posterior @ columns.T @ case.y / case.variance
    state = case.state(held)
    assert_allclose(state.updated("fixed_point") / case.variance, (1 - alpha * posterior.diagonal()) / mean**2)
    assert_allclose(state.updated("em") / case.variance, 1 / (mean**2 + posterior.diagonal()))


@pytest.mark.parametrize("rule", ["coordinate", "fixed_point", "em"])
@pytest.mark.parametrize("from_nothing", [False, True])
def test_structure_search_stops_when_nothing_helps(rule, from_nothing):
    case = Relevance(0, variance=None)
    history = []
    state, history = (
        (climb(case.state({}), case.gram, rule, history), history)
        if from_nothing
        else grow(case.design, case.problem, rule)
    )
    held = dict(zip(state.active, state.penalties, strict=True))
    assert 0 < len(held) < 20
    assert (np.diff(history) < 0).all()
    assert history[-1] == pytest.approx(case.deviance(held))
    trials = [np.inf, *np.logspace(-4, 4, 17)]
    assert (
        min(case.deviance(held | {unit: trial}) for unit in range(40) for trial in trials)
        > history[-1] - 2 * LEAST_GAIN
    )
    residual = case.y - case.design[:, state.active] @ state.mean
    assert state.noise_variance == pytest.approx(residual @ residual / (40 - state.gamma.sum()), rel=0.02)
