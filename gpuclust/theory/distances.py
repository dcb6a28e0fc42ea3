"""Distances for the bounds: the triangle inequality, sums of distances and a diameter bound."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.spatial.distance import squareform

from gpuclust.backends.cpu.small import SmallBackend
from gpuclust.backends.jit import compiled
from gpuclust.distances.input import Input
from gpuclust.distances.metric import check_metric
from gpuclust.distances.pairs import Pairs
from gpuclust.distances.scaling import unscale
from gpuclust.tables.preparation import check_rows
from gpuclust.validation import check_count

MOST_FOR_TRIANGLES = 2000  # points, since checking every triangle takes cubic time
_TRUE_METRICS = (
    *("euclidean", "cityblock", "chebyshev", "minkowski", "seuclidean", "mahalanobis"),
    *("haversine", "hamming", "canberra"),
)


def square(data: Input) -> np.ndarray:
    """Return the full n x n matrix of distances, in float64."""
    return squareform(data.condensed().astype(np.float64))


def why_not_metric(data: Input, tolerance: float) -> str | None:
    """Say why the triangle inequality cannot be relied on, or return None if it holds."""
    if data.metric.name in _TRUE_METRICS:
        return None
    if data.n > MOST_FOR_TRIANGLES:
        return (
            f"not known to be a metric: triangles are checked up to {MOST_FOR_TRIANGLES:,} points"
        )
    a, b, c = _bad_triangle(square(data), 1 + tolerance)
    return None if a < 0 else f"not a metric: from row {a} to {c} is shorter by way of {b}"


@compiled
def _bad_triangle(matrix: np.ndarray, allowance: float) -> tuple[int, int, int]:
    """Find rows with d(a, c) > (d(a, b) + d(b, c)) * allowance, or return -1 for all three."""
    for a in range(len(matrix)):
        for b in range(len(matrix)):
            direct, first, second, broken = matrix[a, :a], matrix[a, b], matrix[b, :a], False
            # This loop has no early exit, so it vectorises. The next one finds the culprit.
            for c in range(a):
                broken |= direct[c] > (first + second[c]) * allowance
            for c in range(a if broken else 0):
                if direct[c] > (first + second[c]) * allowance:
                    return a, b, c
    return -1, -1, -1


def largest_total(pairs: Pairs) -> float:
    """Return the largest sum of distances from one row to all the others."""
    totals = (pairs.row_totals(np.array([0, pairs.n]), rows).sums for rows in pairs.blocks(1))
    return float(unscale(max(sums.max() for sums in totals), pairs.exponent))


def diameter_lower_bound(
    X: Any, k: int | Iterable[int], metric: Any = "euclidean", *, p: float | None = None
) -> Any:
    """Bound from below the largest cluster diameter of any partition into k clusters.

    The result r has r <= OPT_DM, the least such diameter, and in a metric also OPT_DM <= 2 r. The
    first k + 1 points of a farthest-first traversal are at least r apart, and two of them must
    share a cluster (Gonzalez 1985). It takes k passes over the points, so any n will do.

    Parameters
    ----------
    X : array or DataFrame
        Points or their distances, as in gpuclust.linkage.
    k : int or iterable of int
        The number of clusters, or several.
    metric : str or callable
        The metric, as in gpuclust.linkage.
    p : float or None
        The power of the Minkowski metric.

    Returns
    -------
    float, or an array with a bound for each k

    Examples
    --------
    >>> from gpuclust import theory
    >>> theory.diameter_lower_bound([[0.0], [1.0], [10.0], [12.0]], 2)
    2.0
    """
    data = check_rows(X, check_metric(metric, p))
    ks = [check_count("k", each, data.n) for each in (k if isinstance(k, Iterable) else [k])]
    pairs, everyone = Pairs.of(SmallBackend(), data), np.arange(data.n)
    nearest, radii = np.full(data.n, np.inf), np.zeros(max(ks, default=0) + 1)
    for count in range(1, len(radii)):
        np.minimum(nearest, pairs.listed(np.full(data.n, nearest.argmax()), everyone), out=nearest)
        radii[count] = unscale(nearest.max(), pairs.exponent)
    return radii[ks] if isinstance(k, Iterable) else float(radii[ks[0]])
