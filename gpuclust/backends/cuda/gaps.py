"""The scans for cuts that separate centres. kernels/gap_scans.cu defines steps and jumps."""

from abc import abstractmethod
from collections.abc import Callable

import cupy
import numpy as np

from gpuclust.backends.binned.edges import keeps_cluster_sums
from gpuclust.backends.binned.pruning import best_cuts, joined
from gpuclust.backends.cuda.centers import balance_alone, by_row
from gpuclust.backends.cuda.columns import BinnedColumns
from gpuclust.backends.cuda.launcher import BUSY_BLOCKS, WARP, blocks_for, launch, warps
from gpuclust.backends.cuda.stretches import NARROW, Stretches, summing_blocks
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.cuda.windows import DeviceScan, Window, table_bytes
from gpuclust.backends.layout import Array, Cuts, OpenNodes, Terms

COST_SPANS = 32, 1024  # the rows of a block in cost_steps, which first reads all its node's centres


class GapScan(DeviceScan):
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
        launch("bound_gaps", grid, *nodes, *self._scoring, self.table, lower, reached)

    def scan_window(self, window: Window, best: Array) -> None:
        steps = cupy.empty(len(window.values), np.int64)
        self.window_steps(window, steps)
        passed = cupy.cumsum(steps.view(np.uint64))
        given = *window.stretches.arguments, window.places, window.values, passed, self.nodes
        launch("scan_gaps", warps(window.stretches.count), *given, *self._scoring, self.table, best)


def _scan_level(columns: BinnedColumns, n_nodes: int, scan: Callable[[slice], GapScan]) -> Cuts:
    """Find the best cuts of a level, with as many nodes at once as there is room for."""
    n_features, n_bins = columns.edges.shape
    step = max(columns.scratch // (n_features * table_bytes(n_bins, NARROW)), 1)
    return joined(best_cuts(scan(slice(first, first + step))) for first in range(0, n_nodes, step))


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


class MistakeScan(GapScan):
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

    return _scan_level(columns, len(nodes.n_centers), scan)


def rank_centers(costs: Array) -> Array:
    ranking = cupy.empty(costs.shape, np.int32)
    launch("rank_centers", blocks_for(costs.size), costs, costs.size, costs.shape[1], ranking)
    return ranking


class CostScan(GapScan):
    """Scans for the cheapest cuts, where a row pays for the cheapest centre on its side."""

    needs_rows = True

    def __init__(
        self,
        columns: BinnedColumns,
        nodes: OpenNodes,
        part: slice,
        terms: Terms,
        ranking: Array,
        depth_factor: float,
        tested: Array,
    ) -> None:
        super().__init__(columns, nodes, part)
        self.depth_factor, self.tested = depth_factor, tested[part]
        limits = terms.scales[part], terms.ceilings[part]
        self._costs = ranking, terms.values, *by_row(terms.weights), *limits, *terms.values.shape
        # A node's centres are its last members.
        counts = nodes.n_centers[part]
        positions = np.repeat(self.offsets[1:] - counts.cumsum(), counts) + np.arange(counts.sum())
        self._places = cupy.full(len(columns.centers), -1, np.int32)
        given = upload(positions, np.int32), len(positions), columns.members, len(columns.X)
        launch("place_centers", blocks_for(len(positions)), *given, self._places)

    def fill_table(self) -> None:
        columns, n_groups = self.columns, -(-len(self.features) // WARP)
        self._steps: Array = None  # frees the last block's before the next are made
        self._steps, self.uncut = self.empty_steps(), cupy.zeros(self.n_nodes, np.int64)
        jumps = cupy.zeros((len(self.features), len(columns.centers)), np.int64)
        span = int(np.clip(len(self._steps) * n_groups // (2 * BUSY_BLOCKS), *COST_SPANS))
        work = Stretches(self.offsets[:-1], self.offsets[1:], span)
        given = *work.arguments, self.nodes, columns.members, self._places, columns.codes
        found = self._steps, jumps, self.uncut
        grid = work.count, n_groups
        launch("cost_steps", grid, *given, *self._costs, len(self.edges), *self.block, *found)
        self.sum_steps(self._steps, jumps)

    def window_steps(self, window: Window, out: Array) -> None:
        work = window.stretches
        given = (
            *work.arguments,
            window.places,
            window.positions,
            self.offsets[0],
            len(self.features),
        )
        launch("window_steps", warps(work.count), *given, self.n_bins, self._steps, out)


def cheapest_cuts(
    columns: BinnedColumns,
    nodes: OpenNodes,
    terms: Terms,
    ranking: Array,
    depth_factor: float,
    tested: Array,
) -> Cuts:
    def scan(part: slice) -> CostScan:
        return CostScan(columns, nodes, part, terms, ranking, depth_factor, tested)

    return _scan_level(columns, len(nodes.n_centers), scan)
