"""The scans for cuts that separate centres, across the chunks.

backends/cpu/trees/separating_cuts.py defines the steps that they add up.
"""

from functools import partial
from typing import Any

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.cpu.trees.cut_costs import row_steps
from gpuclust.backends.cpu.trees.separating_cuts import (
    COUNT,
    FALL,
    RISE,
    IntervalScoring,
    bound_bin,
)
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, Columns, Cuts, OpenNodes, Terms
from gpuclust.distributed.chunked.columns import ChunkedColumns
from gpuclust.distributed.chunked.scans import ChunkedScan, Ranges, best_cuts, entries_of, terms_of

N_CENTERS = COUNT + 1  # the column that the client adds to an interval table


@compiled
def _bound(
    before: Array, sums: Array, n: int, k: int, scoring: IntervalScoring, tested: Array, best: float
) -> tuple[Array, Array]:
    lower, reached = np.empty(len(sums)), np.empty(len(sums))
    stack, scratch = np.empty((32, 2), np.int64), np.empty((3, k + 1))
    for at in range(len(sums)):
        interval = before[at, N_CENTERS] + sums[at, N_CENTERS]
        start = before[at, RISE] + before[at, FALL], before[at, COUNT], interval
        own = sums[at, RISE], sums[at, FALL], sums[at, COUNT]
        least, score = bound_bin(start, own, n, k, scoring, tested[at], best, stack, scratch)
        lower[at], reached[at], best = least, score, min(best, score)
    return lower, reached


class _IntervalScan(ChunkedScan):
    width = N_CENTERS + 1

    def __init__(
        self,
        columns: ChunkedColumns,
        nodes: OpenNodes,
        scoring: IntervalScoring,
        depth_factor: float = 0.0,
        tested: np.ndarray | None = None,
    ) -> None:
        super().__init__(columns)
        self._scorings = [scoring._replace(least_centers=int(own)) for own in nodes.least_centers]
        untested = np.zeros((len(nodes.n_centers), len(columns.edges)), np.int8)
        self._depth_factor, self._tested = depth_factor, untested if tested is None else tested

    def completed(self, node: int, features: range, table: np.ndarray, *more: Any) -> np.ndarray:
        condition_cost = float(self._depth_factor) * max(int(more[0]), 1)
        self._scorings[node] = self._scorings[node]._replace(condition_cost=condition_cost)
        table, centers = np.pad(table, ((0, 0), (0, 0), (0, 1))), self.columns.centers
        for sums, feature in zip(table, features, strict=True):
            values = centers[self.columns.node_centers[node], feature]
            codes = self.columns.edges[feature].searchsorted(values, side="right") - 1
            sums[:, N_CENTERS] = np.bincount(codes, minlength=len(sums))
        return table

    def bound(self, node: int, ranges: Ranges, best: float) -> tuple[np.ndarray, np.ndarray]:
        sizes = int(self.columns.sizes[:, node].sum()), len(self.columns.node_centers[node])
        tested = self._tested[node, ranges.features]
        return _bound(ranges.before, ranges.sums, *sizes, self._scorings[node], tested, best)


def _as_vectors(steps: np.ndarray) -> np.ndarray:
    vectors = np.zeros((len(steps), _IntervalScan.width), np.int64)
    vectors[:, RISE], vectors[:, FALL] = np.maximum(steps, 0), np.minimum(steps, 0)
    vectors[:, COUNT] = 1
    return vectors


def fewest_mistakes(
    columns: ChunkedColumns,
    nodes: OpenNodes,
    labels: Array,
    fixed_point_weights: Array,
    balance: Array,
    per_center: bool,
) -> Cuts:
    scan = _IntervalScan(columns, nodes, IntervalScoring(1, per_center))
    scan.table = partial(_mistake_table, nodes.n_centers.tolist())
    scan.vectors = partial(_mistake_vectors, columns.centers)
    scan.arguments = labels, fixed_point_weights, balance
    return best_cuts(scan, np.arange(len(nodes.n_centers)))


def _mistake_table(
    n_centers: list[int],
    backend: Backend,
    node: int,
    columns: Columns,
    features: range,
    *rows: Array,
) -> tuple[np.ndarray, int]:
    return backend.mistake_sums(columns, n_centers[node], features, *rows), 0


def _mistake_vectors(
    centers: np.ndarray,
    backend: Backend,
    node: int,
    feature: int,
    rows: Array,
    values: np.ndarray,
    labels: Array,
    fixed_point_weights: Array,
    balance: Array,
) -> np.ndarray:
    is_below = values < centers[entries_of(backend, labels, rows), feature]
    return _as_vectors(np.where(is_below, 1, -1) * entries_of(backend, fixed_point_weights, rows))


def cheapest_cuts(
    columns: ChunkedColumns,
    nodes: OpenNodes,
    terms: Terms,
    ranking: Any,
    depth_factor: float,
    tested: np.ndarray | None,
    among: np.ndarray | None = None,
) -> Cuts:
    """Find each node's cheapest cut, or only those of the nodes in `among`."""
    scan = _IntervalScan(columns, nodes, IntervalScoring(1, needs_rows=True), depth_factor, tested)
    scan.table = partial(_cost_table, nodes.n_centers.tolist())
    scan.vectors = partial(_cost_vectors, columns.centers, columns.node_centers)
    scan.arguments = terms, ranking
    return best_cuts(scan, np.arange(len(nodes.n_centers)) if among is None else among)


def _cost_table(
    n_centers: list[int],
    backend: Backend,
    node: int,
    columns: Columns,
    features: range,
    terms: Terms,
    ranking: Any,
) -> tuple[np.ndarray, int]:
    own = terms._replace(scales=terms.scales[node:], ceilings=terms.ceilings[node:])
    return backend.cost_sums(columns, n_centers[node], features, own, ranking)


def _cost_vectors(
    centers: np.ndarray,
    node_centers: list[np.ndarray],
    backend: Backend,
    node: int,
    feature: int,
    rows: Array,
    values: np.ndarray,
    terms: Terms,
    ranking: Any,
) -> np.ndarray:
    own = node_centers[node].astype(np.int32)
    order = centers[own, feature].argsort(kind="stable")
    intervals = centers[own[order], feature].searchsorted(values).astype(np.int32)
    places = np.arange(len(values), dtype=np.int32)
    return _as_vectors(
        row_steps(places, intervals, terms_of(backend, terms, rows), node, own, order)
    )
