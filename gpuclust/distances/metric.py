"""The table of metrics: those that have kernels, and the rest, which SciPy computes."""

import math
import numbers
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from gpuclust.backends.layout import Measure, Norm


class UndefinedRows(NamedTuple):
    """The rows that have no distance to any other under some metric."""

    find: Callable[[np.ndarray], Any]  # maps X to a flag for each row
    fault: str  # completes the sentence "row 3 is ..."


class MetricDefinition(NamedTuple):
    """What the package knows about one metric."""

    aliases: tuple[str, ...] = ()
    norm: Norm | None = None  # what the kernels compute; None leaves the metric to SciPy
    is_root: bool = False  # the distance is the square root of what the kernels compute
    on_unit_rows: bool = False  # the rows are first scaled to length 1
    takes_p: bool = False
    undefined_rows: UndefinedRows | None = None
    # Gives the arguments that SciPy would otherwise estimate anew from each block of rows.
    fit: Callable[[np.ndarray], dict[str, np.ndarray]] | None = None


def _fit_variances(X: np.ndarray) -> dict[str, np.ndarray]:
    if len(X) > 1 and (is_constant := X.min(axis=0) == X.max(axis=0)).any():
        raise ValueError(
            f"column {is_constant.argmax()} is constant, so the seuclidean metric cannot "
            "divide by its variance"
        )
    return {"V": X.var(axis=0, ddof=1, dtype=np.float64)}


def _fit_inverse_covariance(X: np.ndarray) -> dict[str, np.ndarray]:
    if len(X) <= X.shape[1]:
        raise ValueError("the mahalanobis metric needs more rows than features")
    return {"VI": np.linalg.inv(np.atleast_2d(np.cov(X.T)))}


_ZERO_ROWS = UndefinedRows(lambda X: ~X.any(axis=1), "all zeros")
_CONSTANT_ROWS = UndefinedRows(lambda X: X.min(axis=1) == X.max(axis=1), "constant")

METRICS = {
    "euclidean": MetricDefinition(("l2",), Norm.SQUARES, is_root=True),
    "sqeuclidean": MetricDefinition((), Norm.SQUARES),
    "cityblock": MetricDefinition(("l1", "manhattan"), Norm.CITYBLOCK),
    "chebyshev": MetricDefinition(("infinity",), Norm.CHEBYSHEV),
    "minkowski": MetricDefinition((), Norm.MINKOWSKI, takes_p=True),
    "cosine": MetricDefinition(
        ("cos",), Norm.SQUARES, on_unit_rows=True, undefined_rows=_ZERO_ROWS
    ),
    "correlation": MetricDefinition(("co",), undefined_rows=_CONSTANT_ROWS),
    "jensenshannon": MetricDefinition(("js",), undefined_rows=_ZERO_ROWS),
    "seuclidean": MetricDefinition(("se", "s"), fit=_fit_variances),
    "mahalanobis": MetricDefinition(("mahal", "mah"), fit=_fit_inverse_covariance),
    "precomputed": MetricDefinition(),
}
# SciPy's remaining metrics, and the user's own functions, need no preparation.
_PLAIN = MetricDefinition()
_NAMES = {alias: name for name, metric in METRICS.items() for alias in (name, *metric.aliases)}
_MINKOWSKI_SPECIAL_CASES = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}


class Metric(NamedTuple):
    """A metric as the user chose it. Stored pickles hold these two fields."""

    name: str | Callable[..., Any]
    p: float = 2.0

    @property
    def definition(self) -> MetricDefinition:
        is_listed = isinstance(self.name, str) and self.name in _NAMES
        return METRICS[_NAMES[str(self.name)]] if is_listed else _PLAIN

    @property
    def has_kernel(self) -> bool:
        return self.definition.norm is not None

    @property
    def is_function(self) -> bool:
        """Whether the metric is the user's own function, which may know what to do with NaN."""
        return callable(self.name)

    @property
    def is_precomputed(self) -> bool:
        """Whether the input holds distances instead of points."""
        return self.definition is METRICS["precomputed"]

    @property
    def is_euclidean(self) -> bool:
        return self.definition is METRICS["euclidean"]

    @property
    def is_root(self) -> bool:
        """Whether a distance is the square root of what the kernels compute."""
        return self.definition.is_root

    @property
    def is_squared_length(self) -> bool:
        """Whether a distance is a squared Euclidean one, as cosine's is between unit rows."""
        return self.definition.norm == Norm.SQUARES and not self.is_root

    @property
    def measure(self) -> Measure:
        """What to ask the kernels to compute."""
        if (norm := self.definition.norm) is None:
            raise ValueError(f"the metric {self.name!r} has no kernel")
        return Measure(norm, self.p)

    def check_rows(self, X: np.ndarray) -> None:
        """Refuse a row that has no distance to any other."""
        if (rows := self.definition.undefined_rows) and (is_bad := rows.find(X)).any():
            raise ValueError(
                f"row {int(is_bad.argmax())} is {rows.fault}, so it has no {self.name} distance"
            )

    def scipy_arguments(self, X: np.ndarray) -> dict[str, Any]:
        """Return the arguments of pdist or cdist for distances among the rows of X, or to them."""
        self.check_rows(X)
        definition = self.definition
        fitted = definition.fit(X) if definition.fit else {}
        return {"metric": self.name, **fitted, **({"p": self.p} if definition.takes_p else {})}


PRECOMPUTED = Metric("precomputed")


def check_metric(metric: Any, p: Any = None) -> Metric:
    """Check the user's `metric` and `p`, and give the metric its usual name."""
    name = _NAMES.get(metric.lower(), metric.lower()) if isinstance(metric, str) else metric
    if not (callable(name) or (isinstance(name, str) and (name in METRICS or _scipy_knows(name)))):
        with_kernels = [name for name in _NAMES if Metric(name).has_kernel]
        raise ValueError(
            f"metric must be one of {', '.join(with_kernels)}, precomputed, another of "
            f"scipy.spatial.distance.pdist's, or a function; got {metric!r}"
        )
    if p is None:
        p = 2
    elif not Metric(name).definition.takes_p:
        raise ValueError(f"p belongs to metric='minkowski', but the metric is {metric!r}")
    if not isinstance(p, numbers.Real) or not float(p) >= 1:
        raise ValueError(f"p must be a number of at least 1; got {p!r}")
    if Metric(name).definition.takes_p:
        name = _MINKOWSKI_SPECIAL_CASES.get(float(p), name)
    return Metric(name, float(p))


def _scipy_knows(name: str) -> bool:
    # SciPy has no public list of its metrics, but each of them accepts these points.
    with suppress(ValueError):
        pdist(np.array([[0.0, 1], [1, 0], [1, 2]]), name)
        return True
    return False
