"""Well-spaced clusters of a minimum size (Laber and Murtinho 2023)."""

import heapq
import math
from typing import Any, Self

import numpy as np

from gpuclust.backends import get_backend, placed_like, redone_after_a_fault
from gpuclust.backends.cpu.union_find import find
from gpuclust.backends.jit import by_size, compiled
from gpuclust.backends.layout import Merges
from gpuclust.base import MetricClusterer
from gpuclust.distances.input import check_input
from gpuclust.distances.metric import check_metric
from gpuclust.distances.scaling import check_no_overflow
from gpuclust.forests import by_first_row, leaf_spans, top_nodes
from gpuclust.hierarchical.dendrogram import linkage_matrix_of_edges
from gpuclust.hierarchical.linkages.single import spanning_edges
from gpuclust.validation import check_choice, check_count


class MinSizeSpacing(MetricClusterer):
    """Clusters that lie far apart, as single linkage's do, but none of which is tiny.

    `min_size` is met only up to a factor, since meeting it exactly is NP-hard: every cluster has at
    least `guaranteed_size_` rows. OPT below is the best value among the partitions that do meet it.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters.
    min_size : int, default=1
        The wanted least number of rows in a cluster. n_clusters times this is at most n_samples.
    objective : {"min", "mst"}, default="min"
        "min" guarantees 3/4 of min_size, and min_spacing_ >= OPT. "mst" guarantees 3/8 to 3/4 of
        it, and mst_spacing_ >= OPT / (1 + 1/2 + ... + 1/(n_clusters - 1)).
    metric, p, backend, memory_limit
        As in gpuclust.linkage.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        Each row's cluster, numbered from 0 in the order of the clusters' first rows.
    guaranteed_size_ : int
        No cluster has fewer rows.
    min_spacing_, mst_spacing_ : float
        As in gpuclust.metrics.criteria.
    upper_bound_ : float
        OPT is at most this.
    n_clusters_ : int
        The number of clusters.
    backend_ : {"numpy", "cuda"}
        Where the fit ran.

    Examples
    --------
    Single linkage would give the last point a cluster of its own.

    >>> import gpuclust
    >>> X = [[0], [1], [2], [10], [11], [12], [40]]
    >>> model = gpuclust.MinSizeSpacing(2, min_size=3).fit(X)
    >>> model.labels_, model.min_spacing_
    (array([0, 0, 0, 1, 1, 1, 0]), 8.0)
    """

    def __init__(
        self,
        n_clusters: int = 2,
        min_size: int = 1,
        *,
        objective: str = "min",
        metric: Any = "euclidean",
        p: float | None = None,
        backend: str = "auto",
        memory_limit: float | str | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_size = min_size
        self.objective = objective
        self.metric = metric
        self.p = p
        self.backend = backend
        self.memory_limit = memory_limit

    @redone_after_a_fault
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X, or the points of a square matrix with metric="precomputed".

        Parameters
        ----------
        X : array of shape (n_samples, n_features) or (n_samples, n_samples)
            The points, or their distances.
        y : None
            Ignored.

        Returns
        -------
        self : MinSizeSpacing
            The fitted estimator.

        Examples
        --------
        >>> import gpuclust
        >>> gpuclust.MinSizeSpacing(2, min_size=2).fit([[0], [1], [5], [7]]).labels_
        array([0, 0, 1, 1])
        """
        check_choice("objective", self.objective, ("min", "mst"))
        metric = check_metric(self.metric, self.p)
        data = check_input(self._check_values(X, metric, fitting=True), metric)
        n, backend = data.n, get_backend(self.backend, X, data.n, data.job)
        k, size = (
            check_count("n_clusters", self.n_clusters, n),
            check_count("min_size", self.min_size),
        )
        if k * size > n:
            raise ValueError(
                f"{k} clusters of min_size={size} need {k * size:,} rows, but there are {n:,}; "
                f"min_size can be at most {n // k}"
            )
        edges = spanning_edges(backend, data, self.memory_limit)
        check_no_overflow(edges.heights)
        tree, packed_size = _SingleLinkage(edges), math.ceil(3 * size / 4)

        if self.objective == "min" or k == 1:
            labels, self.guaranteed_size_ = tree.pack(k, packed_size), packed_size
            self.upper_bound_ = tree.spacings(labels)[0]
        else:
            self.guaranteed_size_ = max(1, min(3 * n // (8 * k), 3 * size // 4))
            labels, self.upper_bound_ = _best_split(tree, k, packed_size, self.guaranteed_size_)
        self.min_spacing_, self.mst_spacing_ = tree.spacings(labels)
        self.labels_ = placed_like(by_first_row(labels[tree.leaf_positions]), X)
        self.n_clusters_, self.backend_ = k, backend.name
        return self


class _SingleLinkage:
    """The single-linkage hierarchy, whose clusters are packed into the final ones.

    Its labels list the rows in the dendrogram's leaf order, where neighbours tend to be near.
    """

    def __init__(self, edges: Merges) -> None:
        """The edges come lightest first."""
        self.n = len(edges.a) + 1
        self._children = linkage_matrix_of_edges(edges)[:, :2].astype(np.int64)
        self._starts, self._sizes = leaf_spans(self._children)
        self.leaf_positions = self._starts[: self.n]
        self._edges = Merges(
            self.leaf_positions[edges.a], self.leaf_positions[edges.b], edges.heights
        )

    def pack(self, k: int, least: int) -> np.ndarray:
        """Pack the clusters of one level into k bins of at least `least` rows, and return labels.

        A binary search finds a level that can be packed so, while the next coarser one cannot.
        """
        fails, passes, into_lightest = k - 1, self.n, by_size(_into_lightest, self.n)
        while passes - fails > 1:
            level = (fails + passes) // 2
            sizes = np.sort(self._sizes[top_nodes(self._children, level)])[::-1].copy()
            if np.bincount(into_lightest(sizes, k), sizes, k).min() >= least:
                passes = level
            else:
                fails = level
        nodes = top_nodes(self._children, passes)
        nodes = nodes[np.argsort(self._starts[nodes])]
        sizes, bins = self._sizes[nodes], np.empty(len(nodes), np.int64)
        largest_first = np.argsort(-sizes, kind="stable")
        bins[largest_first] = into_lightest(sizes[largest_first], k)
        return np.repeat(bins, sizes)

    def spacings(self, labels: np.ndarray) -> tuple[float, float]:
        """Return min_spacing and mst_spacing. Both need only the points' spanning tree."""
        lengths = by_size(_joining_lengths, self.n)(self._edges, labels)
        return (float(lengths[0]), float(lengths.sum())) if len(lengths) else (math.nan, math.nan)


def _best_split(
    tree: _SingleLinkage, k: int, packed_size: int, least: int
) -> tuple[np.ndarray, float]:
    """Try packing each number of bins and cutting them into k. Return the best, and a bound."""
    best, bound = -math.inf, 0.0
    for count in range(2, k + 1):
        packed = tree.pack(count, packed_size)
        bound += tree.spacings(packed)[0]
        split = _split(packed, k, least)
        if (spacing := tree.spacings(split)[1]) > best:
            labels, best = split, spacing
    return labels, bound


def _split(packed: np.ndarray, k: int, least: int) -> np.ndarray:
    """Cut the clusters, largest first, into near-equal runs of at least `least` rows."""
    sizes = np.bincount(packed)
    members = np.split(np.argsort(packed, kind="stable"), np.cumsum(sizes)[:-1])
    labels, pieces = np.empty_like(packed), 0
    for visited, cluster in enumerate(np.argsort(-sizes, kind="stable"), 1):
        size = sizes[cluster]
        parts = min(size // least, k - pieces - (len(sizes) - visited))
        labels[members[cluster]] = pieces + np.arange(size) * parts // size
        pieces += parts
    return labels


@compiled
def _into_lightest(sizes: np.ndarray, k: int) -> np.ndarray:
    """Put each item in turn into the lightest of k bins, and return the bin of each."""
    loads = [(0, index) for index in range(k)]
    bins = np.empty(len(sizes), np.int64)
    for item, size in enumerate(sizes):
        load, bins[item] = loads[0]
        heapq.heapreplace(loads, (load + size, bins[item]))
    return bins


@compiled
def _joining_lengths(edges: Merges, labels: np.ndarray) -> np.ndarray:
    """Return the lengths in the clusters' spanning tree, by Kruskal's algorithm on the edges."""
    parents = np.arange(labels.max() + 1)
    lengths, count = np.empty(len(parents) - 1), 0
    for edge in range(len(edges.a)):
        a, b = find(parents, labels[edges.a[edge]]), find(parents, labels[edges.b[edge]])
        if a != b:
            parents[a], lengths[count] = b, edges.heights[edge]
            count += 1
    return lengths
