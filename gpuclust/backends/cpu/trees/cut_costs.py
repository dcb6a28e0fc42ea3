"""The cut scan in which each row pays for the cheapest centre on its side.

With a node's centres in order along a feature, interval g lies after the first g of them. To the
left of a cut in interval g, a row pays its least term among those g centres, and to the right its
least among the others. As in separating_cuts.py, the opening of an interval is the cost of its
first cut, and a row's step is the change in cost when the cut moves past that row.
"""

import numpy as np

from gpuclust.backends.cpu.tiles import fetch_ahead
from gpuclust.backends.cpu.trees.bin_scan import Window, fixed_point
from gpuclust.backends.cpu.trees.columns import BinnedColumns, BinnedNode
from gpuclust.backends.cpu.trees.cut_costs_ranked import RankedCostScan, Ranking
from gpuclust.backends.cpu.trees.separating_cuts import (
    COUNT,
    IntervalScan,
    IntervalScoring,
    scan_nodes,
)
from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import Array, Cuts, OpenNodes, Terms
from gpuclust.backends.threads import in_parallel

LANES = 256  # rows that are processed side by side
MOST_SWEPT = 64  # with more centres than this, a node is quicker in cut_costs_ranked.py
_NO_CENTER = 2**62  # a row's least term before any centre has been seen
_FROM_LEFT, _FROM_RIGHT = True, False


@subroutine
def _load_terms(terms: Terms, node_index: int, rows: Array, centers: Array, tile: Array) -> None:
    """Fill `tile`, (k, LANES), with these rows' fixed-point costs at the node's centres."""
    ceiling = terms.ceilings[node_index]
    for lane in range(len(rows)):
        fetch_ahead(terms.values, rows, lane)
        row = np.uint32(rows[lane])
        values, factor = terms.values[row], terms.weights[row] * terms.scales[node_index]
        for at in range(len(centers)):
            tile[at, lane] = fixed_point(values[np.uint32(centers[at])] * factor, ceiling)
    tile[:, len(rows) :] = 0


@inlined
def _pass_center(terms: Array, lanes: Array, interval: int, from_left: bool) -> int:
    """Take one more centre, whose costs are `terms`, into each row's running least cost.

    Returns the total cost of the rows on the side of the interval's first cut that the sweep came
    from.
    """
    total = 0
    for lane in range(LANES):
        own_interval, least = lanes[0, lane], min(lanes[1, lane], terms[lane])
        lanes[1, lane] = least
        total += least if (own_interval < interval) == from_left else 0
        lanes[2, lane] += (least if from_left else -least) if own_interval == interval else 0
    return total


@subroutine
def _sweep(tile: Array, order: Array, lanes: Array, opening: Array) -> None:
    """Sweep the centres from both ends, to find the openings and steps of one tile of rows.

    `lanes` is (3, LANES). Row 0 is given, and holds each row's interval. Row 1 is the running least
    cost, and row 2 gets the steps. The rows' costs are added to `opening`, by interval.
    """
    lanes[1], lanes[2] = _NO_CENTER, 0
    for interval in range(1, len(order)):
        opening[interval] += _pass_center(tile[order[interval - 1]], lanes, interval, _FROM_LEFT)
    lanes[1] = _NO_CENTER
    for interval in range(len(order) - 1, 0, -1):
        opening[interval] += _pass_center(tile[order[interval]], lanes, interval, _FROM_RIGHT)


