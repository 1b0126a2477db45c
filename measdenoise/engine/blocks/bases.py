"""The networks that every window of one length shares, diagonalised once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from measdenoise.data.arraytypes import Doubles
from measdenoise.data.settings import Kernel
from measdenoise.rbf.kernels import design_matrix
from measdenoise.rbf.modes import Modes, full_modes, reduced_modes

# Centres lie this many to a width. Sparser ones leave ripple between them; denser ones add cost and nothing else.
CENTRES_PER_WIDTH = 1.4
# Centres continue beyond each end of the window, so that the ends are fitted as freely as the middle.
OUTER_CENTRES = 2


@dataclass(frozen=True)
class Network:
    """Gaussian or inverse multiquadric units of one `width`, plus an unpenalised straight line."""

    width: float
    centres: Doubles
    modes: Modes


@lru_cache(128)
def network(n: int, width: float, kernel: Kernel = "gaussian") -> Network:
    """The network for windows of `n` samples: reduced, or full if it would need a centre on every sample."""
    x = np.arange(n) - (n - 1) / 2
    trend = np.vander(x / n, min(n, 2), increasing=True)
    spacing = width / CENTRES_PER_WIDTH
    count = int(np.ceil(n / spacing)) + 1 + 2 * OUTER_CENTRES
    if count + trend.shape[1] >= n:
        return Network(width, x, full_modes(design_matrix(kernel, x, x, width), trend))
    centres = (np.arange(count) - (count - 1) / 2) * spacing
    design, gram = (design_matrix(kernel, inputs, centres, width) for inputs in (x, centres))
    return Network(width, centres, reduced_modes(design, gram, trend))


@lru_cache(128)
def widest_modes(n: int, count: int) -> Doubles:
    """The first modes of a Gaussian network as its width grows without bound: the orthonormal polynomials."""
    return np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, n), min(count, n) - 1)).Q
