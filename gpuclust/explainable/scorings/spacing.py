"""Trees that keep the clusters as far apart as a tree can.

The nearest two rows of different clusters are an edge of the minimum spanning tree. So a cut is
worth the lightest such edge that it crosses, and taking the most valuable cut each time is optimal:
while there are fewer than k leaves, some cut of the best tree splits one of them.
"""

import math

import numpy as np

from gpuclust.backends.layout import Array, Columns
from gpuclust.backends.threads import in_parallel
from gpuclust.distances.input import Input
from gpuclust.distances.metric import Metric
from gpuclust.explainable.builders.best_first import LazySplit, Split, grow_best_first
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem
from gpuclust.hierarchical.dendrogram import cut, linkage_matrix_of_edges
from gpuclust.hierarchical.linkages.single import spanning_edges
from gpuclust.metrics.costs import Sample


class SpanningTree:
    """Of a sample's rows, under Euclidean distance."""

    def __init__(self, sample: Sample) -> None:
        self._backend = sample.backend
        data = Input(self._backend.to_host(sample.X), len(sample.X), Metric("euclidean"))
        self.edges = spanning_edges(self._backend, data, None)

    def best_labels(self, k: int) -> Array:
        """The clusters of single linkage, which no others outdo. Equal rows stay together."""
        k = min(k, int(np.count_nonzero(self.edges.heights)) + 1)
        return self._backend.asarray(cut(linkage_matrix_of_edges(self.edges), k), np.int32)

    def spacing(self, labels: Array) -> float:
        """The least distance between two clusters; infinite for one."""
        labels = self._backend.to_host(labels)
        crossing = self.edges.heights[labels[self.edges.a] != labels[self.edges.b]]
        return float(crossing[0]) if len(crossing) else math.inf


def grow_spacing(task: TreeProblem, spanning: SpanningTree) -> TreeBuilder:
    backend, tree, edges = task.sample.backend, TreeBuilder(), spanning.edges
    X = backend.to_host(task.cut_rows)

    def offer(columns: Columns) -> Split | None:
        rows = backend.to_host(columns.members)
        places = np.full(len(X), -1, np.int32)
        places[rows] = np.arange(len(rows))
        a, b = places[edges.a], places[edges.b]
        within = (a >= 0) & (b >= 0)
        own = a[within], b[within], edges.heights[within]
        found = np.empty((X.shape[1], 2))

        def scan(start: int, stop: int) -> None:
            for feature in range(start, stop):
                values = X[rows, feature].astype(np.float64)
                found[feature] = _best_gap(values, *own)

        in_parallel(scan, X.shape[1], 200 * len(rows))
        feature = int(found[:, 0].argmax())
        worth, threshold = found[feature]
        return Split(worth, feature, threshold) if worth >= 0 else None

    def appraise(leaf: int, columns: Columns, is_new: bool) -> LazySplit:
        tree.label[leaf] = leaf
        return LazySplit(math.inf, lambda: offer(columns))

    return grow_best_first(backend, task.cut_rows, tree, appraise, task.max_leaves, task.max_depth)


def _best_gap(
    values: np.ndarray, a: np.ndarray, b: np.ndarray, lengths: np.ndarray
) -> tuple[float, float]:
    """The most that a cut along these values is worth, or -1 with no cut; and its threshold."""
    n, order = len(values), values.argsort()
    places = np.empty(n, np.int32)
    places[order] = np.arange(n)
    low, high = np.minimum(places[a], places[b]), np.maximum(places[a], places[b])
    # Two windows of a power of two cover the cuts that an edge crosses. Each prices its halves.
    powers, worth = np.frexp(high - low)[1].astype(np.int8) - 1, np.full(n, np.inf)
    for power in range(powers.max(initial=-1), -1, -1):
        own, width = np.flatnonzero(powers == power), 2**power
        worth[width:] = np.minimum(worth[width:], worth[:-width])
        for starts in (low[own], high[own] - width):
            np.minimum.at(worth, starts, lengths[own])
    values = values[order]
    worth[np.append(values[:-1] == values[1:], True)] = -1
    return worth.max(), values[worth.argmax()]
