"""Sorted columns, what the scans of them share, and the walk down a threshold tree."""

import numpy as np

from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Cuts, FlatTree, SortedColumns
from gpuclust.backends.threads import in_parallel, thread_count


@compiled
def _rank(values: Array, order: Array, items: Array, ranks: Array) -> None:
    rank, previous = 0, values[order[0]]
    for position in range(len(order)):
        value = values[order[position]]
        rank += value != previous
        items[position], ranks[position], previous = order[position], rank, value


def sort_columns(X: Array, centers: Array) -> SortedColumns:
    columns = SortedColumns(*np.empty((2, X.shape[1], len(X) + len(centers)), np.int32))

    def sort(start: int, stop: int) -> None:
        for feature in range(start, stop):
            values = np.concatenate([X[:, feature], centers[:, feature]])
            _rank(values, np.argsort(values), columns.items[feature], columns.ranks[feature])

    in_parallel(sort, X.shape[1], 200 * len(X))
    return columns


def no_cuts(n_features: int, n_nodes: int) -> tuple[Array, Array]:
    """Scores and positions by feature and node, for a scan to improve on."""
    return np.full((n_features, n_nodes), np.inf), np.full((n_features, n_nodes), -1)


def best_of_features(scores: Array, positions: Array) -> Cuts:
    features, nodes = scores.argmin(axis=0), np.arange(scores.shape[1])
    best = positions[features, nodes]
    return Cuts(np.where(best < 0, -1, features), best, scores[features, nodes])


@inlined
def fixed_point(value: float, ceiling: float) -> int:
    return int(value if value < ceiling else ceiling)


@compiled
def _partition(
    start: int, stop: int, columns: SortedColumns, sides: Array, n_left: int, out: SortedColumns
) -> None:
    for feature in range(start, stop):
        items, ranks = columns.items[feature], columns.ranks[feature]
        new_items, new_ranks = out.items[feature], out.ranks[feature]
        left, right = np.uint64(0), np.uint64(n_left)
        for position in range(len(items)):
            side = sides[np.uint32(items[position])]
            if side >= 0:
                place = right if side else left
                new_items[place], new_ranks[place] = items[position], ranks[position]
                right += np.uint64(side)
                left += np.uint64(1 - side)


def partition_columns(
    columns: SortedColumns, sides: Array, n_left: int, n_right: int
) -> SortedColumns:
    n_features, length = columns.items.shape
    out = SortedColumns(*np.empty((2, n_features, n_left + n_right), np.int32))
    in_parallel(_partition, n_features, 10 * length, columns, sides, n_left, out)
    return out


@compiled
def _walk(start: int, stop: int, X: Array, tree: FlatTree, leaves: Array, above: Array) -> None:
    for piece in range(start, stop):
        for row in range(piece * len(X) // len(above), (piece + 1) * len(X) // len(above)):
            node = 0
            while tree.feature[node] >= 0:
                value = np.float64(X[row, tree.feature[node]])
                if value <= tree.threshold[node]:
                    node = tree.left[node]
                else:
                    if value < above[piece, node]:
                        above[piece, node] = value
                    node = tree.right[node]
            leaves[row] = node


def _walk_all(X: Array, tree: FlatTree) -> tuple[Array, Array]:
    leaves = np.empty(len(X), np.int32)
    above = np.full((4 * thread_count(), len(tree.feature)), np.inf)
    in_parallel(_walk, len(above), 200 * len(X) / len(above), X, tree, leaves, above)
    return leaves, above.min(axis=0)


def route(X: Array, tree: FlatTree) -> Array:
    return _walk_all(X, tree)[0]


def cut_gaps(X: Array, tree: FlatTree) -> Array:
    return _walk_all(X, tree)[1]
