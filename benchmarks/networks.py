"""Accuracy, speed and memory of the RBF networks, beside their peers.

    python benchmarks/networks.py [tipping] [dense] [sparse] [scale] [gp] [--samples 4000] [--draws 3]

Errors are RMS against the true function at new inputs. Times are processor seconds, with BLAS on one thread.
`gp` runs only when it is named, since it takes over ten minutes.
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
from scipy.interpolate import RBFInterpolator
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from measdenoise import RBFRegressor

TEST_SAMPLES = 10_000


def sinc(inputs):
    return np.sinc(np.linalg.norm(inputs, axis=1) / np.pi)


def sinc_problem(samples, seed, dimensions=2):
    random = np.random.default_rng(seed)
    inputs, tests = (random.uniform(-10, 10, (count, dimensions)) for count in (samples, TEST_SAMPLES))
    return inputs, sinc(inputs) + random.normal(0, 0.1, samples), tests, sinc(tests)


def friedman_problem(samples, seed):
    return *make_friedman1(samples, noise=1, random_state=seed), *make_friedman1(TEST_SAMPLES, random_state=1000 + seed)


# Each with three widths around those that suit fastrvm.
PROBLEMS = {"2-D sinc": (sinc_problem, (2.0, 2.5, 3.0)), "Friedman #1": (friedman_problem, (1.0, 1.2, 1.6))}


class Interpolator(RegressorMixin, BaseEstimator):
    """SciPy's default thin-plate spline, in a form that can be cross-validated."""

    def __init__(self, smoothing=0.0):
        self.smoothing = smoothing

    def fit(self, inputs, targets):
        self.surface_ = RBFInterpolator(inputs, targets, smoothing=self.smoothing)
        return self

    def predict(self, inputs):
        return self.surface_(inputs)


def measure(model, inputs, targets, tests, truth):
    """The error and the fitting time."""
    began = time.process_time()
    model.fit(inputs, targets)
    seconds = time.process_time() - began
    return np.sqrt(np.mean((model.predict(tests) - truth) ** 2)), seconds


def report(label, error, seconds, centres=None):
    count = "" if centres is None else f"  {centres:6.1f} centres"
    print(f"{label:58} error {error:.4f}  {seconds:7.2f} s{count}", flush=True)


def tipping(_):
    random, model = np.random.default_rng(0), RBFRegressor(selection="sparse")
    inputs, tests = (np.linspace(-10, 10, count)[:, None] for count in (100, 1000))
    draws = sinc(inputs) + random.normal(0, 0.1, (100, 100))
    rows = [(*measure(model, inputs, targets, tests, sinc(tests)), len(model.centers_)) for targets in draws]
    report("Tipping's sinc, sparse, mean of 100 draws", *np.mean(rows, axis=0))


def dense(options):
    for name, (make, _) in PROBLEMS.items():
        for label, model in {
            "RBFRegressor()": RBFRegressor(),
            "RBFInterpolator, 5-fold CV": GridSearchCV(Interpolator(), {"smoothing": np.logspace(-2, 3, 6)}),
        }.items():
            report(f"{name}, {label}", *measure(model, *make(options.samples, 0)))


def gp(options):
    warnings.simplefilter("ignore", ConvergenceWarning)  # the length scales of unused inputs reach their bound
    for name, (make, _) in PROBLEMS.items():
        problem = make(options.samples, 0)
        kernel = ConstantKernel() * RBF(np.ones(problem[0].shape[1])) + WhiteKernel()
        model = GaussianProcessRegressor(kernel, normalize_y=True)
        report(f"{name}, GaussianProcessRegressor, a scale per input", *measure(model, *problem))


def sparse(options):
    try:
        from fastrvm import RVR
    except ModuleNotFoundError:
        print("The sparse networks are compared with fastrvm, which is not installed. It has no build for Windows.")
        return

    for name, (make, widths) in PROBLEMS.items():
        problems = [make(options.samples, seed) for seed in range(options.draws)]
        for width in widths:
            for label, model, centres in (
                ("sparse", RBFRegressor("sparse", width=width), "centers_"),
                ("fastrvm", RVR(gamma=0.5 / width**2, fit_intercept=True), "relevance_"),
            ):
                rows = [(*measure(model, *problem), len(getattr(model, centres))) for problem in problems]
                report(f"{name}, width {width}, {label}", *np.mean(rows, axis=0))


def scale(_):
    """The peak is of the arrays that fitting and predicting allocate, without the data itself."""
    for samples in (250_000, 500_000, 1_000_000):
        model, problem = RBFRegressor(n_centers=300), sinc_problem(samples, 0, dimensions=3)
        tracemalloc.start()
        error, seconds = measure(model, *problem)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        report(f"3-D sinc, N = {samples:,}, peak {peak / 1e6:.0f} MB", error, seconds, len(model.centers_))


def main(arguments=None):
    parts = {part.__name__: part for part in (tipping, dense, sparse, scale, gp)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=[name for name in parts if name != "gp"])
    parser.add_argument("--samples", type=int, default=4000)
    parser.add_argument("--draws", type=int, default=3, help="for sparse")
    options = parser.parse_args(arguments)
    if not set(options.parts) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    for name in options.parts:
        with threadpool_limits(1):
            parts[name](options)


if __name__ == "__main__":
    main()
