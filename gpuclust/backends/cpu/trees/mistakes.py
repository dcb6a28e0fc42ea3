"""The cut scan that counts mistakes: the rows that a cut separates from their centres.

As a cut moves up a feature, a row below its centre becomes a mistake when the cut passes the row,
and a row above its centre stops being one. Those changes are the rows' steps (see
separating_cuts.py).

Where there are many rows, side_balance also keeps each cluster's weight in each bin. A node's sums
then come from those of its centres, with no pass over its rows.
"""

import numpy as np

from gpuclust.backends.binned.edges import keeps_cluster_sums
from gpuclust.backends.cpu.tiles import fetch_ahead
from gpuclust.backends.cpu.trees.bin_scan import Window
from gpuclust.backends.cpu.trees.columns import BinnedColumns, BinnedNode
from gpuclust.backends.cpu.trees.separating_cuts import (
    FALL,
    RISE,
    IntervalScan,
    IntervalScoring,
    scan_nodes,
)
from gpuclust.backends.jit import compiled, subroutine
from gpuclust.backends.layout import Array, Cuts, OpenNodes
from gpuclust.backends.threads import in_parallel, thread_count

BATCH = 1024  # rows whose labels and weights are gathered once for all the features


@subroutine
def _add_sides(
    X: Array, rows: Array, labels: Array, fixed_point_weights: Array, centers: Array, out: Array
) -> None:
    """Add each row's weight to out[its centre], (k, n_features): plus if above, minus if below."""
    for at in range(len(rows)):
        fetch_ahead(X, rows, at)
        row = np.uint32(rows[at])
        point, weight = X[row], fixed_point_weights[row]
        center, total = centers[labels[row]], out[labels[row]]
        for feature in range(len(point)):
            above, below = point[feature] > center[feature], point[feature] < center[feature]
            total[feature] += weight if above else -weight if below else 0


