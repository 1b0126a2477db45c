"""`RBFRegressor` and `RBFClassifier`: they check the data, train a model, and present it in the data's own units."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from measdenoise.data.arraytypes import Floats
from measdenoise.data.settings import Kernel
from measdenoise.errors import DataError, InputError
from measdenoise.networks.fitting.training import Model, train
from measdenoise.networks.options import (
    MOST_CLASSES,
    MOST_COLUMNS,
    AlphaUpdate,
    Norm,
    Placement,
    Selection,
    WidthRule,
    checked_options,
)


class ScoreCurve(NamedTuple):
    """The selection's `scores` (lower is better) at each λ in `steps`; for "sparse", after each step."""

    steps: Floats
    scores: Floats


class _RBFNetwork(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        selection: Selection = "gcv",
        *,
        kernel: Kernel = "gaussian",
        centers: Placement | ArrayLike = "auto",
        n_centers: int | None = None,
        refine: bool = False,
        width: WidthRule | float = "search",
        norm: Norm | ArrayLike = "auto",
        lam: float | None = None,
        noise: ArrayLike | None = None,
        alpha_update: AlphaUpdate = "coordinate",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.selection = selection
        self.kernel = kernel
        self.centers = centers
        self.n_centers = n_centers
        self.refine = refine
        self.width = width
        self.norm = norm
        self.lam = lam
        self.noise = noise
        self.alpha_update = alpha_update
        self.random_state = random_state

    def gradient(self, X: ArrayLike) -> Floats:
        """The derivative of each output by each input: samples × inputs, or samples × outputs × inputs."""
        inputs = self._inputs(X)
        slopes = self.model_.fit.network.gradient(inputs) * self.model_.scaling.scale[:, None]
        return slopes[:, 0] if self._single_output else slopes

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the fitted network to an HDF5 file. An existing file is replaced only with `overwrite`."""
        from measdenoise.networks.saving import flatten, save_arrays  # fitting does not wait for h5py

        check_is_fitted(self)
        parameters = self.get_params()
        if not isinstance(self.random_state, Integral):
            parameters["random_state"] = None
        fitted = {name: getattr(self, name, None) for name in ("feature_names_in_", "classes_", "_single_output")}
        fitted |= {"kind": self._kind, "selection": self._selection}
        arrays = flatten(self.model_, "model") | flatten(parameters, "parameters") | flatten(fitted, "estimator")
        save_arrays(Path(path), arrays, overwrite)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a network that `save` wrote."""
        from measdenoise.io.hdf5.network_file import read_network
        from measdenoise.networks.saving import group, restore

        arrays = read_network(Path(path))
        try:
            fitted = group(arrays, "estimator")
            if fitted["kind"] != cls._kind:
                raise InputError(f"{path}: holds an {fitted['kind']!s:.20}; load it with that class")
            network: Self = cls(random_state=None).set_params(**group(arrays, "parameters"))
            if "feature_names_in_" in fitted:
                network.feature_names_in_ = fitted["feature_names_in_"].astype(object)
            if cls._kind == RBFClassifier._kind:
                network.classes_ = fitted["classes_"]
            network._adopt(restore(Model, arrays, "model"), fitted["selection"], fitted["_single_output"])
            # One trial shows whether the shapes of the arrays fit together.
            network.model_.variance(np.zeros((1, network.n_features_in_)), include_noise=True)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path}: the saved network is incomplete or damaged ({error})") from error
        return network

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Undo a fit that fails, so that the earlier surface is not left with the new columns or classes."""
        before = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _checked(self, X: ArrayLike, y: ArrayLike, **rules: bool) -> tuple[Floats, NDArray[Any]]:
        _refuse_masked(X, y)
        inputs, targets = validate_data(self, X, y, dtype=np.float64, order="C", **rules)
        if inputs.shape[1] > MOST_COLUMNS:
            raise DataError(f"X has {inputs.shape[1]:,} columns; the limit is {MOST_COLUMNS:,}. Is it transposed?")
        return inputs, targets

    def _train(self, inputs: Floats, targets: Floats, sample_weight: ArrayLike | None) -> Self:
        columns = targets.reshape(len(targets), -1)
        options = checked_options(self.get_params(), inputs.shape[1], columns.shape[1])
        weights = _checked_weights(sample_weight, len(inputs))
        model = train(options, inputs, columns, weights, check_random_state(self.random_state))
        self._adopt(model, options.selection, targets.ndim == 1)
        return self

    def _adopt(self, model: Model, selection: str, single_output: bool) -> None:
        """Set the fitted attributes, in the data's own units."""
        self._selection, self._single_output = selection, single_output
        fit, scaling, network = model.fit, model.scaling, model.fit.network
        self.n_features_in_ = len(scaling.origin)
        self.centers_ = network.units.centres + scaling.origin
        self.width_ = model.width
        self.norm_ = network.units.metric * model.width
        self.weights_ = self._shaped(network.weights * scaling.scale)
        self.bias_ = self._shaped(network.bias * scaling.scale + scaling.level)
        self.lam_ = None if selection == "sparse" else self._shaped(fit.lam)
        self.noise_ = self._shaped(np.sqrt(fit.noise_variance) * scaling.scale)
        self.dof_ = self._shaped(fit.dof)
        with np.errstate(over="ignore"):  # the squares of outputs beyond 1e±154 overflow
            self.alpha_ = None if fit.alpha is None else self._shaped(fit.alpha / scaling.scale / scaling.scale)
            unit = 1 if selection in ("evidence", "sparse") else scaling.scale
            self.score_curve_ = ScoreCurve(fit.curve_steps, self._shaped(fit.curve_scores * unit * unit))
        self.model_ = model

    def _shaped(self, values: Floats) -> Any:
        """Drop the last axis, which runs over the outputs, if y had no such axis."""
        return values[..., 0][()] if self._single_output else values

    def _inputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        _refuse_masked(X)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False) - self.model_.scaling.origin)

    def _values(self, inputs: Floats) -> Floats:
        model = self.model_
        return np.asarray(self._shaped(model.fit.network.values(inputs) * model.scaling.scale + model.scaling.level))


