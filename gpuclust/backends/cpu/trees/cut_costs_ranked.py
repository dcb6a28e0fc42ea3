"""The scan of cut_costs.py for a node with many centres, of which each row looks at only a few.

A row pays more than its least cost only while the cut lies between it and its cheapest centre. So
it goes through the centres from the cheapest up, and notes each one that lies nearer to its own
side than all before, until one lies beyond it. When the cut passes a noted centre, the row's cost
jumps to that at the next. kernels/trees/cut_costs.cu does the same.

With many centres, most cuts peel off only a few. The rows that noted none of those add the same to
the child's sums as to its parent's, so the child's come from the parent's by subtraction.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.trees.bin_scan import Window, fixed_point
from gpuclust.backends.cpu.trees.columns import BinnedNode
from gpuclust.backends.cpu.trees.separating_cuts import (
    COUNT,
    FALL,
    RISE,
    IntervalScan,
    IntervalScoring,
)
from gpuclust.backends.jit import allocating, compiled, inlined
from gpuclust.backends.layout import Array, Scalar, Terms

JUMP = 3  # the table's last column. Bin 0 has no centre, so there it holds the cost of no cut.
MOST_PEELED = 16  # centres; if a cut takes away more, nearly every row would change
LISTED_AT_ONCE = 16  # centres of a row's ranking


@dataclass
class Ranking:
    """Each row's centres from the cheapest up, and what one level leaves for the next."""

    centers: Array  # (n_rows, k) int32
    has_noted: Array
    largest: "RankedCostScan | None" = None  # the scan of the last level's node with most centres


class _Costs(NamedTuple):
    """What a row needs to go through one node's centres."""

    values: Array  # (n_rows, k)
    weights: Array
    scale: float
    ceiling: float
    ranking: Array
    has_noted: Array  # (n_rows, k) uint8: set once a row has noted a centre
    is_own: Array  # (k,) uint8: whether each centre is in the node
    codes: Array  # (n_features, k), for the node's centres
    extremes: Array  # (n_features, 2): their least and greatest code


class _Difference(NamedTuple):
    """A parent's sums by block of features, and the rows whose part in them must change."""

    tables: dict[range, Array]
    costs: _Costs
    removed: Array  # as they were in the parent
    added: Array  # as they are in the child


class _Listing(NamedTuple):
    """The start of one row's ranking, without the centres of other nodes."""

    centers: Array
    noted: Array  # the centres that the row has noted along one feature
    progress: Array  # how many are listed, and how much of the ranking has been read


@allocating
def _empty_listing(k: int) -> _Listing:
    return _Listing(np.empty(k + 1, np.uint32), np.empty(k + 1, np.uint32), np.empty(2, np.int64))


@inlined
def _extend(costs: _Costs, row: Scalar, listing: _Listing) -> Scalar:
    """List at least one more centre, and return how many are listed."""
    ranking, count = costs.ranking[row], np.uint64(listing.progress[0])
    while count == np.uint64(listing.progress[0]):
        first = listing.progress[1]
        for at in range(np.uint64(first), np.uint64(min(first + LISTED_AT_ONCE, len(ranking)))):
            listing.centers[count] = center = np.uint32(ranking[at])
            count += np.uint64(costs.is_own[center])
        listing.progress[1] = first + LISTED_AT_ONCE
    listing.progress[0] = count
    return count


@inlined
def _term(costs: _Costs, row: Scalar, center: int) -> int:
    factor = costs.weights[np.uint64(row)] * costs.scale
    return fixed_point(costs.values[np.uint64(row), center] * factor, costs.ceiling)


@inlined
def _begin(costs: _Costs, row: Scalar, listing: _Listing) -> int:
    """Start a row's listing, and return its least cost."""
    listing.progress[0] = listing.progress[1] = 0
    _extend(costs, row, listing)
    costs.has_noted[row, listing.centers[0]] = 1
    return _term(costs, row, listing.centers[0])


@inlined
def _step(
    costs: _Costs,
    row: Scalar,
    least: int,
    listing: _Listing,
    feature: int,
    code: Scalar,
    table: Array,
) -> int:
    """Return a row's step along one feature, and add its jumps to that feature's table."""
    codes, centers, one = costs.codes[feature], listing.centers, np.uint64(1)
    # Codes are multiplied by `side`, so that the cheapest centre always lies above the row.
    side = 1 if codes[centers[0]] > code else -1
    stop = side * min(max(code, costs.extremes[feature, 0]), costs.extremes[feature, 1])
    nearest, at, n_listed = side * codes[centers[0]], one, np.uint64(listing.progress[0])
    n_noted = np.uint64(0)
    while nearest > stop:
        if at == n_listed:
            n_listed = _extend(costs, row, listing)
        # Every centre is written but only a nearer one is kept, which avoids a branch.
        listing.noted[n_noted] = center = centers[at]
        n_noted += np.uint64(side * codes[center] < nearest)
        nearest, at = min(nearest, side * codes[center]), at + one
    paid, last = least, centers[0]
    for center in listing.noted[:n_noted]:
        costs.has_noted[np.uint64(row), center] = 1
        cost = _term(costs, row, center)
        table[np.uint32(codes[last]), JUMP] += side * (paid - cost)
        paid, last = cost, center
    return side * (paid - least)


