"""The cut scan that counts the rows parted from their centres."""

import numpy as np

from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Cuts, Nodes, SortedColumns
from gpuclust.backends.numpy.cuts import best_of_features, no_cuts
from gpuclust.backends.threads import in_parallel, thread_count


@compiled
def _side_balance(
    start: int,
    stop: int,
    X: Array,
    rows: Array,
    labels: Array,
    masses: Array,
    centers: Array,
    out: Array,
) -> None:
    for piece in range(start, stop):
        for row in rows[piece * len(rows) // len(out) : (piece + 1) * len(rows) // len(out)]:
            point, center, total = X[row], centers[labels[row]], out[piece, labels[row]]
            for feature in range(len(point)):
                above, below = point[feature] > center[feature], point[feature] < center[feature]
                total[feature] += masses[row] * (np.int64(above) - np.int64(below))


def side_balance(X: Array, rows: Array, labels: Array, masses: Array, centers: Array) -> Array:
    pieces = np.zeros((thread_count(), *centers.shape), np.int64)
    work = 4 * len(rows) * X.shape[1] / len(pieces)
    in_parallel(_side_balance, len(pieces), work, X, rows, labels, masses, centers, pieces)
    return np.ascontiguousarray(pieces.sum(axis=0).T)


@inlined
def _score(mistakes: float, n_left: int, n_centers: int, per_center: bool) -> float:
    return mistakes / (min(n_left, n_centers - n_left) if per_center else 1)


@compiled
def _scan_mistakes(
    start: int,
    stop: int,
    columns: SortedColumns,
    nodes: Nodes,
    labels: Array,
    masses: Array,
    balance: Array,
    per_center: bool,
    fewest: Array,
    positions: Array,
) -> None:
    n_rows = len(labels)
    offsets, n_centers, least_centers = nodes
    # A row opens a mistake if the scan meets it before its centre, and closes one if after.
    signs = np.empty(balance.shape[1], np.int64)
    for feature in range(start, stop):
        items, ranks = columns.items[feature], columns.ranks[feature]
        signs[:] = 1
        for node in range(len(offsets) - 1):
            mistakes, passed, best, best_position = 0, 0, np.inf, -1
            begin, end = offsets[node], offsets[node + 1]
            while passed <= n_centers[node] - least_centers[node]:
                # Most items are rows with a value of their own. A centre is still to come.
                least, least_at = np.inf, -1
                while items[begin] < n_rows and ranks[begin] != ranks[begin + 1]:
                    row = np.uint32(items[begin])
                    mistakes += signs[np.uint32(labels[row])] * masses[row]
                    if mistakes < least:
                        least, least_at = np.float64(mistakes), begin
                    begin += 1
                if passed >= least_centers[node] and least_at >= 0:
                    score = _score(least, passed, n_centers[node], per_center)
                    if score < best:
                        best, best_position = score, least_at

                run_end = begin + 1
                while run_end < end and ranks[run_end] == ranks[begin]:
                    run_end += 1
                passed_before = passed
                for item in items[begin:run_end]:
                    if item >= n_rows:
                        passed += 1
                        signs[item - n_rows] = 0
                for item in items[begin:run_end]:
                    if item < n_rows:
                        mistakes += signs[labels[item]] * masses[item]
                if passed > passed_before:
                    for item in items[begin:run_end]:
                        if item >= n_rows:
                            mistakes += balance[feature, item - n_rows]
                            signs[item - n_rows] = -1
                if min(passed, n_centers[node] - passed) >= least_centers[node]:
                    score = _score(mistakes, passed, n_centers[node], per_center)
                    if score < best:
                        best, best_position = score, run_end - 1
                begin = run_end
            fewest[feature, node], positions[feature, node] = best, best_position


def fewest_mistakes(
    columns: SortedColumns,
    nodes: Nodes,
    labels: Array,
    masses: Array,
    balance: Array,
    per_center: bool,
) -> Cuts:
    n_features, length = columns.items.shape
    best = no_cuts(n_features, len(nodes.n_centers))
    arguments = (columns, nodes, labels, masses, balance, per_center)
    in_parallel(_scan_mistakes, n_features, 20 * length, *arguments, *best)
    return best_of_features(*best)
