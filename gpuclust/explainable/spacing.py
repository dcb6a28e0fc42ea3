"""Trees that keep the clusters as far apart as a tree can.

The nearest two rows of different clusters are an edge of the minimum spanning tree. So a cut is
worth the lightest such edge that it crosses, and taking the most valuable cut each time is optimal:
while there are fewer than k leaves, some cut of the best tree splits one of them.
"""

import math

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, SortedColumns
from gpuclust.backends.threads import in_parallel
from gpuclust.explainable.best_first import Offer, grow_best_first
from gpuclust.explainable.sapling import Sapling
from gpuclust.explainable.task import Task
from gpuclust.forests import find
from gpuclust.hierarchical.dendrogram import cut, linkage_matrix
from gpuclust.hierarchical.driver import spanning_edges
from gpuclust.hierarchical.merges import Merges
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
    n = len(task.sample.X)

    def appraise(leaf: int, columns: SortedColumns, is_new: bool) -> Offer | None:
        tree.label[leaf] = leaf
        columns = SortedColumns(*map(backend.to_host, columns))
        n_features, length = columns.items.shape
        is_inside = np.zeros(n, bool)
        is_inside[columns.items[0]] = True
        within = np.flatnonzero(is_inside[edges.a] & is_inside[edges.b])
        own = Merges(*(field[within] for field in edges))
        worths, positions = np.full(n_features, -1.0), np.zeros(n_features, np.int64)
        in_parallel(_best_gaps, n_features, 60 * length, columns, own, n, worths, positions)
        feature = int(worths.argmax())
        return (
            Offer(worths[feature], feature, int(positions[feature]))
            if worths[feature] >= 0
            else None
        )

    return grow_best_first(backend, task.cut_rows, tree, appraise, task.max_leaves, task.max_depth)


@compiled
def _best_gaps(
    start: int,
    stop: int,
    columns: SortedColumns,
    edges: Merges,
    n_rows: int,
    worths: np.ndarray,
    positions: np.ndarray,
) -> None:
    """The edges, lightest first, each price the cuts that they cross and no earlier edge did."""
    length, places = columns.items.shape[1], np.empty(n_rows, np.int32)
    for feature in range(start, stop):
        items, ranks = columns.items[feature], columns.ranks[feature]
        for at in range(length):
            places[items[at]] = at
        worth, unpriced = np.full(length, np.inf), np.arange(length).astype(np.int32)
        for edge in range(len(edges.a)):
            a, b = places[edges.a[edge]], places[edges.b[edge]]
            at = find(unpriced, min(a, b))
            while at < max(a, b):
                worth[at], unpriced[at] = edges.heights[edge], at + 1
                at = find(unpriced, at + 1)
        for at in range(length - 1):
            if ranks[at] != ranks[at + 1] and worth[at] > worths[feature]:
                worths[feature], positions[feature] = worth[at], at
