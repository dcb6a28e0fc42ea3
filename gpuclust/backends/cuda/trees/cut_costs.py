"""The cut scan in which each row pays for the cheapest centre on its side."""

import cupy
import numpy as np

from gpuclust.backends.cuda.center_distances import by_row
from gpuclust.backends.cuda.launcher import BUSY_BLOCKS, WARP, blocks_for, launch, warps
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.cuda.trees.bin_scan import Window
from gpuclust.backends.cuda.trees.columns import BinnedColumns
from gpuclust.backends.cuda.trees.separating_cuts import IntervalScan, scan_level
from gpuclust.backends.cuda.trees.stretches import Stretches
from gpuclust.backends.layout import Array, Cuts, OpenNodes, Terms

COST_SPANS = 32, 1024  # the rows of a block in cost_steps, which first reads all its node's centres


def rank_centers(costs: Array) -> Array:
    ranking = cupy.empty(costs.shape, np.int32)
    launch("rank_centers", blocks_for(costs.size), costs, costs.size, costs.shape[1], ranking)
    return ranking


class CostScan(IntervalScan):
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

    return scan_level(columns, len(nodes.n_centers), scan)
