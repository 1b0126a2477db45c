"""The networks and λs among which the "gcv" method chooses."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from measdenoise.arraytypes import Doubles, Floats, Indices
from measdenoise.engine.bases import Network, network
from measdenoise.engine.noise.model import BANDS, band_response
from measdenoise.engine.products import ROWS, aligned_zeros
from measdenoise.engine.soft import TINY
from measdenoise.settings import Kernel, Settings

NARROWEST_WIDTH = 1.4  # samples; narrower units are nearly independent, and smooth nothing
WIDTH_STEP = 2
# As shares of the strongest penalised mode. The first is the least-squares fit; it is not 0, where GCV is 0/0.
LAMBDAS = np.append(1e-15, np.geomspace(1e-7, 30, 15))


class Tables(NamedTuple):
    """Every network's modes, end to end and in the working precision.

    A mode is even or odd about the window's middle, so half of it is enough, and a product with it costs half as much.
    Network k has its even modes from `bounds[2k]`, and its odd ones from `bounds[2k + 1]` to `bounds[2k + 2]`.
    """

    bounds: Indices
    halves: Floats  # modes × the first half of the samples
    squared_halves: Floats
    removed: Floats  # networks × λs × modes
    missed: Floats  # `removed` squared, as modes × λs
    finer: Floats  # 1 for the finer half of each network's modes
    last_is_full: bool


@dataclass(frozen=True)
class Candidates:
    """Networks from the widest to the narrowest, each with as many λs.

    Attributes:
        lams: networks × λs.
        unspent: The share of each band's noise that each candidate removes (bands × candidates).
        probes: Each band's noise in all of a network's modes, and in their finer half (bands × 2·networks).
        response: The `band_response` of each mode.
        descriptions: Each candidate's degrees of freedom per sample, log λ and log width (candidates × 3).
    """

    n: int
    networks: tuple[Network, ...]
    lams: Doubles
    tables: Tables
    unspent: Floats
    probes: Floats
    response: Floats
    descriptions: Floats


def candidates(n: int, settings: Settings, dtype: type[np.floating]) -> Candidates:
    """Every candidate for windows of `n` samples."""
    return _candidates(n, settings.kernel, settings.width, settings.lam, dtype)


@lru_cache(32)
def _candidates(n: int, kernel: Kernel, width: float | None, lam: float | None, dtype: type[np.floating]) -> Candidates:
    steps = max(int(np.log(n / 2 / NARROWEST_WIDTH) / np.log(WIDTH_STEP)), 0) + 1
    widths = [width] if width else (NARROWEST_WIDTH * WIDTH_STEP ** np.arange(steps))[::-1].tolist()
    networks = [network(n, each, kernel) for each in widths]
    full = next((k for k, net in enumerate(networks) if net.modes.complete), len(networks))
    networks = networks[:full] + networks[full:][-1:]  # in a short window several are full; the narrowest will do
    strongest = [[net.modes.strengths[np.isfinite(net.modes.strengths)].max(initial=1e-30)] for net in networks]
    lams = LAMBDAS * strongest if lam is None else np.full((len(networks), ROWS), float(lam))
    is_even = [(net.modes.vectors * net.modes.vectors[::-1]).sum(0) > 0 for net in networks]
    counts = np.array([(even.sum(), (~even).sum()) for even in is_even]).ravel()
    bounds = np.append(0, np.cumsum(counts + -counts % ROWS))

    halves, response = aligned_zeros((bounds[-1], (n + 1) // 2), dtype), np.zeros((BANDS, bounds[-1]), dtype)
    removed, missed = (
        np.zeros((*lams.shape, np.diff(bounds[::2]).max()), dtype),
        np.zeros((bounds[-1], lams.shape[1]), dtype),
    )
    finer = np.zeros(bounds[-1], dtype)
    unspent, probes, descriptions = [], [], []
    for k, (net, even) in enumerate(zip(networks, is_even, strict=True)):
        vectors, shares, bands = net.modes.vectors, net.modes.removed(lams[k]), band_response(net.modes.vectors)
        modes = np.where(even, bounds[2 * k] + np.cumsum(even), bounds[2 * k + 1] + np.cumsum(~even)) - 1
        halves[modes] = (vectors + np.where(even, 1, -1) * vectors[::-1])[: halves.shape[1]].T / 2
        response[:, modes], removed[k][:, modes - bounds[2 * k]], missed[modes] = bands, shares, shares.T**2
        finer[modes[len(modes) // 2 :]] = 1
        unspanned = 0 if net.modes.complete else np.maximum(n / BANDS - bands.sum(1, keepdims=True), 0)
        unspent.append((unspanned + bands @ shares.T) / n)
        probes += [bands.sum(1), bands @ finer[modes]]
        descriptions.append([(1 - shares).sum(1) / n, np.log(lams[k] + TINY), np.full(len(shares), np.log(net.width))])
    tables = Tables(bounds, halves, halves**2, removed, missed, finer, full < len(networks))
    arrays = (np.hstack(unspent), np.transpose(probes), response, np.hstack(descriptions).T)
    return Candidates(n, tuple(networks), lams, tables, *(np.ascontiguousarray(array, dtype) for array in arrays))
