"""The hierarchy of least Dasgupta cost, and graphs on which to compare the linkages with it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.spatial.distance import squareform

from gpuclust.backends import to_host
from gpuclust.backends.jit import compiled
from gpuclust.distances.condensed import count_points, find_asymmetry
from gpuclust.theory import subsets
from gpuclust.validation import check_amount, check_count, check_points, check_seed

MOST_POINTS = 18
MOST_VERTICES = 20_000


class BestHierarchy(NamedTuple):
    cost: float
    Z: np.ndarray  # a linkage matrix whose heights are the clusters' sizes less 1


class PlantedPartition(NamedTuple):
    similarity: np.ndarray  # 1 for an edge, else 0
    distances: np.ndarray  # condensed: 1 across an edge, else 2, which is a metric
    labels: np.ndarray


def planted_partition(sizes: Sequence[int], p: float, q: float, seed: int = 0) -> PlantedPartition:
    """A random graph of up to 20,000 vertices. An edge has chance p within a group, else q."""
    sizes = [check_count("a group's size", size) for size in sizes]
    if not 2 <= sum(sizes) <= MOST_VERTICES:
        raise ValueError(f"the sizes must add up to between 2 and {MOST_VERTICES:,}")
    if max(check_amount("p", p), check_amount("q", q)) > 1:
        raise ValueError(f"p and q are chances, so at most 1; got {p} and {q}")
    labels, random = (
        np.repeat(np.arange(len(sizes)), sizes),
        np.random.default_rng(check_seed(seed)),
    )
    together = squareform(labels[:, None] == labels, checks=False)
    edges = (random.random(len(together)) < np.where(together, p, q)).astype(float)
    return PlantedPartition(squareform(edges), 2 - edges, labels)


def best_hierarchy(similarity: Any) -> BestHierarchy:
    """For a dense, condensed or sparse matrix on up to 18 points. See metrics.dasgupta_cost."""
    is_sparse = scipy.sparse.issparse(similarity)
    given: Any = similarity if is_sparse else np.asarray(to_host(similarity))
    n = given.shape[0] if is_sparse else count_points(given)
    subsets.check_size("Dasgupta's cost", n, MOST_POINTS)
    given = given.toarray() if is_sparse else squareform(given) if given.ndim == 1 else given
    matrix = check_points(given, "similarity").astype(np.float64)
    if matrix.shape != (n, n) or find_asymmetry(matrix, hollow=False)[0] >= 0:
        raise ValueError("similarity must be a symmetric matrix")
    cost, parts = _best_splits(subsets.over_pairs(matrix, np.add), subsets.sizes(n))

    clusters = [(1 << n) - 1]
    for cluster in clusters:
        if cluster.bit_count() > 1:
            clusters += [int(parts[cluster]), cluster ^ int(parts[cluster])]
    clusters.sort(key=lambda cluster: (cluster.bit_count(), cluster))
    names = {cluster: name for name, cluster in enumerate(clusters)}
    merges = [
        [
            *sorted([names[parts[own]], names[own ^ parts[own]]]),
            own.bit_count() - 1,
            own.bit_count(),
        ]
        for own in clusters[n:]
    ]
    return BestHierarchy(cost, np.array(merges, np.float64).reshape(-1, 4))


@compiled
def _best_splits(within: np.ndarray, sizes: np.ndarray) -> tuple[float, np.ndarray]:
    best, parts = np.zeros(len(within)), np.zeros(len(within), np.int64)
    for subset in range(1, len(within)):
        part = others = subset & subset - 1
        least = np.inf if others else 0.0
        while part:
            across = within[subset] - within[part] - within[subset ^ part]
            cost = best[part] + best[subset ^ part] + sizes[subset] * across
            if cost < least:
                least, parts[subset] = cost, part
            part = part - 1 & others
        best[subset] = least
    return best[-1], parts
