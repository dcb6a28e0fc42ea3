"""The exact best partition of a few points into k clusters."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from gpuclust.backends import is_sparse
from gpuclust.backends.jit import compiled, subroutine
from gpuclust.distances.input import Input
from gpuclust.distances.metric import check_metric
from gpuclust.distances.row_sets import compressed
from gpuclust.hierarchical import cut, linkage
from gpuclust.tables.preparation import check_rows
from gpuclust.theory import subsets
from gpuclust.theory.distances import square
from gpuclust.validation import check_choice, check_count

# The most points for which each criterion is solved. A separation needs a search of every
# partition. The other criteria allow dynamic programming over subsets, which reaches further.
LIMITS = {
    "max_diam": 18,
    "avg_diam": 18,
    "sep_av": 13,
    "min_spacing": 13,
    "mst_spacing": 13,
    "kmeans_cost": 18,
    "kmedians_cost": 18,
    "kcenter_cost": 14,
}
# The compiled loops know each criterion of separation by a number.
_SEP_AV, _MIN_SPACING, _MST_SPACING = range(3)
_SEPARATIONS = {"sep_av": _SEP_AV, "min_spacing": _MIN_SPACING, "mst_spacing": _MST_SPACING}


class BestPartition(NamedTuple):
    """The best value of a criterion, and a partition that attains it."""

    value: float
    labels: np.ndarray  # numbered from 0 in the order of their first rows


def best_partition(
    X: Any,
    k: int,
    criterion: str,
    metric: Any = "euclidean",
    *,
    p: float | None = None,
    min_size: int = 1,
) -> BestPartition:
    """Find the best of all partitions of a few points into k clusters.

    Parameters
    ----------
    X : array or DataFrame
        Points or their distances, as in gpuclust.linkage.
    k : int
        The number of clusters.
    criterion : str
        What to optimise, as gpuclust.metrics.criteria defines it. Up to 18 points are allowed for
        "max_diam" (OPT_DM), "avg_diam" (OPT_AV), "kmeans_cost" and "kmedians_cost"; 14 for
        "kcenter_cost"; and 13 for "sep_av" (OPT_SEP), "min_spacing" and "mst_spacing". With
        min_size=1 the two spacings have no limit, since single linkage attains them.
    metric : str or callable
        The metric, as in gpuclust.linkage.
    p : float or None
        The power of the Minkowski metric.
    min_size : int
        The fewest rows that a cluster may have.

    Returns
    -------
    BestPartition
        A named tuple of the optimal `value` and the `labels`, which are numbered from 0 in the
        order of their first rows.

    Examples
    --------
    >>> from gpuclust import theory
    >>> best = theory.best_partition([[0.0], [2.0], [3.0], [5.0]], 2, "max_diam")
    >>> best.value, best.labels.tolist()
    (2.0, [0, 0, 1, 1])
    """
    check_choice("criterion", criterion, LIMITS)
    data = check_rows(X, check_metric(metric, p))
    k, min_size = check_count("k", k, data.n), check_count("min_size", min_size)
    if k * min_size > data.n:
        raise ValueError(f"{data.n} rows cannot fill {k} clusters of min_size={min_size}")
    if criterion in _SEPARATIONS and k < 2:
        raise ValueError(f"{criterion} needs at least two clusters")
    if criterion.endswith("spacing") and min_size == 1 and data.n > LIMITS[criterion]:
        Z = linkage(X, "single", metric, p=p)
        gaps = Z[1 - k :, 2]
        return BestPartition(
            float(gaps[0] if criterion == "min_spacing" else gaps.sum()), cut(Z, k)
        )
    subsets.check_size(criterion, data.n, LIMITS[criterion])
    if criterion in _SEPARATIONS:
        value, labels = _most_separate(square(data), k, min_size, _SEPARATIONS[criterion])
    else:
        costs = np.where(subsets.sizes(data.n) < min_size, np.inf, _costs(data, criterion))
        by_largest = criterion in ("max_diam", "kcenter_cost")
        value, labels = _cheapest(costs, data.n, k, by_largest)
    return BestPartition(value / (k if criterion == "avg_diam" else 1), pd.factorize(labels)[0])


def _costs(data: Input, criterion: str) -> np.ndarray:
    """Return the cost of every subset of the points as one cluster, indexed by bit mask."""
    if criterion.endswith("diam"):
        return subsets.over_pairs(square(data), np.maximum)
    if not data.are_points:
        raise ValueError(f"{criterion} needs points, and not their distances")
    points = compressed(data.values).toarray() if is_sparse(data.values) else data.values
    points = points.astype(np.float64)
    if criterion == "kmeans_cost":
        squares = subsets.over_pairs(cdist(points, points, "sqeuclidean"), np.add)
        return squares / np.maximum(subsets.sizes(data.n), 1)
    if criterion == "kmedians_cost":
        columns = np.ascontiguousarray(points.T)
        return subsets.median_costs(np.sort(columns), np.argsort(columns))
    return subsets.ball_radii(points)


@compiled
def _cheapest(costs: np.ndarray, n: int, k: int, by_largest: bool) -> tuple[float, np.ndarray]:
    """Return the cost and the labels of the cheapest partition, given each subset's cost.

    A partition costs the sum of its clusters' costs, or their maximum if `by_largest`. After round
    `count`, best[subset] is the least cost of that subset in count + 1 clusters. A round tries each
    cluster that could hold the subset's last point, and takes the rest from the round before. The
    final round needs only the set of all points.
    """
    best, choices = costs.copy(), np.zeros((k, len(costs)), np.int32)
    for count in range(1, k):
        before, best = best, np.full(len(costs), np.inf)
        for last in range(n) if count == k - 1 else range(n - (k - 1 - count)):
            top = 1 << last
            for others in range(top - 1 if count == k - 1 else 0, top):
                rest = others
                while rest:
                    own = costs[top | others ^ rest]
                    total = max(own, before[rest]) if by_largest else own + before[rest]
                    if total < best[top | others]:
                        best[top | others], choices[count, top | others] = total, rest
                    rest = rest - 1 & others
    labels, subset = np.zeros(n, np.int64), len(costs) - 1
    for count in range(k - 1, 0, -1):
        subset = choices[count, subset]
        for point in range(n):
            labels[point] += subset >> point & 1
    return best[-1], labels


@subroutine
def _separation(
    matrix: np.ndarray, labels: np.ndarray, sizes: np.ndarray, kind: int, between: np.ndarray
) -> float:
    """Return the separation of one partition, by the criterion that `kind` numbers.

    `between` is (k, k) scratch space, for the least distance between each two clusters.
    """
    k = len(sizes)
    between[:] = np.inf
    total, least = 0.0, np.inf
    for a in range(len(labels)):
        for b in range(a):
            one, other = labels[a], labels[b]
            if one != other:
                total += matrix[a, b] / (sizes[one] * sizes[other])
                least = min(least, matrix[a, b])
                between[one, other] = between[other, one] = min(between[one, other], matrix[a, b])
    if kind == _SEP_AV:
        return total / (k * (k - 1) / 2)
    if kind == _MIN_SPACING:
        return least
    # Prim's algorithm on the clusters. `reach` is each one's distance to the spanning tree, or NaN
    # once it is in the tree, so that every comparison passes it over.
    reach, total = between[0], 0.0
    reach[0] = np.nan
    for _ in range(k - 1):
        nearest, least = 0, np.inf
        for cluster in range(k):
            if reach[cluster] < least:
                nearest, least = cluster, reach[cluster]
        total, reach[nearest] = total + least, np.nan
        for cluster in range(k):
            if between[nearest, cluster] < reach[cluster]:
                reach[cluster] = between[nearest, cluster]
    return total


@compiled
def _most_separate(
    matrix: np.ndarray, k: int, min_size: int, kind: int
) -> tuple[float, np.ndarray]:
    """Return the greatest separation and its labels, over clusters of at least min_size points.

    Backtracking visits each partition once, as the labelling in which a label first appears only
    after all lower ones. used[point] is the number of labels among the points before that one.
    """
    n, between = len(matrix), np.empty((k, k))
    labels, sizes, used = np.full(n, -1), np.zeros(k, np.int64), np.zeros(n + 1, np.int64)
    best, best_labels, point = -1.0, labels.copy(), 0
    while point >= 0:
        if labels[point] >= 0:
            sizes[labels[point]] -= 1
        labels[point] += 1
        if labels[point] > min(used[point], k - 1):
            labels[point], point = -1, point - 1
            continue
        sizes[labels[point]] += 1
        used[point + 1] = max(used[point], labels[point] + 1)
        if k - used[point + 1] > n - 1 - point:
            continue  # too few points are left to start the remaining clusters
        if point < n - 1:
            point += 1
        elif sizes.min() >= min_size:
            value = _separation(matrix, labels, sizes, kind, between)
            if value > best:
                best, best_labels = value, labels.copy()
    return best, best_labels