@compiled
def _sum_steps(
    start: int, stop: int, node: BinnedNode, first_feature: int, costs: _Costs, tables: Array
) -> None:
    """Add the steps and jumps of pieces start..stop-1 of the rows to their tables."""
    n, k = len(node.rows), len(costs.is_own)
    listing = _empty_listing(k)
    for piece in range(start, stop):
        for at in range(piece * n // len(tables), (piece + 1) * n // len(tables)):
            # The costs lie far apart in memory, so those of the next rows are fetched early.
            later = np.int64(node.rows[min(at + 2, n - 1)]) * k
            for entry in range(0, min(k, 8 * LISTED_AT_ONCE), 16):
                simd.prefetch(costs.ranking, later + entry)
            later = np.int64(node.rows[min(at + 1, n - 1)])
            for center in costs.ranking[later, : 2 * LISTED_AT_ONCE]:
                simd.prefetch(costs.values, later * k + center * costs.is_own[np.uint32(center)])
            row = np.int64(node.rows[at])
            least = _begin(costs, row, listing)
            for slot in range(tables.shape[1]):
                feature, table = first_feature + slot, tables[piece, slot]
                code = np.int64(node.codes[feature, np.uint32(node.places[at])])
                step = _step(costs, row, least, listing, feature, code, table)
                table[np.uint64(code), np.uint64(step < 0)] += step
                table[np.uint64(code), COUNT] += 1
                table[0, JUMP] += least


@compiled
def _steps(costs: _Costs, feature: int, window: Window, n_bins: int) -> Array:
    """Compute the step of each row of a window."""
    listing = _empty_listing(len(costs.is_own))
    steps, unused = np.empty(len(window.rows), np.int64), np.zeros((n_bins, JUMP + 1), np.int64)
    for at in range(len(steps)):
        row, code = np.int64(window.rows[at]), np.int64(window.codes[at])
        steps[at] = _step(costs, row, _begin(costs, row, listing), listing, feature, code, unused)
    return steps


class RankedCostScan(IntervalScan):
    """Scans one node. Each bin has the three sums of separating_cuts.py, and the jumps."""

    def __init__(
        self,
        node: BinnedNode,
        scoring: IntervalScoring,
        tested: Array,
        terms: Terms,
        node_index: int,
        ranking: Ranking,
        depth_factor: float,
        is_largest: bool,
    ) -> None:
        super().__init__(node, width=JUMP + 1, work=150, scoring=scoring, tested=tested)
        is_own = np.zeros(ranking.centers.shape[1], np.uint8)
        codes = np.empty((len(node.edges), len(is_own)), np.int32)
        is_own[node.centers], codes[:, node.centers] = 1, node.center_codes
        limits = terms.scales[node_index], terms.ceilings[node_index]
        extremes = np.ascontiguousarray(self.center_codes[:, [0, -1]])
        self._costs = _Costs(
            terms.values,
            terms.weights,
            *limits,
            ranking.centers,
            ranking.has_noted,
            is_own,
            codes,
            extremes,
        )
        self._depth_factor, self._is_kept = float(depth_factor), is_largest
        self._tables: dict[range, Array] = {}
        self._difference = None
        if is_largest:
            self._difference = self._difference_from(ranking.largest) if ranking.largest else None
            ranking.largest = self

    def _difference_from(self, parent: "RankedCostScan") -> _Difference | None:
        """Return what would turn a parent's sums into ours, unless summing anew is less work."""
        ours, theirs, rows = self._costs, parent._costs, self.node.rows
        is_alike = parent.edges is self.edges and ours.values is theirs.values
        if not is_alike or (ours.scale, ours.ceiling) != (theirs.scale, theirs.ceiling):
            return None
        lost = np.flatnonzero(theirs.is_own > ours.is_own)
        if (ours.is_own > theirs.is_own).any() or len(lost) > MOST_PEELED:
            return None
        is_unchanged = np.zeros(len(ours.values), bool)
        is_unchanged[rows] = ~ours.has_noted[:, lost].any(axis=1).take(rows)
        removed, added = (own[~is_unchanged.take(own)] for own in (parent.node.rows, rows))
        is_subset = len(parent.node.rows) - len(removed) == len(rows) - len(added)
        if not is_subset or len(removed) + len(added) > len(rows):
            return None
        return _Difference(parent._tables, theirs, removed, added)

    def _table(self, features: range) -> Array:
        if self._difference is None or features not in self._difference.tables:
            return self.tabulate(_sum_steps, features, self._costs)
        tables, parents, removed, added = self._difference
        table = tables.pop(features)
        # Nodes with the same edges have the root's bins, so their rows are also their places.
        for rows, costs, change in ((removed, parents, np.subtract), (added, self._costs, np.add)):
            node = self.node._replace(rows=rows, places=rows)
            change(table, self.tabulate(_sum_steps, features, costs, node=node), out=table)
        return table

    def sums(self, features: range) -> tuple[Array, Array]:
        table = self._table(features)
        if self._is_kept:
            self._tables[features] = table
        condition_cost = self._depth_factor * max(int(table[0, 0, JUMP]), 1)
        self.scoring = self.scoring._replace(condition_cost=condition_cost)
        # An interval opens once the cut has passed a centre's jump, but not yet the rows of its
        # bin.
        changes = table[..., JUMP].copy()
        changes[:, 1:] += table[:, :-1, RISE] + table[:, :-1, FALL]
        earlier = np.roll(self.center_codes[features.start : features.stop], 1, axis=1)
        return table, np.take_along_axis(changes.cumsum(axis=1), earlier, axis=1)

    def steps(self, feature: int, window: Window) -> Array:
        return _steps(self._costs, feature, window, self.edges.shape[1])
