"""The window fit and its criteria, written literally with dense matrices."""

import numpy as np

KERNELS = {
    "gaussian": lambda r, width: np.exp(-(r**2) / (2 * width**2)),
    "inverse_multiquadric": lambda r, width: width / np.sqrt(r**2 + width**2),
}


def hat_matrix(x, centres, width, lam, kernel="gaussian", degree=1):
    """A(λ), with an unpenalised polynomial. `centres=None` is the full network."""
    phi, trend, n = KERNELS[kernel], np.vander(x / len(x), degree + 1), len(x)
    if centres is None:
        design = phi(x[:, None] - x, width)
        system = np.block([[design + lam * np.eye(n), trend], [trend.T, np.zeros((degree + 1,) * 2)]])
        return np.hstack([design, trend]) @ np.linalg.inv(system)[:, :n]
    design = np.hstack([phi(x[:, None] - centres, width), trend])
    penalty = np.pad(phi(centres[:, None] - centres, width), (0, degree + 1))
    return design @ np.linalg.solve(design.T @ design + lam * penalty, design.T)


def gcv(hat, y):
    rest = np.eye(len(y)) - hat
    return len(y) * np.sum((rest @ y) ** 2) / np.trace(rest) ** 2


def leave_one_out(hat, y):
    return np.mean(((y - hat @ y) / (1 - np.diag(hat))) ** 2)


def risk(hat, y, covariance):
    return (np.sum((y - hat @ y) ** 2) + 2 * np.trace(hat @ covariance) - np.trace(covariance)) / len(y)
