"""The scan of cut_costs.py for a node with many centres, of which each row looks at only a few.

A row pays more than its least cost only while the cut lies between it and its cheapest centre. So
it goes through the centres from the cheapest up, and notes each one that lies nearer to its own
side than all before, until one lies beyond it. When the cut passes a noted centre, the row's cost
jumps to that at the next. kernels/cut_costs.cu does the same.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import Array, Terms
from gpuclust.backends.numpy import simd
from gpuclust.backends.numpy.bins import BinnedNode
from gpuclust.backends.numpy.gaps import COUNT, FALL, RISE, GapScan, GapScoring
from gpuclust.backends.numpy.node_scan import Window, fixed_point

JUMP = 3  # the table's last column. Bin 0 has no centre, so there it holds the cost of no cut.
LISTED_AT_ONCE = 16  # centres of a row's ranking


class _Costs(NamedTuple):
    """What a row needs to go through one node's centres."""

    values: Array  # (n_rows, k)
    weights: Array
    scale: float
    ceiling: float
    ranking: Array
    is_own: Array  # (k,) uint8: whether each centre is in the node
    codes: Array  # (n_features, k), for the node's centres
    extremes: Array  # (n_features, 2): their least and greatest code


class _Listing(NamedTuple):
    """The start of one row's ranking, without the centres of other nodes."""

    centers: Array
    progress: Array  # how many are listed, and how much of the ranking has been read


@subroutine
def _extend(costs: _Costs, row: int, listing: _Listing) -> None:
    """List at least one more centre."""
    ranking, count = costs.ranking[row], np.uint64(listing.progress[0])
    while count == np.uint64(listing.progress[0]):
        first = listing.progress[1]
        for center in ranking[first : first + LISTED_AT_ONCE]:
            listing.centers[count] = center
            count += np.uint64(costs.is_own[np.uint32(center)])
        listing.progress[1] = first + LISTED_AT_ONCE
    listing.progress[0] = count


@inlined
def _term(costs: _Costs, row: int, center: int) -> int:
    factor = costs.weights[row] * costs.scale
    return fixed_point(costs.values[row, center] * factor, costs.ceiling)


@inlined
def _step(costs: _Costs, row: int, listing: _Listing, feature: int, code: int, table: Array) -> int:
    """Return a row's step along one feature, and add its jumps to that feature's table."""
    codes, centers = costs.codes[feature], listing.centers
    least = paid = _term(costs, row, centers[0])
    noted = codes[centers[0]]
    # Codes are multiplied by `side`, so that the cheapest centre always lies above the row.
    side = 1 if noted > code else -1
    stop = side * min(max(code, costs.extremes[feature, 0]), costs.extremes[feature, 1])
    at = np.uint64(0)
    while side * noted > stop:
        at += np.uint64(1)
        if at == np.uint64(listing.progress[0]):
            _extend(costs, row, listing)
        center = centers[at]
        if side * codes[center] < side * noted:
            cost = _term(costs, row, center)
            table[np.uint32(noted), JUMP] += side * (paid - cost)
            paid, noted = cost, codes[center]
    return side * (paid - least)


@compiled
def _sum_steps(
    start: int, stop: int, node: BinnedNode, first_feature: int, costs: _Costs, tables: Array
) -> None:
    """Add the steps and jumps of pieces start..stop-1 of the rows to their tables."""
    n, k = len(node.rows), len(costs.is_own)
    listing = _Listing(np.empty(k + 1, np.uint32), np.empty(2, np.int64))
    for piece in range(start, stop):
        for at in range(piece * n // len(tables), (piece + 1) * n // len(tables)):
            # The costs lie far apart in memory, so those of the next rows are fetched early.
            later = np.int64(node.rows[min(at + 2, n - 1)]) * k
            for entry in range(0, min(k, 8 * LISTED_AT_ONCE), 16):
                simd.prefetch(costs.ranking, later + entry)
            later = np.int64(node.rows[min(at + 1, n - 1)])
            for center in costs.ranking[later, : 2 * LISTED_AT_ONCE]:
                simd.prefetch(costs.values, later * k + center * costs.is_own[np.uint32(center)])
            row, listing.progress[:] = np.int64(node.rows[at]), 0
            _extend(costs, row, listing)
            for slot in range(tables.shape[1]):
                feature, table = first_feature + slot, tables[piece, slot]
                code = np.int64(node.codes[feature, np.uint32(node.places[at])])
                step = _step(costs, row, listing, feature, code, table)
                table[np.uint64(code), np.uint64(step < 0)] += step
                table[np.uint64(code), COUNT] += 1
                table[0, JUMP] += _term(costs, row, listing.centers[0])


@compiled
def _steps(costs: _Costs, feature: int, window: Window, n_bins: int) -> Array:
    """Compute the step of each row of a window."""
    listing = _Listing(np.empty(len(costs.is_own) + 1, np.uint32), np.empty(2, np.int64))
    steps, unused = np.empty(len(window.rows), np.int64), np.zeros((n_bins, JUMP + 1), np.int64)
    for at in range(len(steps)):
        row, listing.progress[:] = np.int64(window.rows[at]), 0
        _extend(costs, row, listing)
        steps[at] = _step(costs, row, listing, feature, np.int64(window.codes[at]), unused)
    return steps


class RankedCostScan(GapScan):
    """Scans one node. Each bin of its table has the three sums of gaps.py, and the jumps."""

    def __init__(
        self,
        node: BinnedNode,
        scoring: GapScoring,
        tested: Array,
        terms: Terms,
        node_index: int,
        ranking: Array,
        depth_factor: float,
    ) -> None:
        super().__init__(node, width=JUMP + 1, work=150, scoring=scoring, tested=tested)
        is_own = np.zeros(ranking.shape[1], np.uint8)
        codes = np.empty((len(node.edges), len(is_own)), np.int32)
        is_own[node.centers], codes[:, node.centers] = 1, node.center_codes
        limits = terms.scales[node_index], terms.ceilings[node_index]
        extremes = np.ascontiguousarray(self.center_codes[:, [0, -1]])
        self._costs = _Costs(terms.values, terms.weights, *limits, ranking, is_own, codes, extremes)
        self._depth_factor = float(depth_factor)

    def sums(self, features: range) -> tuple[Array, Array]:
        table = self.tabulate(_sum_steps, features, self._costs)
        condition_cost = self._depth_factor * max(int(table[0, 0, JUMP]), 1)
        self.scoring = self.scoring._replace(condition_cost=condition_cost)
        # A gap opens once the cut has passed a centre's jump, but not yet the rows of its bin.
        changes = table[..., JUMP].copy()
        changes[:, 1:] += table[:, :-1, RISE] + table[:, :-1, FALL]
        earlier = np.roll(self.center_codes[features.start : features.stop], 1, axis=1)
        return table, np.take_along_axis(changes.cumsum(axis=1), earlier, axis=1)

    def steps(self, feature: int, window: Window) -> Array:
        return _steps(self._costs, feature, window, self.edges.shape[1])
