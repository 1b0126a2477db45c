"""The Cholesky factor's inverse, which gives both the solutions and the determinant that the evidence needs."""

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from measdenoise.data.arraytypes import Floats


def inverse_root(matrix: Floats, shift: float | Floats) -> tuple[Floats, float]:
    """Return L⁻¹ and log|LLᵀ|, where LLᵀ is `matrix` with `shift` added to its diagonal."""
    shifted = np.array(matrix, order="F")
    shifted.flat[:: len(matrix) + 1] += shift
    if not len(matrix):
        return shifted, 0.0
    root = cholesky(shifted, lower=True, overwrite_a=True, check_finite=False)
    log_determinant = 2 * float(np.log(root.diagonal()).sum())
    return dtrtri(root, lower=True, overwrite_c=True)[0], log_determinant
