"""Trees that keep the clusters as far apart as a tree can.

The nearest two rows of different clusters are an edge of the minimum spanning tree. So a cut is
worth the lightest such edge that it crosses, and taking the most valuable cut each time is optimal:
while there are fewer than k leaves, some cut of the best tree splits one of them.
"""

import math

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, Columns
from gpuclust.backends.threads import in_parallel
from gpuclust.explainable.best_first import Offer, Prospect, grow_best_first
from gpuclust.explainable.sapling import Sapling
from gpuclust.explainable.task import Task
from gpuclust.forests import find
from gpuclust.hierarchical.dendrogram import cut, linkage_matrix
from gpuclust.hierarchical.driver import spanning_edges
from gpuclust.metrics.costs import Sample
from gpuclust.metrics.distance import Metric
from gpuclust.metrics.matrices import Input


class SpanningTree:
    """Of a sample's rows, under Euclidean distance."""

    def __init__(self, sample: Sample) -> None:
        self._backend = sample.backend
        data = Input(self._backend.to_host(sample.X), len(sample.X), Metric("euclidean"))
        self.edges = spanning_edges(self._backend, data, None)

    def best_labels(self, k: int) -> Array:
        """The clusters of single linkage, which no others outdo. Equal rows stay together."""
        k = min(k, int(np.count_nonzero(self.edges.heights)) + 1)
        return self._backend.asarray(cut(linkage_matrix(self.edges, nested=False), k), np.int32)

    def spacing(self, labels: Array) -> float:
        """The least distance between two clusters; infinite for one."""
        labels = self._backend.to_host(labels)
        crossing = self.edges.heights[labels[self.edges.a] != labels[self.edges.b]]
        return float(crossing[0]) if len(crossing) else math.inf


def grow_spacing(task: Task, spanning: SpanningTree) -> Sapling:
    backend, tree, edges = task.sample.backend, Sapling(), spanning.edges
    X = backend.to_host(task.cut_rows)

    def offer(columns: Columns) -> Offer | None:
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
                found[feature] = _best_gap(values, values.argsort(), *own)

        in_parallel(scan, X.shape[1], 200 * len(rows))
        feature = int(found[:, 0].argmax())
        worth, threshold = found[feature]
        return Offer(worth, feature, threshold) if worth >= 0 else None

    def appraise(leaf: int, columns: Columns, is_new: bool) -> Prospect:
        tree.label[leaf] = leaf
        return Prospect(math.inf, lambda: offer(columns))

    return grow_best_first(backend, task.cut_rows, tree, appraise, task.max_leaves, task.max_depth)


@compiled
def _best_gap(
    values: np.ndarray, order: np.ndarray, a: np.ndarray, b: np.ndarray, lengths: np.ndarray
) -> tuple[float, float]:
    """The edges, lightest first, each price the cuts that they cross and no earlier edge did."""
    n = len(order)
    places, worth, unpriced = np.empty(n, np.int32), np.full(n, np.inf), np.empty(n, np.int32)
    for at in range(n):
        places[order[at]] = unpriced[at] = at
    for edge in range(len(a)):
        one, other = places[a[edge]], places[b[edge]]
        at = find(unpriced, min(one, other))
        while at < max(one, other):
            worth[at], unpriced[at] = lengths[edge], at + 1
            at = find(unpriced, at + 1)
    best, threshold = -1.0, 0.0
    for at in range(n - 1):
        if values[order[at]] != values[order[at + 1]] and worth[at] > best:
            best, threshold = worth[at], values[order[at]]
    return best, threshold
