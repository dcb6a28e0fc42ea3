"""A chunk's sums by bin, from the scans that serve all the rows."""

from collections.abc import Callable

import numpy as np

from gpuclust.backends.cpu.trees.best_split import ChannelScan
from gpuclust.backends.cpu.trees.best_split_scores import SplitScoring
from gpuclust.backends.cpu.trees.bin_scan import NodeScan, gather
from gpuclust.backends.cpu.trees.columns import BinnedColumns, BinnedNode, node_of
from gpuclust.backends.cpu.trees.cut_costs import MOST_SWEPT, CostScan, uncut_cost
from gpuclust.backends.cpu.trees.cut_costs_ranked import RankedCostScan, Ranking
from gpuclust.backends.cpu.trees.mistakes import MistakeScan
from gpuclust.backends.cpu.trees.separating_cuts import (
    COUNT,
    FALL,
    RISE,
    IntervalScan,
    IntervalScoring,
)
from gpuclust.backends.layout import Array, Terms

_UNSCORED = IntervalScoring(least_centers=1)  # Only the sums of all the chunks are scored.


def _node(columns: BinnedColumns, n_centers: int) -> BinnedNode:
    return node_of(columns, 0, len(columns.members), n_centers, keeps_bins=True)


def _by_blocks(scan: NodeScan, features: range, sums: Callable[[range], Array]) -> Array:
    step = scan.features_at_once
    return np.concatenate([sums(features[at : at + step]) for at in range(0, len(features), step)])


def _interval_table(scan: IntervalScan, features: range) -> Array:
    """Put each interval's opening into the bin of the centre before it, as a change of the cost."""
    table, opening = scan.sums(features)
    table, codes = table[..., : COUNT + 1].copy(), scan.center_codes[features, :-1]
    slots = np.arange(len(table))[:, None]
    steps = table[..., RISE] + table[..., FALL]
    before = (steps.cumsum(axis=1) - steps)[slots, codes]
    np.add.at(table[..., FALL], (slots, codes), np.diff(opening[:, 1:] - before, prepend=0))
    return table


def mistake_sums(
    columns: BinnedColumns,
    n_centers: int,
    features: range,
    labels: Array,
    fixed_point_weights: Array,
    balance: Array,
) -> np.ndarray:
    scan = MistakeScan(_node(columns, n_centers), _UNSCORED, labels, fixed_point_weights, balance)
    return _by_blocks(scan, features, lambda block: _interval_table(scan, block))


def cost_sums(
    columns: BinnedColumns, n_centers: int, features: range, terms: Terms, ranking: Ranking | None
) -> tuple[np.ndarray, int]:
    node, tested = _node(columns, n_centers), np.zeros(len(columns.edges), np.int8)
    scan: IntervalScan
    if ranking and n_centers > MOST_SWEPT:
        scan = RankedCostScan(node, _UNSCORED, tested, terms, 0, ranking, 0.0, is_largest=False)
    else:
        scan = CostScan(node, _UNSCORED, tested, terms, 0)
    table = _by_blocks(scan, features, lambda block: _interval_table(scan, block))
    return table, uncut_cost(node, terms, 0)


def channel_sums(
    columns: BinnedColumns,
    features: range,
    terms: Terms,
    origin: Array,
    fixed_point_weights: Array,
    criterion: int,
    node_weight: int,
) -> np.ndarray:
    scoring = SplitScoring(terms, origin, fixed_point_weights, int(criterion), 1, 1, 0.0)
    scan = ChannelScan(_node(columns, 0), scoring.of_node(node_weight))
    return _by_blocks(scan, features, lambda block: scan.sums(block)[..., : len(origin) + 2])


def rows_in_bins(
    columns: BinnedColumns, n_centers: int, feature: int, is_chosen: np.ndarray
) -> tuple[Array, np.ndarray]:
    rows, _, values = gather(_node(columns, n_centers), feature, is_chosen)
    return rows, values
