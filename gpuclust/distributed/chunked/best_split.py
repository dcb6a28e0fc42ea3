"""The scan of one leaf by the sums of every channel, across the chunks."""

from functools import partial
from typing import Any

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.cpu.trees.best_split import bound_bin, row_vectors
from gpuclust.backends.cpu.trees.best_split_scores import SplitScoring
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, Columns, Cuts, SplitCriterion, Terms
from gpuclust.distributed.chunked.arrays import results
from gpuclust.distributed.chunked.columns import ChunkedColumns
from gpuclust.distributed.chunked.scans import (
    ChunkedScan,
    Ranges,
    best_cuts,
    entries_of,
    terms_of,
)


@compiled
def _bound(
    before: Array, through: Array, totals: Array, scoring: SplitScoring
) -> tuple[Array, Array]:
    lower, reached = np.empty(len(before)), np.empty(len(before))
    for at in range(len(before)):
        lower[at], reached[at] = bound_bin(scoring, before[at], through[at], totals)
    return lower, reached


class _ChannelScan(ChunkedScan):
    """Scores the cuts from sums by channel, so its `scoring` needs no rows."""

    def __init__(self, columns: ChunkedColumns, scoring: SplitScoring, node_weight: int) -> None:
        super().__init__(columns)
        self._scoring, self.width = scoring, len(scoring.origin) + 2
        self.table = partial(_table, scoring.criterion, node_weight)
        self.vectors = partial(_vectors, scoring)

    def completed(self, node: int, features: range, table: np.ndarray, *more: Any) -> np.ndarray:
        self._totals = table[0].sum(axis=0)
        return table

    def bound(self, node: int, ranges: Ranges, best: float) -> tuple[np.ndarray, np.ndarray]:
        return _bound(ranges.before, ranges.before + ranges.sums, self._totals, self._scoring)


def best_split(
    columns: ChunkedColumns,
    terms: Terms,
    origin: np.ndarray,
    fixed_point_weights: Array,
    criterion: int,
    min_weights: tuple[int, int],
) -> Cuts:
    node_weight = 1  # Only the floors of squared sums depend on it.
    if criterion == SplitCriterion.SQUARED_SUMS:
        node_weight = sum(results(_weight, fixed_point_weights, columns.members))
    no_terms = terms._replace(values=np.empty((0, len(origin))), weights=np.empty(0))
    scoring = SplitScoring(
        no_terms, origin, np.empty(0, np.int64), int(criterion), *min_weights, 0.0
    )
    scan = _ChannelScan(columns, scoring.of_node(node_weight), node_weight)
    scan.arguments = terms, origin, fixed_point_weights
    return best_cuts(scan, np.zeros(1, int))


def _weight(backend: Backend, fixed_point_weights: Array, rows: Array) -> int:
    return int(entries_of(backend, fixed_point_weights, rows).sum())


def _table(
    criterion: int,
    node_weight: int,
    backend: Backend,
    node: int,
    columns: Columns,
    features: range,
    terms: Terms,
    origin: Array,
    fixed_point_weights: Array,
) -> tuple[np.ndarray]:
    given = terms, origin, fixed_point_weights, criterion, node_weight
    return (backend.channel_sums(columns, features, *given),)


def _vectors(
    scoring: SplitScoring,
    backend: Backend,
    node: int,
    feature: int,
    rows: Array,
    values: np.ndarray,
    terms: Terms,
    origin: Array,
    fixed_point_weights: Array,
) -> np.ndarray:
    weights = entries_of(backend, fixed_point_weights, rows)
    own = scoring._replace(terms=terms_of(backend, terms, rows), fixed_point_weights=weights)
    return row_vectors(own, np.arange(len(rows), dtype=np.int32))
