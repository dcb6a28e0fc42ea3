"""The cut scan that counts the rows parted from their centres.

Where there are many rows, side_balance also keeps each cluster's mass by bin. A node's sums then
come from those of its centres, with no pass over its rows.
"""

import numpy as np

from gpuclust.backends.jit import compiled, subroutine
from gpuclust.backends.layout import Array, Cuts, Nodes
from gpuclust.backends.numpy.bins import BinnedColumns, Node
from gpuclust.backends.numpy.gaps import FALL, RISE, GapScan, Rule, best_cuts
from gpuclust.backends.numpy.pruning import Window
from gpuclust.backends.numpy.tiles import fetch_ahead
from gpuclust.backends.threads import in_parallel, thread_count

BATCH = 1024  # rows whose labels and masses are gathered once for all the features
ROWS_PER_SUM = 8  # with fewer, the sums by cluster and bin cost more than they save


@subroutine
def _add_sides(
    X: Array, rows: Array, labels: Array, masses: Array, centers: Array, out: Array
) -> None:
    for at in range(len(rows)):
        fetch_ahead(X, rows, at)
        row = np.uint32(rows[at])
        point, center, total, mass = X[row], centers[labels[row]], out[labels[row]], masses[row]
        for feature in range(len(point)):
            above, below = point[feature] > center[feature], point[feature] < center[feature]
            total[feature] += mass if above else -mass if below else 0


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
        own = rows[piece * len(rows) // len(out) : (piece + 1) * len(rows) // len(out)]
        _add_sides(X, own, labels, masses, centers, out[piece])


@compiled
def _count_by_bin(
    start: int,
    stop: int,
    columns: BinnedColumns,
    rows: Array,
    labels: Array,
    masses: Array,
    out: Array,
) -> None:
    for feature in range(start, stop):
        codes, sums = columns.codes[feature], out[feature]
        for at in range(len(rows)):
            row = np.uint32(rows[at])
            sums[np.uint32(labels[row]), np.uint64(codes[row]) + np.uint64(1)] += masses[row]
        for center in range(len(sums)):
            bins, pivot = sums[center, 1:], codes[len(columns.X) + center]
            sums[center, 0] = bins[pivot + 1 :].sum() - bins[:pivot].sum()


def side_balance(columns: BinnedColumns, rows: Array, labels: Array, masses: Array) -> Array:
    X, centers, (n_features, n_bins) = columns.X, columns.centers, columns.edges.shape
    if len(X) >= ROWS_PER_SUM * len(centers) * n_bins:
        out = np.zeros((n_features, len(centers), 1 + n_bins), np.int64)
        work = 4 * len(rows) + out[0].size
        in_parallel(_count_by_bin, n_features, work, columns, rows, labels, masses, out)
        return out
    pieces = np.zeros((thread_count(), *centers.shape), np.int64)
    work = 4 * len(rows) * n_features / len(pieces)
    in_parallel(_side_balance, len(pieces), work, X, rows, labels, masses, centers, pieces)
    return np.ascontiguousarray(pieces.sum(axis=0).T[..., None])


@compiled
def _steps_of_clusters(node: Node, first_feature: int, count: int, balance: Array) -> Array:
    table = np.zeros((count, node.edges.shape[1], 3), np.int64)
    for slot in range(count):
        for at, center in enumerate(node.centers):
            feature, own = first_feature + slot, table[slot]
            bins, pivot = balance[feature, center, 1:], node.center_codes[feature, at]
            for code in range(pivot):
                own[code, RISE] += bins[code]
            for code in range(pivot + 1, len(bins)):
                own[code, FALL] -= bins[code]
    return table


@subroutine
def _add_steps(
    codes: Array, places: Array, pivots: Array, owners: Array, masses: Array, table: Array
) -> None:
    """A row opens a mistake if the cut passes it before its centre, and closes one if after."""
    for at in range(len(owners)):
        code, pivot = np.uint64(codes[np.uint32(places[at])]), np.uint64(pivots[owners[at]])
        # Rows at their centre's value fall in the middle place, which is not read.
        table[code, np.uint64(code >= pivot) + np.uint64(code > pivot)] += masses[at]


@compiled
def _sum_steps(
    start: int,
    stop: int,
    node: Node,
    first_feature: int,
    labels: Array,
    masses: Array,
    center_codes: Array,
    tables: Array,
) -> None:
    n, owners, own_masses = len(node.rows), np.empty(BATCH, np.uint32), np.empty(BATCH, np.int64)
    for piece in range(start, stop):
        end = (piece + 1) * n // len(tables)
        for begin in range(piece * n // len(tables), end, BATCH):
            rows, places = node.rows[begin : min(begin + BATCH, end)], node.places[begin:]
            for at in range(len(rows)):
                row = np.uint32(rows[at])
                owners[at], own_masses[at] = labels[row], masses[row]
            for slot in range(tables.shape[1]):
                feature, table = first_feature + slot, tables[piece, slot]
                codes, pivots = node.codes[feature], center_codes[feature]
                _add_steps(codes, places, pivots, owners[: len(rows)], own_masses, table)


@compiled
def _openings(table: Array, center_codes: Array, balance: Array) -> Array:
    """`center_codes` and `balance` are in each feature's order."""
    opening = np.zeros(center_codes.shape, np.int64)
    for slot in range(len(table)):
        mistakes = code = 0
        for gap in range(1, center_codes.shape[1]):
            while code < center_codes[slot, gap - 1]:
                mistakes += table[slot, code, RISE] + table[slot, code, FALL]
                code += 1
            mistakes += balance[slot, gap - 1]
            opening[slot, gap] = mistakes
    return opening


class _Mistakes(GapScan):
    work = 4

    def __init__(
        self, node: Node, rule: Rule, labels: Array, masses: Array, balance: Array
    ) -> None:
        super().__init__(node, rule, np.zeros(len(balance), np.int8))
        self._labels, self._masses, self._by_cluster = labels, masses, balance
        self._balance = np.take_along_axis(balance[..., 0], node.centers[self.order], axis=1)
        self._codes = np.empty(balance.shape[:2], np.uint32)  # by the centre's number
        self._codes[:, node.centers] = node.center_codes

    def sums(self, features: range) -> tuple[Array, Array]:
        own = slice(features.start, features.stop)
        # A node with bins of its own has fewer.
        if self._by_cluster.shape[2] == 1 + self.node.edges.shape[1]:
            table = _steps_of_clusters(self.node, features.start, len(features), self._by_cluster)
        else:
            rows = self._labels, self._masses, self._codes
            table = self.tabulate(_sum_steps, features, *rows).take([0, 2, 1], axis=2) * (1, -1, 0)
        return table, _openings(table, self.center_codes[own], self._balance[own])

    def steps(self, feature: int, window: Window) -> Array:
        pivots = self._codes[feature, self._labels[window.rows]].astype(np.int64)
        return self._masses[window.rows] * np.sign(pivots - window.codes)


def fewest_mistakes(
    columns: BinnedColumns,
    nodes: Nodes,
    labels: Array,
    masses: Array,
    balance: Array,
    per_center: bool,
) -> Cuts:
    def scan(place: int, node: Node) -> _Mistakes:
        rule = Rule(int(nodes.least_centers[place]), per_center)
        return _Mistakes(node, rule, labels, masses, balance)

    return best_cuts(columns, nodes, scan)
