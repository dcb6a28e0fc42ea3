"""The scan for one node's best cut from the sums of every channel (kernels/trees/best_split.cu)."""

import cupy
import numpy as np

from gpuclust.backends.binned.pruning import best_cuts
from gpuclust.backends.cuda.center_distances import by_row
from gpuclust.backends.cuda.launcher import WARP, blocks_for, launch, warps
from gpuclust.backends.cuda.trees.bin_scan import DeviceScan, Window
from gpuclust.backends.cuda.trees.columns import BinnedColumns
from gpuclust.backends.cuda.trees.stretches import BUSY_WARPS, NARROW, Stretches, summing_blocks
from gpuclust.backends.layout import Array, Cuts, SplitCriterion, Terms

ROWS_PER_WARP = 64  # at most, in sum_channels


class ChannelScan(DeviceScan):
    """Scans one leaf for the best cut under a SplitCriterion."""

    def __init__(
        self,
        columns: BinnedColumns,
        terms: Terms,
        origin: Array,
        fixed_point_weights: Array,
        criterion: int,
        min_weights: tuple[int, int],
        node_weight: int | None = None,
    ) -> None:
        self._n_channels = n_channels = len(origin)
        # Room for the channels, the weight, the floor and the count, in whole sectors.
        width = -(-(n_channels + 3) // NARROW) * NARROW
        super().__init__(columns, np.array([0, len(columns.members)]), width)
        # A stretch's sums should take no more room than the sorting of its rows.
        self.least_span = max(WARP, n_channels // 8)
        self._criterion, self._min_weights = criterion, min_weights
        weights, step = by_row(fixed_point_weights)
        self._terms = terms.values, terms.weights, weights, step, *terms[2:], origin
        self._node_weight = weights[:0]
        if node_weight is not None:
            self._node_weight = cupy.full(1, node_weight, np.int64)
        elif criterion == SplitCriterion.SQUARED_SUMS:
            members = columns.members
            self._node_weight = weights.take(members).sum() if step else weights * len(members)

    def fill_table(self) -> None:
        columns, n_slots = self.columns, len(self.features)
        rows, block = (columns.members, columns.codes), (self.features.start, n_slots)
        if self._criterion == SplitCriterion.LEFT_SUM:
            grid, work, group = summing_blocks(self.offsets, n_slots, self.n_bins, n_sums=3)
            given = *work.arguments, *rows, *columns.X.shape, *block, group, self.n_bins
            launch("sum_one_channel", grid, *given, *self._terms, self.table)
        else:
            span = min(len(columns.members) // BUSY_WARPS + 1, ROWS_PER_WARP)
            work = Stretches(self.offsets[:-1], self.offsets[1:], span)
            launch(
                "sum_channels",
                warps(work.count),
                *(*work.arguments, *rows, len(self.edges), *block, self.n_bins, *self._terms),
                *(self._n_channels, self._node_weight, self.width, self.table),
                CRITERION=self._criterion,
            )
        launch(
            "accumulate_bins", blocks_for(n_slots * self.width), *self.table.shape[1:], self.table
        )

    def bound_table(self, lower: Array, reached: Array) -> None:
        given = self.table, *self.table.shape[1:], self._n_channels, *self._min_weights
        grid = blocks_for(lower.size)
        launch("bound_channels", grid, *given, lower, reached, CRITERION=self._criterion)

    def scan_window(self, window: Window, best: Array) -> None:
        work, n_channels = window.stretches, self._n_channels
        rows = (
            *work.arguments,
            self.columns.members.take(window.positions),
            *self._terms,
            n_channels,
        )
        sums, grid = cupy.empty((work.count, n_channels + 1), np.int64), warps(work.count)
        launch("sum_stretches", grid, *rows, sums)
        given = *work.arguments[:2], window.places, self.table, self.n_bins, self.width, n_channels
        launch("sums_before_stretches", warps(len(window.places) * (n_channels + 1)), *given, sums)
        scoring = window.values, sums, self.table[0, 0, -1], *self._min_weights
        launch("scan_channels", grid, *rows, *scoring, best, CRITERION=self._criterion)


def best_split(
    columns: BinnedColumns,
    terms: Terms,
    origin: Array,
    fixed_point_weights: Array,
    criterion: int,
    min_weights: tuple[int, int],
) -> Cuts:
    scan = ChannelScan(columns, terms, origin, fixed_point_weights, criterion, min_weights)
    return best_cuts(scan)