class RBFRegressor(MultiOutputMixin, RegressorMixin, _RBFNetwork):  # type: ignore[misc]
    """f(x) = bias + Σⱼ wⱼ·φ(|C(x − cⱼ)| / width), for inputs of any dimension. See docs/networks.md.

    Args:
        selection: How the smoothing is chosen. "gcv", "loo", "risk" and "evidence" choose one λ for each output;
            "sparse" gives each unit its own α and keeps few units.
        kernel: "gaussian" or "inverse_multiquadric".
        centers: "auto", "samples" (the full network), "grid", "kmeans", or an array with a row for each centre.
        n_centers: How many centres "kmeans" or "grid" places.
        refine: Move the centres to raise the evidence.
        width: "search", "max_distance", or a number. Wider is smoother.
        norm: C. "auto", "euclidean", "standard", "diagonal" or "full" (both learnt), a factor for each input, or a
            matrix.
        lam: λ, if it is not to be chosen. 0 interpolates exactly.
        noise: The noise's standard deviation if it is known, or one for each output.
        alpha_update: For "sparse": "coordinate", "fixed_point" or "em".
        random_state: Seeds k-means and the subsets that the search uses.

    Attributes:
        centers_, weights_, bias_, width_, norm_: The terms of f, in the data's units.
        lam_, alpha_: λ or, for "sparse", each weight's prior precision. The other is None.
        noise_: The standard deviation of a reading of average weight.
        dof_: The effective degrees of freedom, tr A.
        score_curve_: The selection's score against λ.
    """

    _kind = "RBFRegressor"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """X is samples × inputs; y has a value, or a row of outputs, for each sample. Weights go as 1/variance."""
        with self._all_or_nothing():
            inputs, targets = self._checked(X, y, multi_output=True, y_numeric=True)
            targets = check_array(targets, dtype=np.float64, ensure_2d=False, input_name="y")
            return self._train(inputs, targets, sample_weight)

    def predict(
        self, X: ArrayLike, return_std: bool = False, include_noise: bool = True
    ) -> Floats | tuple[Floats, Floats]:
        """f(X). With `return_std`, also the standard deviation of a new reading or, without the noise, of f itself."""
        inputs = self._inputs(X)
        if not return_std:
            return self._values(inputs)
        if np.isnan(self.model_.fit.noise_variance).any():
            raise DataError("one sample says nothing about the noise; set noise= to get a standard deviation")
        variance = self.model_.variance(inputs, include_noise)
        return self._values(inputs), self._shaped(np.sqrt(variance) * self.model_.scaling.scale)


class RBFClassifier(ClassifierMixin, _RBFNetwork):  # type: ignore[misc]
    """One linear output for each class, fitted to 1 on that class and 0 on the others; the largest wins.

    Two classes need only the difference of their outputs. Parameters and attributes are those of `RBFRegressor`, and
    `classes_`.
    """

    _kind = "RBFClassifier"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """X is samples × inputs, and y holds a label for each sample."""
        with self._all_or_nothing():
            inputs, labels = self._checked(X, y)
            check_classification_targets(labels)
            self.classes_, codes = np.unique(labels, return_inverse=True)
            if len(self.classes_) > MOST_CLASSES:
                raise DataError(f"y has {len(self.classes_):,} classes; the limit is {MOST_CLASSES:,}")
            targets = 2.0 * codes - 1 if len(self.classes_) == 2 else np.eye(len(self.classes_))[codes]
            return self._train(inputs, targets, sample_weight)

    def decision_function(self, X: ArrayLike) -> Floats:
        """The outputs (samples × classes). With two classes, one value for each sample, above 0 for `classes_[1]`."""
        return self._values(self._inputs(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class with the largest output."""
        outputs = self.decision_function(X)
        return np.asarray(self.classes_[(outputs > 0).astype(int) if outputs.ndim == 1 else outputs.argmax(1)])


def _refuse_masked(*arrays: ArrayLike | None) -> None:
    """Raise for masked values, since scikit-learn would drop the mask and use the values under it."""
    if any(isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array) for array in arrays):
        raise DataError("the data has masked values; drop those rows first")


def _checked_weights(sample_weight: ArrayLike | None, count: int) -> Floats:
    if sample_weight is None:
        return np.ones(count)
    _refuse_masked(sample_weight)
    weights = check_array(sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (count,):
        raise DataError(f"sample_weight has shape {weights.shape} but must be ({count},), one weight for each sample")
    if weights.min() < 0 or not weights.any():
        raise DataError("sample_weight must not be negative, and the weights must not all be zero")
    return np.asarray(weights)
