"""The radial basis functions φ. They take r², the squared distance in units of the width."""

import numpy as np

from measdenoise.data.arraytypes import Floats
from measdenoise.data.settings import Kernel


def radial(kernel: Kernel, squared_distance: Floats) -> Floats:
    """Return the Gaussian exp(−r²/2) or the inverse multiquadric 1/√(1 + r²). Both are 1 at the centre."""
    if kernel == "gaussian":
        return np.asarray(np.exp(-0.5 * squared_distance))
    return 1 / np.sqrt(1 + squared_distance)


def radial_slope(kernel: Kernel, values: Floats) -> Floats:
    """Return dφ/d(r²). It is computed from the `values` of φ, which the caller has already."""
    return -0.5 * (values if kernel == "gaussian" else values * values * values)


def design_matrix(kernel: Kernel, inputs: Floats, centres: Floats, width: float) -> Floats:
    """Return G[..., i, j] = φ(|inputs[..., i] − centres[..., j]| / width), for inputs on a line."""
    return radial(kernel, ((inputs[..., :, None] - centres[..., None, :]) / width) ** 2)
