"""The estimators' parameters, checked, and the limits on a network's size."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from measdenoise.data.arraytypes import Floats
from measdenoise.data.settings import Kernel, check_number, check_positive
from measdenoise.errors import SettingsError

Selection = Literal["gcv", "loo", "risk", "evidence", "sparse"]
AlphaUpdate = Literal["coordinate", "fixed_point", "em"]
Placement = Literal["auto", "samples", "grid", "kmeans"]
WidthRule = Literal["search", "max_distance"]
Norm = Literal["auto", "euclidean", "standard", "diagonal", "full"]

MOST_FULL_SAMPLES = 10_000
MOST_CENTRES = 5_000
MOST_COLUMNS = 2_000
MOST_CLASSES = 1_000


@dataclass(frozen=True)
class Options:
    """The parameters of `RBFRegressor`. `centers`, `norm` and `noise` hold arrays where the user gave numbers."""

    selection: Selection
    kernel: Kernel
    centers: Placement | Floats
    n_centers: int | None
    refine: bool
    width: WidthRule | float
    norm: Norm | Floats
    lam: float | None
    noise: Floats | None
    alpha_update: AlphaUpdate

    @property
    def placement(self) -> Placement | Literal["given"]:
        """The rule that places the centres. Asking for a number of them, or for refining, turns "auto" into k-means."""
        if not isinstance(self.centers, str):
            return "given"
        return "kmeans" if self.centers == "auto" and (self.n_centers or self.refine) else self.centers

    @property
    def norm_rule(self) -> Norm | Literal["given"]:
        """The rule that sets the norm. Under "auto", a width that is given as a number is in the inputs' own unit."""
        if not isinstance(self.norm, str):
            return "given"
        if self.norm == "auto" and self.width != "search":
            return "standard" if self.width == "max_distance" else "euclidean"
        return self.norm


def checked_options(parameters: dict[str, Any], columns: int, outputs: int) -> Options:
    """Raise a `SettingsError` for a parameter that is out of range, or that fits neither the data nor the others."""
    given = {field.name: parameters[field.name] for field in fields(Options)}
    for name, kind, other in (
        ("selection", Selection, ""),
        ("kernel", Kernel, ""),
        ("alpha_update", AlphaUpdate, ""),
        ("centers", Placement, ", or an array"),
        ("norm", Norm, ", or an array"),
        ("width", WidthRule, ", or a number"),
    ):
        value = given[name]
        allowed = value in get_args(kind) if isinstance(value, str) else bool(other)
        if not allowed:
            raise SettingsError(f"{name}={value!r:.40} must be one of {', '.join(map(repr, get_args(kind)))}{other}")
    if given["refine"] not in (False, True):
        raise SettingsError(f"refine={given['refine']!r:.40} must be True or False")
    if not isinstance(given["width"], str):
        check_positive("width", given["width"], ", 'search' or 'max_distance'")
    if given["lam"] is not None:
        check_number("lam", given["lam"], 0, 1e30)
    if given["n_centers"] is not None:
        check_number("n_centers", given["n_centers"], 1, MOST_CENTRES, whole=True)
    if not isinstance(given["centers"], str):
        given["centers"] = _centres(given["centers"], columns)
    if not isinstance(given["norm"], str):
        given["norm"] = _norm(given["norm"], columns)
    if given["noise"] is not None:
        given["noise"] = _noise(given["noise"], outputs)
    options = Options(**given)
    _check_combination(options)
    return options


def _check_combination(options: Options) -> None:
    if options.n_centers and options.placement in ("samples", "given"):
        raise SettingsError(f"n_centers={options.n_centers} needs centers='kmeans' or 'grid'; these centres are fixed")
    if options.refine and options.placement == "samples":
        raise SettingsError("refine=True moves the centres off the samples; use centers='kmeans', 'grid' or an array")
    if options.selection == "sparse" and options.lam is not None:
        raise SettingsError(f"lam={options.lam!r} cannot go with selection='sparse', which has one α for each unit")
    if options.selection == "evidence" and options.lam == 0:
        raise SettingsError("lam=0 has no evidence; for exact interpolation leave selection at 'gcv'")
    if options.selection != "sparse" and options.alpha_update != "coordinate":
        raise SettingsError(f"alpha_update={options.alpha_update!r} needs selection='sparse'")


def _numbers(name: str, value: ArrayLike) -> Floats:
    try:
        numbers = np.array(value, np.float64)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"{name}={value!r:.40} must hold numbers") from error
    if not numbers.size or not np.isfinite(numbers).all():
        raise SettingsError(f"{name} must hold finite numbers, at least one")
    return numbers


def _centres(value: ArrayLike, columns: int) -> Floats:
    centres = _numbers("centers", value)
    if centres.ndim != 2 or centres.shape[1] != columns:
        raise SettingsError(f"centers has shape {centres.shape} but must be (m, {columns}); for a count use n_centers")
    if len(centres) > MOST_CENTRES:
        raise SettingsError(f"centers has {len(centres):,} rows; the limit is {MOST_CENTRES:,}")
    return centres


def _norm(value: ArrayLike, columns: int) -> Floats:
    norm = _numbers("norm", value)
    if norm.ndim not in (1, 2) or norm.shape[-1] != columns or not norm.any():
        raise SettingsError(f"norm must be {columns} factors, or a matrix with {columns} columns, and not all zero")
    return np.diag(norm) if norm.ndim == 1 else norm


def _noise(value: ArrayLike, outputs: int) -> Floats:
    noise = _numbers("noise", value)
    if noise.shape not in ((), (outputs,)) or noise.min() <= 0:
        raise SettingsError(f"noise={value!r:.40} must be a standard deviation above 0, or one for each output")
    return np.broadcast_to(noise, outputs)
