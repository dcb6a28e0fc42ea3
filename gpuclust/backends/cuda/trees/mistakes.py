"""The cut scan that counts mistakes: the rows that a cut separates from their centres."""

import cupy
import numpy as np

from gpuclust.backends.binned.edges import keeps_cluster_sums
from gpuclust.backends.cuda.center_distances import by_row
from gpuclust.backends.cuda.launcher import blocks_for, launch, warps
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.cuda.trees.bin_scan import Window
from gpuclust.backends.cuda.trees.cluster_sums import balance_alone
from gpuclust.backends.cuda.trees.columns import BinnedColumns
from gpuclust.backends.cuda.trees.separating_cuts import IntervalScan, scan_level
from gpuclust.backends.cuda.trees.stretches import NARROW
from gpuclust.backends.layout import Array, Cuts, OpenNodes


def side_balance(
    columns: BinnedColumns, rows: Array, labels: Array, fixed_point_weights: Array
) -> Array:
    (n_rows, n_features), k, n_bins = columns.X.shape, len(columns.centers), columns.edges.shape[1]
    if not keeps_cluster_sums(n_rows, k, n_bins):
        return balance_alone(columns.X, columns.centers, rows, labels, fixed_point_weights)
    out, weights = (
        cupy.zeros((n_features, k, 1 + 2 * n_bins), np.int64),
        by_row(fixed_point_weights),
    )
    given = rows, len(rows), columns.codes, labels, *weights, n_features, k, n_bins
    launch("count_by_cluster", blocks_for(len(rows) * n_features), *given, out)
    sizes = n_rows, n_features, k, n_bins
    launch("balance_clusters", warps(n_features * k), columns.codes, *weights, *sizes, out)
    return out


class MistakeScan(IntervalScan):
    """Scans for the cuts with the fewest mistakes."""

    def __init__(
        self,
        columns: BinnedColumns,
        nodes: OpenNodes,
        part: slice,
        labels: Array,
        fixed_point_weights: Array,
        balance: Array,
        per_center: bool,
    ) -> None:
        super().__init__(columns, nodes, part)
        self.per_center, self._balance = per_center, balance
        self._rows = columns.codes, labels, *by_row(fixed_point_weights), *columns.X.shape

    def fill_table(self) -> None:
        columns, (_, k, width) = self.columns, self._balance.shape
        if width > 1:
            nodes = self.nodes, upload(self.offsets[1:], np.int32), self.n_nodes
            given = *nodes, columns.members, columns.codes, *columns.X.shape, *self.block, k
            grid = blocks_for(self.table.size // NARROW)
            launch("steps_of_clusters", grid, *given, self.n_bins, self._balance, self.table)
            return
        steps, members = self.empty_steps(), columns.members[self.offsets[0] : self.offsets[-1]]
        grid = blocks_for(steps.size)
        launch("mistake_steps", grid, members, len(members), *self.block, *self._rows, steps)
        self.sum_steps(
            steps, self._balance.reshape(-1, k)[self.features.start : self.features.stop]
        )

    def window_steps(self, window: Window, out: Array) -> None:
        work, members = window.stretches, self.columns.members
        given = *work.arguments, window.places, window.positions, members, *self.block, self.n_bins
        launch("window_mistakes", warps(work.count), *given, *self._rows, out)


def fewest_mistakes(
    columns: BinnedColumns,
    nodes: OpenNodes,
    labels: Array,
    fixed_point_weights: Array,
    balance: Array,
    per_center: bool,
) -> Cuts:
    def scan(part: slice) -> MistakeScan:
        return MistakeScan(columns, nodes, part, labels, fixed_point_weights, balance, per_center)

    return scan_level(columns, len(nodes.n_centers), scan)
