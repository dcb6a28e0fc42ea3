"""Trees that keep the clusters as far apart as a tree can.

The spacing of a clustering is the least distance between two rows of different clusters, and those
two rows are always an edge of the minimum spanning tree. So the spacing of a cut is the length of
the shortest such edge that it crosses. Taking the cut with the largest spacing each time is
optimal: while there are fewer than k leaves, some cut of the best tree splits one of them.
"""

import math

import numpy as np

from gpuclust.backends.layout import Columns
from gpuclust.backends.threads import in_parallel
from gpuclust.explainable.builders.best_first import LazySplit, Split, grow_best_first
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem

WORK_PER_ROW = 200  # a rough cost of _best_gap, from which in_parallel chooses its threads


def grow_spacing(problem: TreeProblem) -> TreeBuilder:
    """Grow the tree with the largest spacing. Each leaf is a cluster."""
    backend, tree, edges = problem.data.backend, TreeBuilder(), problem.data.spanning_tree.edges
    X = backend.to_host(problem.cut_rows)

    def best_split(columns: Columns) -> Split | None:
        rows = backend.to_host(columns.members)
        positions = np.full(len(X), -1, np.int32)
        positions[rows] = np.arange(len(rows))
        a, b = positions[edges.a], positions[edges.b]
        within = (a >= 0) & (b >= 0)
        inside = a[within], b[within], edges.heights[within]
        found = np.empty((X.shape[1], 2))

        def scan(start: int, stop: int) -> None:
            for feature in range(start, stop):
                values = X[rows, feature].astype(np.float64)
                found[feature] = _best_gap(values, *inside)

        in_parallel(scan, X.shape[1], WORK_PER_ROW * len(rows))
        feature = int(found[:, 0].argmax())
        spacing, threshold = found[feature]
        return Split(spacing, feature, threshold) if spacing >= 0 else None

    def score_leaf(leaf: int, columns: Columns, *, is_new: bool) -> LazySplit:
        tree.label[leaf] = leaf
        return LazySplit(math.inf, lambda: best_split(columns))

    return grow_best_first(problem, tree, score_leaf)


def _best_gap(
    values: np.ndarray, a: np.ndarray, b: np.ndarray, lengths: np.ndarray
) -> tuple[float, float]:
    """Return the largest spacing of a cut along one feature (-1 if none fits), and its threshold.

    `values` is (n_rows,). Edge i of the spanning tree joins rows a[i] and b[i], and has lengths[i].
    """
    n, order = len(values), values.argsort()
    positions = np.empty(n, np.int32)
    positions[order] = np.arange(n)
    low, high = np.minimum(positions[a], positions[b]), np.maximum(positions[a], positions[b])
    # In sorted order, an edge crosses the cuts from `low` up to `high`. Two windows whose width is
    # a power of two cover that range, as in a sparse table. From the widest down, each window
    # passes its shortest edge on to its two halves, until the windows are single cuts.
    powers, spacing = np.frexp(high - low)[1].astype(np.int8) - 1, np.full(n, np.inf)
    for power in range(powers.max(initial=-1), -1, -1):
        edges, width = np.flatnonzero(powers == power), 2**power
        spacing[width:] = np.minimum(spacing[width:], spacing[:-width])
        for starts in (low[edges], high[edges] - width):
            np.minimum.at(spacing, starts, lengths[edges])
    values = values[order]
    spacing[np.append(values[:-1] == values[1:], True)] = -1
    return spacing.max(), values[spacing.argmax()]