@compiled
def _sum_steps(
    start: int,
    stop: int,
    node: BinnedNode,
    first_feature: int,
    terms: Terms,
    node_index: int,
    order: Array,
    intervals: Array,
    tables: Array,
) -> None:
    """Add the steps of pieces start..stop-1 of the rows to their tables, by feature and bin.

    The opening of interval g is collected in the spare last entry of bin g.
    """
    n, k, codes = len(node.rows), len(node.centers), np.empty(LANES, np.uint32)
    tile, lanes = np.empty((k, LANES), np.int64), np.zeros((3, LANES), np.int64)
    for piece in range(start, stop):
        end = (piece + 1) * n // len(tables)
        for begin in range(piece * n // len(tables), end, LANES):
            rows, places = node.rows[begin : min(begin + LANES, end)], node.places[begin:]
            _load_terms(terms, node_index, rows, node.centers, tile)
            for slot in range(tables.shape[1]):
                feature, table = first_feature + slot, tables[piece, slot]
                all_codes, interval_of = node.codes[feature], intervals[feature]
                for lane in range(len(rows)):
                    codes[lane] = all_codes[np.uint32(places[lane])]
                    lanes[0, lane] = interval_of[codes[lane]]
                _sweep(tile, order[feature], lanes, table[:, -1])
                for lane in range(len(rows)):
                    step = lanes[2, lane]
                    table[codes[lane], np.uint64(step < 0)] += step
                    table[codes[lane], COUNT] += 1


@compiled
def row_steps(
    rows: Array, intervals: Array, terms: Terms, node_index: int, centers: Array, order: Array
) -> Array:
    """Compute the step of each of these rows, given its interval along one feature."""
    tile, lanes = np.empty((len(order), LANES), np.int64), np.zeros((3, LANES), np.int64)
    steps, opening = np.empty(len(rows), np.int64), np.zeros((len(order), 2), np.int64)
    for begin in range(0, len(rows), LANES):
        batch = rows[begin : begin + LANES]
        _load_terms(terms, node_index, batch, centers, tile)
        for lane in range(len(batch)):
            lanes[0, lane] = intervals[begin + lane]
        _sweep(tile, order, lanes, opening[:, -1])
        for lane in range(len(batch)):
            steps[begin + lane] = lanes[2, lane]
    return steps


@compiled
def _least_terms(
    start: int, stop: int, node: BinnedNode, terms: Terms, node_index: int, out: Array
) -> None:
    """Write each row's fixed-point cost at the cheapest of all the node's centres."""
    for at in range(start, stop):
        row, least = np.uint32(node.rows[at]), np.inf
        for center in node.centers:
            least = min(least, terms.values[row, np.uint32(center)])
        factor = terms.weights[row] * terms.scales[node_index]
        out[at] = fixed_point(least * factor, terms.ceilings[node_index])


@compiled
def _intervals_of_bins(center_codes: Array, n_bins: int) -> Array:
    """Find the interval in which each bin lies, (n_features, n_bins)."""
    intervals = np.zeros((len(center_codes), n_bins), np.int32)
    for feature in range(len(intervals)):
        for code in center_codes[feature]:
            intervals[feature, code] += 1
        for code in range(1, n_bins):
            intervals[feature, code] += intervals[feature, code - 1]
    return intervals


class CostScan(IntervalScan):
    """Scans one node. Each bin has the three sums of separating_cuts.py, and an opening."""

    def __init__(
        self,
        node: BinnedNode,
        scoring: IntervalScoring,
        tested: Array,
        terms: Terms,
        node_index: int,
    ) -> None:
        work = 2 * len(node.centers) + 8
        super().__init__(node, width=4, work=work, scoring=scoring, tested=tested)
        self._terms = terms, node_index
        self._intervals = _intervals_of_bins(self.center_codes, node.edges.shape[1])

    def sums(self, features: range) -> tuple[Array, Array]:
        table = self.tabulate(_sum_steps, features, *self._terms, self.order, self._intervals)
        return table, table[:, : len(self.node.centers), -1].copy()

    def steps(self, feature: int, window: Window) -> Array:
        intervals = self._intervals[feature, window.codes]
        return row_steps(
            window.rows, intervals, *self._terms, self.node.centers, self.order[feature]
        )


def uncut_cost(node: BinnedNode, terms: Terms, node_index: int) -> int:
    least = np.zeros(len(node.rows), np.int64)
    in_parallel(_least_terms, len(least), 4 * len(node.centers), node, terms, node_index, least)
    return int(least.sum())


def rank_centers(costs: Array) -> Ranking | None:
    if costs.shape[1] <= MOST_SWEPT:
        return None
    ranking = np.empty(costs.shape, np.int32)

    def rank(start: int, stop: int) -> None:
        ranking[start:stop] = costs[start:stop].argsort(axis=1)

    in_parallel(rank, len(costs), 100 * costs.shape[1])
    return Ranking(ranking, np.zeros(costs.shape, np.uint8))


def cheapest_cuts(
    columns: BinnedColumns,
    nodes: OpenNodes,
    terms: Terms,
    ranking: Ranking | None,
    depth_factor: float,
    tested: Array,
) -> Cuts:
    def scan(node_index: int, node: BinnedNode) -> IntervalScan:
        least_centers = int(nodes.least_centers[node_index])
        scoring = IntervalScoring(least_centers, needs_rows=True)
        if ranking and len(node.centers) > MOST_SWEPT:
            is_largest = node_index == int(nodes.n_centers.argmax())
            costs = terms, node_index, ranking, depth_factor
            return RankedCostScan(node, scoring, tested[node_index], *costs, is_largest)
        if depth_factor:
            uncut = uncut_cost(node, terms, node_index)
            scoring = scoring._replace(condition_cost=float(depth_factor) * max(uncut, 1))
        return CostScan(node, scoring, tested[node_index], terms, node_index)

    return scan_nodes(columns, nodes, scan)
