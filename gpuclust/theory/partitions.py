"""The best partition of a few points into k clusters."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from gpuclust.backends.jit import compiled, subroutine
from gpuclust.distances.input import Input, check_input
from gpuclust.distances.metric import check_metric
from gpuclust.hierarchical import cut, linkage
from gpuclust.theory import subsets
from gpuclust.theory.distances import square
from gpuclust.validation import check_choice, check_count

# The most points. Those that compare clusters try every partition, and the others every subset.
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
_SEPARATIONS = ("sep_av", "min_spacing", "mst_spacing")


class BestPartition(NamedTuple):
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
    """The optimum of a criterion over all partitions into k clusters of at least `min_size` rows.

    X and the metric are as in gpuclust.metrics.criteria, which defines each criterion. Up to 18
    points are allowed for "max_diam" (OPT_DM), "avg_diam" (OPT_AV), "kmeans_cost" and
    "kmedians_cost"; 14 for "kcenter_cost"; and 13 for "sep_av" (OPT_SEP), "min_spacing" and
    "mst_spacing". With no min_size the spacings have no limit, since single linkage attains them.
    """
    check_choice("criterion", criterion, LIMITS)
    data = check_input(X, check_metric(metric, p))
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
        value, labels = _most_separate(square(data), k, min_size, _SEPARATIONS.index(criterion))
    else:
        costs = np.where(subsets.sizes(data.n) < min_size, np.inf, _costs(data, criterion))
        value, labels = _cheapest(costs, data.n, k, criterion in ("max_diam", "kcenter_cost"))
    return BestPartition(value / (k if criterion == "avg_diam" else 1), pd.factorize(labels)[0])


def _costs(data: Input, criterion: str) -> np.ndarray:
    if criterion.endswith("diam"):
        return subsets.over_pairs(square(data), np.maximum)
    if not data.are_points:
        raise ValueError(f"{criterion} needs points, and not their distances")
    points = data.values.astype(np.float64)
    if criterion == "kmeans_cost":
        squares = subsets.over_pairs(cdist(points, points, "sqeuclidean"), np.add)
        return squares / np.maximum(subsets.sizes(data.n), 1)
    if criterion == "kmedians_cost":
        columns = np.ascontiguousarray(points.T)
        return subsets.median_costs(np.sort(columns), np.argsort(columns))
    return subsets.ball_radii(points)


@compiled
def _cheapest(costs: np.ndarray, n: int, k: int, by_largest: bool) -> tuple[float, np.ndarray]:
    """Each round adds the cluster of a subset's last point, which those before it do not hold."""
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
    if kind < 2:
        return least if kind else total / (k * (k - 1) / 2)
    reach, total = between[0], 0.0  # Prim's tree; a cluster that is in it has a reach of NaN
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
def _most_separate(matrix: np.ndarray, k: int, least: int, kind: int) -> tuple[float, np.ndarray]:
    """Walks through the labellings in which each label first appears after those below it."""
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
            continue
        if point < n - 1:
            point += 1
        elif sizes.min() >= least:
            value = _separation(matrix, labels, sizes, kind, between)
            if value > best:
                best, best_labels = value, labels.copy()
    return best, best_labels
