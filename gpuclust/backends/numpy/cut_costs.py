"""The cut scan in which each row pays for the cheapest centre on its side.

With a node's centres in order along a feature, gap g lies after the first g of them. To the left of
a cut in gap g, a row pays its least term among those g centres, and to the right its least among
the others. As in gaps.py, the opening of a gap is the cost of its first cut, and a row's step is
the change in cost when the cut moves past that row.
"""

import numpy as np

from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import Array, Cuts, OpenNodes, Terms
from gpuclust.backends.numpy.bins import BinnedColumns, BinnedNode
from gpuclust.backends.numpy.gaps import COUNT, GapScan, GapScoring, scan_nodes
from gpuclust.backends.numpy.node_scan import Window, fixed_point
from gpuclust.backends.numpy.ranked_costs import RankedCostScan, Ranking
from gpuclust.backends.numpy.tiles import fetch_ahead
from gpuclust.backends.threads import in_parallel

LANES = 256  # rows that are processed side by side
MOST_SWEPT = 64  # with more centres than this, a node is quicker in ranked_costs.py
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
def _pass_center(terms: Array, lanes: Array, gap: int, from_left: bool) -> int:
    """Take one more centre, whose costs are `terms`, into each row's running least cost.

    Returns the total cost of the rows on the side of the gap's first cut that the sweep came from.
    """
    total = 0
    for lane in range(LANES):
        own_gap, least = lanes[0, lane], min(lanes[1, lane], terms[lane])
        lanes[1, lane] = least
        total += least if (own_gap < gap) == from_left else 0
        lanes[2, lane] += (least if from_left else -least) if own_gap == gap else 0
    return total


@subroutine
def _sweep(tile: Array, order: Array, lanes: Array, opening: Array) -> None:
    """Sweep the centres from both ends, to find the openings and steps of one tile of rows.

    `lanes` is (3, LANES). Row 0 is given, and holds each row's gap. Row 1 is the running least
    cost, and row 2 gets the steps. The rows' costs are added to `opening`, by gap.
    """
    lanes[1], lanes[2] = _NO_CENTER, 0
    for gap in range(1, len(order)):
        opening[gap] += _pass_center(tile[order[gap - 1]], lanes, gap, _FROM_LEFT)
    lanes[1] = _NO_CENTER
    for gap in range(len(order) - 1, 0, -1):
        opening[gap] += _pass_center(tile[order[gap]], lanes, gap, _FROM_RIGHT)


@compiled
def _sum_steps(
    start: int,
    stop: int,
    node: BinnedNode,
    first_feature: int,
    terms: Terms,
    node_index: int,
    order: Array,
    gaps: Array,
    tables: Array,
) -> None:
    """Add the steps of pieces start..stop-1 of the rows to their tables, by feature and bin.

    The opening of gap g is collected in the spare last entry of bin g.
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
                all_codes, gap_of = node.codes[feature], gaps[feature]
                for lane in range(len(rows)):
                    codes[lane] = all_codes[np.uint32(places[lane])]
                    lanes[0, lane] = gap_of[codes[lane]]
                _sweep(tile, order[feature], lanes, table[:, -1])
                for lane in range(len(rows)):
                    step = lanes[2, lane]
                    table[codes[lane], np.uint64(step < 0)] += step
                    table[codes[lane], COUNT] += 1


@compiled
def row_steps(
    rows: Array, gaps: Array, terms: Terms, node_index: int, centers: Array, order: Array
) -> Array:
    """Compute the step of each of these rows, given its gap along one feature."""
    tile, lanes = np.empty((len(order), LANES), np.int64), np.zeros((3, LANES), np.int64)
    steps, opening = np.empty(len(rows), np.int64), np.zeros((len(order), 2), np.int64)
    for begin in range(0, len(rows), LANES):
        batch = rows[begin : begin + LANES]
        _load_terms(terms, node_index, batch, centers, tile)
        for lane in range(len(batch)):
            lanes[0, lane] = gaps[begin + lane]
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
def _gaps_of_bins(center_codes: Array, n_bins: int) -> Array:
    """Find the gap in which each bin lies, (n_features, n_bins)."""
    gaps = np.zeros((len(center_codes), n_bins), np.int32)
    for feature in range(len(gaps)):
        for code in center_codes[feature]:
            gaps[feature, code] += 1
        for code in range(1, n_bins):
            gaps[feature, code] += gaps[feature, code - 1]
    return gaps


class CostScan(GapScan):
    """Scans one node. Each bin of its table has the three sums of gaps.py, and an opening."""

    def __init__(
        self, node: BinnedNode, scoring: GapScoring, tested: Array, terms: Terms, node_index: int
    ) -> None:
        work = 2 * len(node.centers) + 8
        super().__init__(node, width=4, work=work, scoring=scoring, tested=tested)
        self._terms = terms, node_index
        self._gaps = _gaps_of_bins(self.center_codes, node.edges.shape[1])

    def sums(self, features: range) -> tuple[Array, Array]:
        table = self.tabulate(_sum_steps, features, *self._terms, self.order, self._gaps)
        return table, table[:, : len(self.node.centers), -1].copy()

    def steps(self, feature: int, window: Window) -> Array:
        gaps = self._gaps[feature, window.codes]
        return row_steps(window.rows, gaps, *self._terms, self.node.centers, self.order[feature])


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
    def scan(node_index: int, node: BinnedNode) -> GapScan:
        least_centers = int(nodes.least_centers[node_index])
        scoring = GapScoring(least_centers, needs_rows=True)
        if ranking and len(node.centers) > MOST_SWEPT:
            is_largest = node_index == int(nodes.n_centers.argmax())
            costs = terms, node_index, ranking, depth_factor
            return RankedCostScan(node, scoring, tested[node_index], *costs, is_largest)
        if depth_factor:
            uncut = uncut_cost(node, terms, node_index)
            scoring = scoring._replace(condition_cost=float(depth_factor) * max(uncut, 1))
        return CostScan(node, scoring, tested[node_index], terms, node_index)

    return scan_nodes(columns, nodes, scan)
