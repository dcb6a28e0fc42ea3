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

MOST_POINTS = 18  # for best_hierarchy, which takes about 3^n steps
MOST_VERTICES = 20_000  # for planted_partition, whose matrices are dense


class BestHierarchy(NamedTuple):
    """The least Dasgupta cost, and a hierarchy that attains it."""

    cost: float
    Z: np.ndarray  # a linkage matrix whose heights are the clusters' sizes less 1


class PlantedPartition(NamedTuple):
    """A random graph, as similarities and as distances, with the group of each vertex."""

    similarity: np.ndarray  # 1 for an edge, else 0
    distances: np.ndarray  # condensed: 1 across an edge, else 2, which is a metric
    labels: np.ndarray


def planted_partition(sizes: Sequence[int], p: float, q: float, seed: int = 0) -> PlantedPartition:
    """Draw a random graph whose vertices fall into groups.

    Parameters
    ----------
    sizes : sequence of int
        The number of vertices in each group, at most 20,000 in all.
    p : float
        The probability of an edge between two vertices of one group.
    q : float
        The probability of an edge between vertices of different groups.
    seed : int
        Seeds the edges.

    Returns
    -------
    PlantedPartition
        A named tuple. `similarity` is the (n, n) adjacency matrix. `distances` is a condensed
        metric, with 1 across an edge and 2 elsewhere. `labels` holds each vertex's group.

    Examples
    --------
    >>> from gpuclust import theory
    >>> graph = theory.planted_partition([2, 1], p=1, q=0)
    >>> graph.similarity
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 0.]])
    >>> graph.labels.tolist()
    [0, 0, 1]
    """
    sizes = [check_count("a group's size", size) for size in sizes]
    if not 2 <= sum(sizes) <= MOST_VERTICES:
        raise ValueError(f"the sizes must add up to between 2 and {MOST_VERTICES:,}")
    if max(check_amount("p", p), check_amount("q", q)) > 1:
        raise ValueError(f"p and q are chances, so at most 1; got {p} and {q}")
    labels = np.repeat(np.arange(len(sizes)), sizes)
    random = np.random.default_rng(check_seed(seed))
    together = squareform(labels[:, None] == labels, checks=False)
    edges = (random.random(len(together)) < np.where(together, p, q)).astype(float)
    return PlantedPartition(squareform(edges), 2 - edges, labels)


def best_hierarchy(similarity: Any) -> BestHierarchy:
    """Find the hierarchy of least Dasgupta cost on up to 18 points.

    gpuclust.metrics.dasgupta_cost defines the cost.

    Parameters
    ----------
    similarity : array or sparse matrix
        Symmetric similarities, as a square matrix or a condensed one.

    Returns
    -------
    BestHierarchy
        A named tuple of the `cost` and the linkage matrix `Z`. The height of a merge is the size of
        its cluster less 1.

    Examples
    --------
    >>> from gpuclust import theory
    >>> best = theory.best_hierarchy([[0, 3, 0], [3, 0, 1], [0, 1, 0]])
    >>> best.cost
    9.0
    >>> best.Z
    array([[0., 1., 1., 2.],
           [2., 3., 2., 3.]])
    """
    is_sparse = scipy.sparse.issparse(similarity)
    given: Any = similarity if is_sparse else np.asarray(to_host(similarity))
    n = given.shape[0] if is_sparse else count_points(given)
    subsets.check_size("Dasgupta's cost", n, MOST_POINTS)
    given = given.toarray() if is_sparse else squareform(given) if given.ndim == 1 else given
    matrix = check_points(given, "similarity").astype(np.float64)
    if matrix.shape != (n, n) or find_asymmetry(matrix, hollow=False)[0] >= 0:
        raise ValueError("similarity must be a symmetric matrix")
    cost, parts = _best_splits(subsets.over_pairs(matrix, np.add), subsets.sizes(n))

    # Follow the best splits down from the set of all points. Each cluster is a bit mask.
    clusters = [(1 << n) - 1]
    for cluster in clusters:
        if cluster.bit_count() > 1:
            clusters += [int(parts[cluster]), cluster ^ int(parts[cluster])]
    clusters.sort(key=lambda cluster: (cluster.bit_count(), cluster))
    node_of = {cluster: node for node, cluster in enumerate(clusters)}
    merges = []
    for cluster in clusters[n:]:
        children = sorted([node_of[parts[cluster]], node_of[cluster ^ parts[cluster]]])
        merges.append([*children, cluster.bit_count() - 1, cluster.bit_count()])
    return BestHierarchy(cost, np.array(merges, np.float64).reshape(-1, 4))


@compiled
def _best_splits(within: np.ndarray, sizes: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the least cost, and one side of each subset's best split, by dynamic programming.

    `within` and `sizes` are indexed by bit mask: each subset's total similarity, and its size.
    """
    best, parts = np.zeros(len(within)), np.zeros(len(within), np.int64)
    for subset in range(1, len(within)):
        # Keep the lowest point on one side, and try each non-empty set of the rest as the other.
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
