"""The minimum spanning tree of the rows, from which the spacing of any clustering is read."""

import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gpuclust.backends import TreeBackend
from gpuclust.backends.layout import Array, Merges
from gpuclust.distances.input import Input
from gpuclust.distances.metric import Metric
from gpuclust.forests import by_first_row


class SpanningTree:
    """The Euclidean minimum spanning tree of the rows of X, with its edges sorted by length."""

    find_edges: ClassVar[Callable[..., Merges]]  # gpuclust/__init__.py passes in single linkage.

    def __init__(self, backend: TreeBackend, X: Array) -> None:
        self._backend = backend
        data = Input.of_points(backend.to_host(X), Metric("euclidean"))
        self.edges = SpanningTree.find_edges(backend, data, None)

    def best_labels(self, k: int) -> Array:
        """Label the rows by single linkage, whose k clusters have the largest possible spacing.

        Equal rows stay together, so there may be fewer than k clusters.
        """
        k = min(k, int(np.count_nonzero(self.edges.heights)) + 1)
        n = len(self.edges.heights) + 1
        graph = coo_array((np.ones(n - k), (self.edges.a[: n - k], self.edges.b[: n - k])), (n, n))
        return self._backend.asarray(by_first_row(connected_components(graph)[1]), np.int32)

    def spacing(self, labels: Array) -> float:
        """Return the least distance between two clusters, or infinity if there is only one."""
        labels = self._backend.to_host(labels)
        crossing = self.edges.heights[labels[self.edges.a] != labels[self.edges.b]]
        return float(crossing[0]) if len(crossing) else math.inf