@compiled
def _side_balance(
    start: int,
    stop: int,
    X: Array,
    rows: Array,
    labels: Array,
    fixed_point_weights: Array,
    centers: Array,
    out: Array,
) -> None:
    """Run _add_sides on pieces start..stop-1 of the rows, each with its own slice of `out`."""
    for piece in range(start, stop):
        own = rows[piece * len(rows) // len(out) : (piece + 1) * len(rows) // len(out)]
        _add_sides(X, own, labels, fixed_point_weights, centers, out[piece])


@compiled
def _count_by_bin(
    start: int,
    stop: int,
    columns: BinnedColumns,
    rows: Array,
    labels: Array,
    fixed_point_weights: Array,
    out: Array,
) -> None:
    """Fill out[start:stop], (features, k, 1 + n_bins): the balance, then the weight in each bin."""
    for feature in range(start, stop):
        codes, sums = columns.codes[feature], out[feature]
        for at in range(len(rows)):
            row = np.uint32(rows[at])
            entry = np.uint64(codes[row]) + np.uint64(1)
            sums[np.uint32(labels[row]), entry] += fixed_point_weights[row]
        for center in range(len(sums)):
            bins, center_code = sums[center, 1:], codes[len(columns.X) + center]
            sums[center, 0] = bins[center_code + 1 :].sum() - bins[:center_code].sum()


def side_balance(
    columns: BinnedColumns, rows: Array, labels: Array, fixed_point_weights: Array
) -> Array:
    X, centers, (n_features, n_bins) = columns.X, columns.centers, columns.edges.shape
    if keeps_cluster_sums(len(X), len(centers), n_bins):
        out = np.zeros((n_features, len(centers), 1 + n_bins), np.int64)
        work = 4 * len(rows) + out[0].size
        in_parallel(
            _count_by_bin, n_features, work, columns, rows, labels, fixed_point_weights, out
        )
        return out
    pieces = np.zeros((thread_count(), *centers.shape), np.int64)
    work = 4 * len(rows) * n_features / len(pieces)
    in_parallel(
        _side_balance, len(pieces), work, X, rows, labels, fixed_point_weights, centers, pieces
    )
    return np.ascontiguousarray(pieces.sum(axis=0).T[..., None])


@compiled
def _steps_of_clusters(node: BinnedNode, first_feature: int, count: int, balance: Array) -> Array:
    """Build a node's table of steps, (count, n_bins, 3), from its clusters' weights by bin."""
    table = np.zeros((count, node.edges.shape[1], 3), np.int64)
    for slot in range(count):
        for at, center in enumerate(node.centers):
            feature, own = first_feature + slot, table[slot]
            bins, center_code = balance[feature, center, 1:], node.center_codes[feature, at]
            for code in range(center_code):
                own[code, RISE] += bins[code]
            for code in range(center_code + 1, len(bins)):
                own[code, FALL] -= bins[code]
    return table


@subroutine
def _add_steps(
    codes: Array,
    places: Array,
    center_bins: Array,
    row_centers: Array,
    fixed_point_weights: Array,
    table: Array,
) -> None:
    """Add each row's weight to its bin: as a rise if below its centre, and as a fall if above."""
    for at in range(len(row_centers)):
        code = np.uint64(codes[np.uint32(places[at])])
        center_code = np.uint64(center_bins[row_centers[at]])
        sign = np.int64(code < center_code) - np.int64(code > center_code)
        table[code, np.uint64(code > center_code)] += sign * fixed_point_weights[at]


@compiled
def _sum_steps(
    start: int,
    stop: int,
    node: BinnedNode,
    first_feature: int,
    labels: Array,
    fixed_point_weights: Array,
    center_codes: Array,
    tables: Array,
) -> None:
    """Add the weights of pieces start..stop-1 of the rows to their tables, by feature and bin."""
    n = len(node.rows)
    row_centers, gathered_weights = np.empty(BATCH, np.uint32), np.empty(BATCH, np.int64)
    for piece in range(start, stop):
        end = (piece + 1) * n // len(tables)
        for begin in range(piece * n // len(tables), end, BATCH):
            rows, places = node.rows[begin : min(begin + BATCH, end)], node.places[begin:]
            for at in range(len(rows)):
                row = np.uint32(rows[at])
                row_centers[at], gathered_weights[at] = labels[row], fixed_point_weights[row]
            for slot in range(tables.shape[1]):
                feature, table = first_feature + slot, tables[piece, slot]
                codes, center_bins = node.codes[feature], center_codes[feature]
                _add_steps(
                    codes, places, center_bins, row_centers[: len(rows)], gathered_weights, table
                )


@compiled
def _openings(table: Array, center_codes: Array, balance: Array) -> Array:
    """Count the mistakes of the first cut in each interval, (n_features, k).

    `center_codes` and `balance` list the node's centres in their order along each feature.
    """
    opening = np.zeros(center_codes.shape, np.int64)
    for slot in range(len(table)):
        mistakes = code = 0
        for interval in range(1, center_codes.shape[1]):
            while code < center_codes[slot, interval - 1]:
                mistakes += table[slot, code, RISE] + table[slot, code, FALL]
                code += 1
            mistakes += balance[slot, interval - 1]
            opening[slot, interval] = mistakes
    return opening


class MistakeScan(IntervalScan):
    """Scans one node for the cut with the fewest mistakes."""

    def __init__(
        self,
        node: BinnedNode,
        scoring: IntervalScoring,
        labels: Array,
        fixed_point_weights: Array,
        balance: Array,
    ) -> None:
        super().__init__(
            node, width=3, work=4, scoring=scoring, tested=np.zeros(len(balance), np.int8)
        )
        self._labels, self._fixed_point_weights = labels, fixed_point_weights
        self._by_cluster = balance
        self._balance = balance[np.arange(len(balance))[:, None], node.centers.take(self.order), 0]
        self._codes = np.empty(balance.shape[:2], np.uint32)  # (n_features, k), by centre
        self._codes[:, node.centers] = node.center_codes

    def sums(self, features: range) -> tuple[Array, Array]:
        own = slice(features.start, features.stop)
        # The sums by cluster serve only if they were kept, and the node has the root's bins.
        if self._by_cluster.shape[2] == 1 + self.node.edges.shape[1]:
            table = _steps_of_clusters(self.node, features.start, len(features), self._by_cluster)
        else:
            rows = self._labels, self._fixed_point_weights, self._codes
            table = self.tabulate(_sum_steps, features, *rows)
        return table, _openings(table, self.center_codes[own], self._balance[own])

    def steps(self, feature: int, window: Window) -> Array:
        center_bins = self._codes[feature, self._labels[window.rows]].astype(np.int64)
        return self._fixed_point_weights[window.rows] * np.sign(center_bins - window.codes)


def fewest_mistakes(
    columns: BinnedColumns,
    nodes: OpenNodes,
    labels: Array,
    fixed_point_weights: Array,
    balance: Array,
    per_center: bool,
) -> Cuts:
    def scan(node_index: int, node: BinnedNode) -> MistakeScan:
        scoring = IntervalScoring(int(nodes.least_centers[node_index]), per_center)
        return MistakeScan(node, scoring, labels, fixed_point_weights, balance)

    return scan_nodes(columns, nodes, scan)
