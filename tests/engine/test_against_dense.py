import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from scipy import linalg
from signals import waves, white

import measdenoise as md
from measdenoise.engine.blocks.bases import network, widest_modes
from measdenoise.engine.blocks.layout import Layout
from measdenoise.engine.finish.derivative import per_time
from measdenoise.engine.noise.model import BAND_CENTRES
from measdenoise.rbf.kernels import design_matrix
from measdenoise.rbf.modes import full_modes, reduced_modes


def dense_hat(n, width, lam, kernel="gaussian"):
    net = network(n, width, kernel)
    x = np.arange(n) - (n - 1) / 2
    return reference.hat_matrix(x, None if net.modes.complete else net.centres, width, lam, kernel)


@pytest.mark.parametrize("kernel", reference.KERNELS)
@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("centres", [None, np.linspace(0, 40, 12)])
def test_modes_give_the_hat_matrix(kernel, degree, centres):
    x = np.sort(np.random.default_rng(1).uniform(0, 40, 40))
    trend = np.vander(x, degree + 1)
    if centres is None:
        modes = full_modes(design_matrix(kernel, x, x, 3.0), trend)
    else:
        modes = reduced_modes(
            design_matrix(kernel, x, centres, 3.0), design_matrix(kernel, centres, centres, 3.0), trend
        )
    for lam in (1e-3, 0.3, 50):
        fast = modes.vectors * (1 - modes.removed(np.array([lam]))) @ modes.vectors.T
        assert_allclose(fast, reference.hat_matrix(x, centres, 3.0, lam, kernel, degree), atol=1e-8)


@pytest.mark.parametrize("kernel", reference.KERNELS)
@pytest.mark.parametrize(("n", "width", "lam"), [(64, 1.0, 0.5), (101, 6.0, 0.01), (256, 20.0, 2.0), (33, 4.0, 0.0)])
@pytest.mark.parametrize("size", [0.1, 100])  # single and double precision
def test_one_window_is_the_dense_fit(kernel, n, width, lam, size):
    y = size * waves(np.arange(n)) + white(n)
    result = md.denoise(y, method="gcv", window=n, width=width, lam=lam, kernel=kernel, noise=1.0, std=True)
    hat = dense_hat(n, width, lam, kernel)
    assert_allclose(result.values, hat @ y, atol=2e-4)
    assert_allclose(result.std**2, np.diag(hat), atol=1e-4)
    assert_allclose(result.diagnostics.dof, np.trace(hat) / n, rtol=1e-4)
    assert_allclose(result.diagnostics.width, width, rtol=1e-5)


@pytest.mark.parametrize("criterion", ["gcv", "loo", "risk"])
def test_each_criterion_matches_its_formula_and_guides_the_fit(criterion):
    n = 96
    y = 3 * (0.3 * waves(3.0 * np.arange(n)) + white(n, 2))
    formula = {
        "gcv": reference.gcv,
        "loo": reference.leave_one_out,
        "risk": lambda a, y: reference.risk(a, y, 9 * np.eye(n)),
    }
    settings = {"method": "gcv", "window": n, "criterion": criterion, "noise": 3.0}
    found = md.inspect(y, 40, **settings)
    assert len(found.curves) >= 5
    scored = []
    for curve in found.curves:
        for lam, score in list(zip(curve.lams, curve.scores, strict=True))[3:]:
            hat = dense_hat(n, curve.width, lam)
            assert score == pytest.approx(formula[criterion](hat, y), rel=1e-4)
            scored.append((score, curve.width, lam))
    _, width, lam = min(scored)
    assert (found.width, found.lam) == (width, lam)
    assert np.std(md.denoise(y, **settings).values - dense_hat(n, width, lam) @ y) < 0.1 * 3


def test_risk_uses_the_noise_covariance():
    n, pole = 128, 0.5
    power = (1 - pole**2) / (1 + pole**2 - 2 * pole * np.cos(BAND_CENTRES))
    y = waves(np.arange(n)) + white(n)
    found = md.inspect(y, 60, method="gcv", window=n, criterion="risk", noise=md.NoiseProfile((tuple(power),)))
    curve = found.curves[2]
    dense = [
        reference.risk(dense_hat(n, curve.width, lam), y, linalg.toeplitz(pole ** np.arange(n)))
        for lam in curve.lams[3:]
    ]
    assert_allclose(curve.scores[3:], dense, atol=0.01, rtol=1e-3)


def test_the_widest_modes_are_the_limit_of_gaussian_networks():
    x = np.linspace(-1, 1, 50)
    wide = full_modes(design_matrix("gaussian", x, x, 4.0), np.ones((50, 1))).vectors[:, :4]
    assert_allclose(np.abs(wide.T @ widest_modes(50, 4)), np.eye(4), atol=0.02)


@pytest.mark.parametrize("order", [1, 2])
def test_derivatives_of_a_polynomial_are_exact_to_the_ends(order):
    polynomial, t = np.polynomial.Polynomial([1e3, 2, -3, 0.5, 0.1]), 0.25 * np.arange(40)
    layout = Layout(1, 40, 0, np.array([0, 30]), np.array([30, 40]), 0, 40)
    assert_allclose(per_time(polynomial(t), layout, np.full(40, 0.25), order), polynomial.deriv(order)(t), atol=1e-7)
