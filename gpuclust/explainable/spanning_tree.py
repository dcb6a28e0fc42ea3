"""The minimum spanning tree of the rows, from which the spacing of any clustering is read."""

import math

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array
from gpuclust.distances.input import Input
from gpuclust.distances.metric import Metric
from gpuclust.hierarchical.dendrogram import cut, linkage_matrix_of_edges
from gpuclust.hierarchical.linkages.single import spanning_edges


class SpanningTree:
    """The Euclidean minimum spanning tree of the rows of X, with its edges sorted by length."""

    def __init__(self, backend: Backend, X: Array) -> None:
        self._backend = backend
        data = Input.of_points(backend.to_host(X), Metric("euclidean"))
        self.edges = spanning_edges(backend, data, None)

    def best_labels(self, k: int) -> Array:
        """Label the rows by single linkage, whose k clusters have the largest possible spacing.

        Equal rows stay together, so there may be fewer than k clusters.
        """
        k = min(k, int(np.count_nonzero(self.edges.heights)) + 1)
        return self._backend.asarray(cut(linkage_matrix_of_edges(self.edges), k), np.int32)

    def spacing(self, labels: Array) -> float:
        """Return the least distance between two clusters, or infinity if there is only one."""
        labels = self._backend.to_host(labels)
        crossing = self.edges.heights[labels[self.edges.a] != labels[self.edges.b]]
        return float(crossing[0]) if len(crossing) else math.inf
