"""A chunk's sums by bin, from the scans that serve all the rows."""

import cupy
import numpy as np

from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.cuda.trees.best_split import ChannelScan
from gpuclust.backends.cuda.trees.bin_scan import DeviceScan
from gpuclust.backends.cuda.trees.columns import BinnedColumns
from gpuclust.backends.cuda.trees.cut_costs import CostScan
from gpuclust.backends.cuda.trees.mistakes import MistakeScan
from gpuclust.backends.cuda.trees.separating_cuts import IntervalScan
from gpuclust.backends.layout import Array, OpenNodes, Terms

RISE, FALL, COUNT = 0, 1, 3  # as in kernels/include/separating_cuts.cuh


def _node(columns: BinnedColumns, n_centers: int) -> tuple[BinnedColumns, OpenNodes, slice]:
    nodes = OpenNodes(np.array([0, len(columns.members)]), np.array([n_centers]), np.ones(1, int))
    return columns, nodes, slice(0, 1)


def _table(scan: DeviceScan, features: range) -> np.ndarray:
    step = scan.features_at_once
    blocks = (features[at : at + step] for at in range(0, len(features), step))
    return np.concatenate([cupy.asnumpy(scan.sums(block))[0] for block in blocks])


def _interval_table(scan: IntervalScan, features: range) -> tuple[np.ndarray, int]:
    table, uncut = _table(scan, features)[..., [RISE, FALL, COUNT]], int(scan.uncut[0])
    table[:, 0, RISE] += uncut  # The first bin has no centre below it, and so no cut.
    return table, uncut


def mistake_sums(
    columns: BinnedColumns,
    n_centers: int,
    features: range,
    labels: Array,
    fixed_point_weights: Array,
    balance: Array,
) -> np.ndarray:
    node = _node(columns, n_centers)
    scan = MistakeScan(*node, labels, fixed_point_weights, balance, per_center=False)
    return _interval_table(scan, features)[0]


def cost_sums(
    columns: BinnedColumns, n_centers: int, features: range, terms: Terms, ranking: Array
) -> tuple[np.ndarray, int]:
    untested = cupy.empty(0, np.int8)
    scan = CostScan(*_node(columns, n_centers), terms, ranking, 0.0, untested)
    return _interval_table(scan, features)


def channel_sums(
    columns: BinnedColumns,
    features: range,
    terms: Terms,
    origin: Array,
    fixed_point_weights: Array,
    criterion: int,
    node_weight: int,
) -> np.ndarray:
    scan = ChannelScan(columns, terms, origin, fixed_point_weights, criterion, (1, 1), node_weight)
    return np.diff(_table(scan, features)[..., : len(origin) + 2], axis=1, prepend=0)


def rows_in_bins(
    columns: BinnedColumns, n_centers: int, feature: int, is_chosen: np.ndarray
) -> tuple[Array, np.ndarray]:
    rows = columns.members[: len(columns.members) - n_centers]
    rows = rows[upload(is_chosen).take(columns.codes[rows, feature])]
    return rows, cupy.asnumpy(columns.X[rows, feature]).astype(np.float64)
