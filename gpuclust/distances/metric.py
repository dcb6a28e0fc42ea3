"""The metrics: those that have kernels, and the rest, which are SciPy's."""

import math
import numbers
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from gpuclust.backends.layout import Measure, Norm

_NORMS = {
    "euclidean": Norm.SQUARES,
    "sqeuclidean": Norm.SQUARES,
    "cityblock": Norm.CITYBLOCK,
    "chebyshev": Norm.CHEBYSHEV,
    "minkowski": Norm.MINKOWSKI,
    "cosine": Norm.SQUARES,
}
_ALIASES = {"l2": "euclidean", "l1": "cityblock", "manhattan": "cityblock", "infinity": "chebyshev"}
_SPECIAL_POWERS = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}


class Metric(NamedTuple):
    name: str | Callable[..., Any]
    p: float = 2.0

    @property
    def has_kernel(self) -> bool:
        return isinstance(self.name, str) and self.name in _NORMS

    @property
    def is_function(self) -> bool:
        """The user's own, which may know what to do with NaN."""
        return callable(self.name)

    @property
    def measure(self) -> Measure:
        return Measure(_NORMS[str(self.name)], self.p)

    @property
    def is_root(self) -> bool:
        """Whether a distance is the square root of the tile's value."""
        return self.name == "euclidean"

    def check_rows(self, X: np.ndarray) -> None:
        """Refuse a row that has no distance to any other."""
        if self.name in ("correlation", "co"):
            is_bad, fault = X.min(axis=1) == X.max(axis=1), "constant"
        elif self.name in ("cosine", "cos", "jensenshannon", "js"):
            is_bad, fault = ~X.any(axis=1), "all zeros"
        else:
            return
        if is_bad.any():
            raise ValueError(f"row {is_bad.argmax()} is {fault}, so it has no {self.name} distance")

    def scipy_arguments(self, X: np.ndarray) -> dict[str, Any]:
        """For distances among the rows of X, or to them. cdist would refit these to each block."""
        self.check_rows(X)
        if self.name in ("seuclidean", "se", "s"):
            if len(X) > 1 and (is_constant := X.min(axis=0) == X.max(axis=0)).any():
                raise ValueError(
                    f"column {is_constant.argmax()} is constant, so the seuclidean metric cannot "
                    "divide by its variance"
                )
            return {"metric": self.name, "V": X.var(axis=0, ddof=1, dtype=np.float64)}
        if self.name in ("mahalanobis", "mahal", "mah"):
            if len(X) <= X.shape[1]:
                raise ValueError("the mahalanobis metric needs more rows than features")
            return {"metric": self.name, "VI": np.linalg.inv(np.atleast_2d(np.cov(X.T)))}
        return {"metric": self.name, **({"p": self.p} if self.name == "minkowski" else {})}


def check_metric(metric: Any, p: Any = None) -> Metric:
    name = _ALIASES.get(metric.lower(), metric.lower()) if isinstance(metric, str) else metric
    if not (callable(name) or (isinstance(name, str) and _is_known(name))):
        raise ValueError(
            f"metric must be one of {', '.join([*_NORMS, *_ALIASES])}, precomputed, another of "
            f"scipy.spatial.distance.pdist's, or a function; got {metric!r}"
        )
    if p is not None and name != "minkowski":
        raise ValueError(f"p belongs to metric='minkowski', but the metric is {metric!r}")
    p = 2 if p is None else p
    if not isinstance(p, numbers.Real) or not float(p) >= 1:
        raise ValueError(f"p must be a number of at least 1; got {p!r}")
    return Metric(_SPECIAL_POWERS.get(float(p), name) if name == "minkowski" else name, float(p))


def _is_known(name: str) -> bool:
    if name in _NORMS or name == "precomputed":
        return True
    # SciPy has no public list of its metrics. Each of them takes these points.
    with suppress(ValueError):
        pdist(np.array([[0.0, 1], [1, 0], [1, 2]]), name)
        return True
    return False
