"""The scans for cuts that separate centres. separating_cuts.cu defines steps and jumps."""

from abc import abstractmethod
from collections.abc import Callable

import cupy
import numpy as np

from gpuclust.backends.binned.pruning import best_cuts, joined
from gpuclust.backends.cuda.launcher import launch, warps
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.cuda.trees.bin_scan import DeviceScan, Window, table_bytes
from gpuclust.backends.cuda.trees.columns import BinnedColumns
from gpuclust.backends.cuda.trees.stretches import NARROW, summing_blocks
from gpuclust.backends.layout import Array, Cuts, OpenNodes


class IntervalScan(DeviceScan):
    """Scans the nodes in `part` of a level. A subclass supplies the steps and the jumps."""

    per_center = needs_rows = False
    depth_factor = 0.0

    def __init__(self, columns: BinnedColumns, nodes: OpenNodes, part: slice) -> None:
        super().__init__(columns, nodes.offsets[part.start : part.stop + 1], NARROW)
        n_centers = nodes.n_centers[part]
        sizes = np.diff(self.offsets) - n_centers, n_centers, nodes.least_centers[part]
        self.nodes = upload(np.column_stack(sizes), np.int32)
        self.uncut, self.tested = cupy.zeros(self.n_nodes, np.int64), cupy.empty(0, np.int8)

    @property
    def block(self) -> tuple[int, int]:
        """The first feature of the table, and its number of features."""
        return self.features.start, len(self.features)

    @property
    def _scoring(self) -> tuple[Array, ...]:
        options = self.per_center, self.needs_rows, self.depth_factor
        return self.uncut, self.tested, len(self.edges), *self.block, self.n_bins, *options

    def empty_steps(self) -> Array:
        return cupy.empty((int(self.offsets[-1] - self.offsets[0]), len(self.features)), np.int64)

    def sum_steps(self, steps: Array, jumps: Array) -> None:
        """Add the rows' steps, (n_members, n_slots), and the jumps, (n_slots, k), to the table."""
        columns = self.columns
        grid, work, group = summing_blocks(self.offsets, len(self.features), self.n_bins, n_sums=2)
        given = *work.arguments, columns.members, columns.codes, *columns.X.shape, *self.block
        launch(
            "sum_steps", grid, *given, group, self.n_bins, steps, jumps, jumps.shape[1], self.table
        )

    @abstractmethod
    def window_steps(self, window: Window, out: Array) -> None:
        """Fill `out` with the step of each row of a window."""

    def bound_table(self, lower: Array, reached: Array) -> None:
        grid, nodes = warps(self.n_nodes * len(self.features)), (self.nodes, self.n_nodes)
        launch("bound_intervals", grid, *nodes, *self._scoring, self.table, lower, reached)

    def scan_window(self, window: Window, best: Array) -> None:
        steps = cupy.empty(len(window.values), np.int64)
        self.window_steps(window, steps)
        passed = cupy.cumsum(steps.view(np.uint64))
        given = *window.stretches.arguments, window.places, window.values, passed, self.nodes
        launch(
            "scan_intervals",
            warps(window.stretches.count),
            *given,
            *self._scoring,
            self.table,
            best,
        )


def scan_level(columns: BinnedColumns, n_nodes: int, scan: Callable[[slice], IntervalScan]) -> Cuts:
    """Find the best cuts of a level, with as many nodes at once as there is room for."""
    n_features, n_bins = columns.edges.shape
    step = max(columns.scratch // (n_features * table_bytes(n_bins, NARROW)), 1)
    return joined(best_cuts(scan(slice(first, first + step))) for first in range(0, n_nodes, step))
