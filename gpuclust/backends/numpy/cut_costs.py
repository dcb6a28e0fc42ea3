"""The cut scan that charges each row for the cheapest centre on its side.

Left of a cut in gap g, a row pays the least of its terms at the first g centres; right of it, the
least of the others.
"""

import numpy as np

from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import Array, Cuts, Nodes, Terms
from gpuclust.backends.numpy.bins import BinnedColumns, Node
from gpuclust.backends.numpy.gaps import COUNT, GapScan, Rule, best_cuts
from gpuclust.backends.numpy.pruning import Window, fixed_point
from gpuclust.backends.numpy.tiles import fetch_ahead
from gpuclust.backends.threads import in_parallel

LANES = 256
_NO_CENTER = 2**62


@subroutine
def _load_terms(terms: Terms, place: int, rows: Array, centers: Array, tile: Array) -> None:
    ceiling = terms.ceilings[place]
    for lane in range(len(rows)):
        fetch_ahead(terms.values, rows, lane)
        row = np.uint32(rows[lane])
        values, factor = terms.values[row], terms.weights[row] * terms.scales[place]
        for at in range(len(centers)):
            tile[at, lane] = fixed_point(values[np.uint32(centers[at])] * factor, ceiling)
    tile[:, len(rows) :] = 0


@inlined
def _pass_center(terms: Array, lanes: Array, gap: int, from_left: bool) -> int:
    """Lower the running least terms, and sum those on this side of the gap's opening."""
    total = 0
    for lane in range(LANES):
        own_gap, least = lanes[0, lane], min(lanes[1, lane], terms[lane])
        lanes[1, lane] = least
        total += least if (own_gap < gap) == from_left else 0
        lanes[2, lane] += (least if from_left else -least) if own_gap == gap else 0
    return total


@subroutine
def _sweep(tile: Array, order: Array, lanes: Array, opening: Array) -> None:
    """lanes[0] holds the rows' gaps. Adds to the openings, and leaves their steps in lanes[2]."""
    lanes[1], lanes[2] = _NO_CENTER, 0
    for gap in range(1, len(order)):
        opening[gap] += _pass_center(tile[order[gap - 1]], lanes, gap, True)
    lanes[1] = _NO_CENTER
    for gap in range(len(order) - 1, 0, -1):
        opening[gap] += _pass_center(tile[order[gap]], lanes, gap, False)


@compiled
def _sum_steps(
    start: int,
    stop: int,
    node: Node,
    first_feature: int,
    terms: Terms,
    place: int,
    order: Array,
    gaps: Array,
    tables: Array,
) -> None:
    """The last place of a table's first k bins collects the openings."""
    n, k, codes = len(node.rows), len(node.centers), np.empty(LANES, np.uint32)
    tile, lanes = np.empty((k, LANES), np.int64), np.zeros((3, LANES), np.int64)
    for piece in range(start, stop):
        end = (piece + 1) * n // len(tables)
        for begin in range(piece * n // len(tables), end, LANES):
            rows, places = node.rows[begin : min(begin + LANES, end)], node.places[begin:]
            _load_terms(terms, place, rows, node.centers, tile)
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
def _steps(
    rows: Array, gaps: Array, terms: Terms, place: int, centers: Array, order: Array
) -> Array:
    tile, lanes = np.empty((len(order), LANES), np.int64), np.zeros((3, LANES), np.int64)
    steps, opening = np.empty(len(rows), np.int64), np.zeros((len(order), 2), np.int64)
    for begin in range(0, len(rows), LANES):
        own = rows[begin : begin + LANES]
        _load_terms(terms, place, own, centers, tile)
        for lane in range(len(own)):
            lanes[0, lane] = gaps[begin + lane]
        _sweep(tile, order, lanes, opening[:, -1])
        for lane in range(len(own)):
            steps[begin + lane] = lanes[2, lane]
    return steps


@compiled
def _least_terms(start: int, stop: int, node: Node, terms: Terms, place: int, out: Array) -> None:
    for at in range(start, stop):
        row, least = np.uint32(node.rows[at]), np.inf
        for center in node.centers:
            least = min(least, terms.values[row, np.uint32(center)])
        factor = terms.weights[row] * terms.scales[place]
        out[at] = fixed_point(least * factor, terms.ceilings[place])


@compiled
def _gaps_of_bins(center_codes: Array, n_bins: int) -> Array:
    gaps = np.zeros((len(center_codes), n_bins), np.int32)
    for feature in range(len(gaps)):
        for code in center_codes[feature]:
            gaps[feature, code] += 1
        for code in range(1, n_bins):
            gaps[feature, code] += gaps[feature, code - 1]
    return gaps


class _Costs(GapScan):
    width = 4

    def __init__(self, node: Node, rule: Rule, tested: Array, terms: Terms, place: int) -> None:
        super().__init__(node, rule, tested)
        self.work, self._terms = 2 * len(node.centers) + 8, (terms, place)
        self._gaps = _gaps_of_bins(self.center_codes, node.edges.shape[1])

    def sums(self, features: range) -> tuple[Array, Array]:
        table = self.tabulate(_sum_steps, features, *self._terms, self.order, self._gaps)
        return table, table[:, : len(self.node.centers), -1].copy()

    def steps(self, feature: int, window: Window) -> Array:
        gaps = self._gaps[feature, window.codes]
        return _steps(window.rows, gaps, *self._terms, self.node.centers, self.order[feature])


def cheapest_cuts(
    columns: BinnedColumns, nodes: Nodes, terms: Terms, depth_factor: float, tested: Array
) -> Cuts:
    def scan(place: int, node: Node) -> _Costs:
        uncut = np.zeros(len(node.rows), np.int64)
        if depth_factor:
            in_parallel(_least_terms, len(uncut), 4 * len(node.centers), node, terms, place, uncut)
        per_condition = float(depth_factor) * max(int(uncut.sum()), 1)
        rule = Rule(int(nodes.least_centers[place]), False, True, per_condition)
        return _Costs(node, rule, tested[place], terms, place)

    return best_cuts(columns, nodes, scan)
