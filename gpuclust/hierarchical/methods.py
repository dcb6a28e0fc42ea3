"""The linkage methods, and the input that each takes."""

from collections.abc import Callable
from typing import Any, TypeAlias

from gpuclust.backends.layout import Link
from gpuclust.distances.input import Input
from gpuclust.hierarchical.merges import Rule

Method: TypeAlias = str | Callable[..., float]

# The reducible linkages that merge in rounds.
RULES = {
    "single": Rule(Link.ADDITIVE),
    "complete": Rule(Link.MAX),
    "average": Rule(Link.MEAN),
    "weighted": Rule(Link.MEAN, halves=True),
    "ward": Rule(Link.WARD),
}
BY_CENTERS = ("centroid", "median", "geometric_median", "enclosing_ball")
BY_PROTOTYPES = ("minimax", "medoid")
SCIPYS = (*RULES, "centroid", "median")
ON_SQUARES = ("ward", "centroid", "median")  # whose updates hold for squared Euclidean distances
WEIGHT_MATTERS = ("average", "ward", "centroid")  # of SciPy's
SIGNED = ("single", "complete", "average", "weighted")  # which take negative and infinite distances
METHODS = (*RULES, *BY_CENTERS, *BY_PROTOTYPES)


def check_method(method: Any, data: Input) -> None:
    if not callable(method) and not (isinstance(method, str) and method in METHODS):
        raise ValueError(
            f"the linkage method must be one of {', '.join(METHODS)}, or a function; got {method!r}"
        )
    name = "a function as the" if callable(method) else method
    if not data.are_points:
        if callable(method) or method in ("geometric_median", "enclosing_ball"):
            raise ValueError(f"{name} linkage needs points, not their distances")
    elif data.metric.name != "euclidean":
        if callable(method):
            raise ValueError("a function as the linkage is given the points, so takes no metric")
        if method in ("ward", *BY_CENTERS):
            raise ValueError(f"{name} linkage needs the euclidean metric; got {data.metric.name!r}")
