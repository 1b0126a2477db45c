"""Radial basis functions, of the squared distance in units of the width."""

import numpy as np

from measdenoise.data.arraytypes import Floats
from measdenoise.data.settings import Kernel


def radial(kernel: Kernel, squared_distance: Floats) -> Floats:
    """Gaussian exp(−r²/2), or inverse multiquadric 1/√(1 + r²). Both are 1 at the centre."""
    if kernel == "gaussian":
        return np.asarray(np.exp(-0.5 * squared_distance))
    return 1 / np.sqrt(1 + squared_distance)


def radial_slope(kernel: Kernel, values: Floats) -> Floats:
    """dφ/d(r²), from the `values` of φ."""
    return -0.5 * (values if kernel == "gaussian" else values * values * values)


def design_matrix(kernel: Kernel, inputs: Floats, centres: Floats, width: float) -> Floats:
    """G[..., i, j] = φ(|inputs[..., i] − centres[..., j]| / width), for inputs on a line."""
    return radial(kernel, ((inputs[..., :, None] - centres[..., None, :]) / width) ** 2)
