"""The networks and λs among which the "gcv" method chooses."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from measdenoise.arraytypes import Doubles, Floats
from measdenoise.engine.bases import Network, network
from measdenoise.engine.noise.model import band_response
from measdenoise.settings import Kernel, Settings

NARROWEST_WIDTH = 1.4  # samples; narrower units are nearly independent, and smooth nothing
WIDTH_STEP = 2
LAMBDAS = np.geomspace(1e-7, 30, 18)  # as shares of the strongest penalised mode
INTERPOLATING_LAMBDA = 1e-15  # not 0, where GCV is 0/0


@dataclass(frozen=True)
class Family:
    """One network and its λs. `rows` places them among all candidates."""

    network: Network
    lams: Doubles
    rows: slice
    vectors: Floats  # samples × modes
    removed: Floats  # λs × modes
    response: Floats  # bands × modes


@dataclass(frozen=True)
class Candidates:
    """Attributes:
    unspent: For each candidate, the share of each band's noise that it removes (bands × candidates).
    descriptions: For each candidate, its degrees of freedom per sample, log λ and log width (3 × candidates).
    """

    families: tuple[Family, ...]
    unspent: Floats
    descriptions: Floats


def candidates(n: int, settings: Settings, dtype: np.dtype[np.floating]) -> Candidates:
    """Every candidate for windows of `n` samples. The narrowest network is the full one."""
    return _candidates(n, settings.kernel, settings.width, settings.lam, dtype)


@lru_cache(64)
def _candidates(
    n: int, kernel: Kernel, width: float | None, lam: float | None, dtype: np.dtype[np.floating]
) -> Candidates:
    steps = max(int(np.log(n / 2 / NARROWEST_WIDTH) / np.log(WIDTH_STEP)), 0) + 1
    families: list[Family] = []
    unspent, descriptions = [], []
    for each in [width] if width else (NARROWEST_WIDTH * WIDTH_STEP ** np.arange(steps)).tolist():
        net = network(n, each, kernel)
        modes = net.modes
        lams = LAMBDAS * modes.strengths[np.isfinite(modes.strengths)].max(initial=1e-30)
        if lam is not None:
            lams = np.array([float(lam)])
        elif modes.complete:
            lams = np.append(INTERPOLATING_LAMBDA, lams)
        removed, response = modes.removed(lams), band_response(modes.vectors)
        unspanned = 0 if modes.complete else np.maximum(n / len(response) - response.sum(1, keepdims=True), 0)
        unspent.append((unspanned + response @ removed.T) / n)
        descriptions.append([(1 - removed).sum(1) / n, np.log(lams + 1e-300), np.full(len(lams), np.log(each))])
        first = families[-1].rows.stop if families else 0
        arrays = modes.vectors.astype(dtype), removed.astype(dtype), response.astype(dtype)
        families.append(Family(net, lams, slice(first, first + len(lams)), *arrays))
    return Candidates(tuple(families), np.hstack(unspent).astype(dtype), np.hstack(descriptions))
