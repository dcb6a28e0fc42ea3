"""The cut scans that separate centres, as prefix sums along sorted columns.

Most arrays are (n_features, length - 1), with an entry for the cut after each position of a node.
With the node's centres in order along a feature, interval g lies after the first g of them.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from gpuclust.backends.cpu.small.columns import Cut, SortedColumns, as_cuts
from gpuclust.backends.cpu.small.explanation_size import explanation_sizes
from gpuclust.backends.layout import Array, Cuts, OpenNodes, Terms

BLOCK_ENTRIES = 2**19  # features go in blocks, to keep a (k, features, rows) table this small


class _Node:
    """One open node, with the counts of rows and centres on the left of each possible cut."""

    def __init__(self, columns: SortedColumns, k: int, least_centers: int) -> None:
        self.columns, self.k, self.n = columns, k, len(columns.members) - k
        self.rows, self.centers = np.split(columns.members, [self.n])
        self.centers = self.centers - len(columns.X)
        self.is_center = columns.items >= len(columns.X)
        self.intervals = self.is_center.cumsum(axis=1)[:, :-1]
        self.n_left = np.arange(1, self.n + k) - self.intervals
        self.fewer_centers = np.minimum(self.intervals, k - self.intervals)
        self.is_cut = columns.intervals() & (self.fewer_centers >= least_centers)

    def require_rows(self) -> None:
        """Rule out the cuts that leave either side fewer rows than centres."""
        self.is_cut &= (self.n_left >= self.intervals) & (
            self.n - self.n_left >= self.k - self.intervals
        )

    def best(self, scores: Array) -> Cut:
        """Return the allowed cut with the least score."""
        scores = np.where(self.is_cut, scores, np.inf)
        feature, position = divmod(int(scores.argmin()), scores.shape[1])
        if not self.is_cut[feature, position]:
            return Cut()
        return Cut(scores[feature, position], feature, self.columns.values[feature, position])


def _nodes(columns: SortedColumns, nodes: OpenNodes) -> Iterator[_Node]:
    for span, k, least in zip(pairwise(nodes.offsets), *nodes[1:], strict=True):
        yield _Node(columns.segment(*span), int(k), int(least))


def side_balance(
    columns: SortedColumns, rows: Array, labels: Array, fixed_point_weights: Array
) -> Array:
    balance, own = np.zeros(columns.centers.shape, np.int64), labels[rows]
    sides = _sides(columns.X[rows], columns.centers[own])
    np.add.at(balance, own, sides * fixed_point_weights[rows, None])
    return np.ascontiguousarray(balance.T[..., None])


def _sides(values: Array, centers: Array) -> Array:
    """Return 1, 0 or -1 where a value is above, at or below its centre."""
    return (values > centers).view(np.int8) - (values < centers).view(np.int8)


def fewest_mistakes(
    columns: SortedColumns,
    nodes: OpenNodes,
    labels: Array,
    fixed_point_weights: Array,
    balance: Array,
    per_center: bool,
) -> Cuts:
    # As the cut moves up, a row below its centre becomes a mistake, and a row above stops being
    # one. Passing the centre itself adds its balance.
    by_row = _sides(columns.centers[labels], columns.X).T * fixed_point_weights
    steps, found = np.hstack([by_row, balance[..., 0]]), []
    for node in _nodes(columns, nodes):
        mistakes = np.take_along_axis(steps, node.columns.items[:, :-1], axis=1).cumsum(axis=1)
        found.append(node.best(mistakes / (np.maximum(node.fewer_centers, 1) if per_center else 1)))
    return as_cuts(found)


def _cut_costs(node: _Node, costs: Array, fold: np.ufunc) -> Array:
    """Combine, for each cut, the rows' costs at the cheapest centre on their side.

    `fold` is np.add or np.maximum. `costs` is (k, n), for the node's own centres and rows. Entries
    where no cut is allowed are arbitrary.
    """
    items, (k, n) = node.columns.items, costs.shape
    places = np.empty(len(node.columns.X) + len(node.columns.centers), np.int64)
    places[node.columns.members] = np.r_[:n, :k]
    result, step = np.zeros(node.intervals.shape, costs.dtype), BLOCK_ENTRIES // costs.size + 1
    for first in range(0, len(items), step):
        block = slice(first, first + step)
        is_center, own = node.is_center[block], places[items[block]]
        centers, rows = own[is_center].reshape(-1, k), own[~is_center].reshape(-1, n)
        intervals, n_left = np.clip(node.intervals[block], 1, k - 1), node.n_left[block]
        row_intervals = is_center.cumsum(axis=1)[~is_center].reshape(-1, n)
        left = _left_costs(costs, centers, rows, row_intervals, fold)
        right = _left_costs(
            costs, centers[:, ::-1], rows[:, ::-1], k - row_intervals[:, ::-1], fold
        )
        result[block] = fold(left(intervals, n_left), right(k - intervals, n - n_left))
    return result


def _left_costs(
    costs: Array, centers: Array, rows: Array, row_intervals: Array, fold: np.ufunc
) -> Callable[[Array, Array], Array]:
    """Return a function from a cut's interval and number of rows on the left to those rows' cost.

    `centers`, `rows` and `row_intervals` are in order along each feature of a block.
    """
    (n_features, k), n = centers.shape, rows.shape[1]
    features = np.arange(n_features)[:, None]
    least = costs[centers[:, 0]]
    order = rows + n * features
    table = np.zeros((k, n_features, n + 1), costs.dtype)
    for interval in range(1, k):
        # No cut in this interval has more rows on its left.
        most = int((row_intervals <= interval).sum(axis=1).max())
        fold.accumulate(least.take(order[:, :most]), axis=1, out=table[interval, :, 1 : most + 1])
        np.minimum(least, costs[centers[:, interval]], out=least)
    return lambda intervals, n_left: table[intervals, features, n_left]


def rank_centers(costs: Array) -> None:
    """These scans sweep all the centres, so they need no ranking."""


def cheapest_cuts(
    columns: SortedColumns,
    nodes: OpenNodes,
    terms: Terms,
    ranking: None,
    depth_factor: float,
    tested: Array,
) -> Cuts:
    found = []
    for index, node in enumerate(_nodes(columns, nodes)):
        node.require_rows()
        if not node.is_cut.any():
            found.append(Cut())
            continue
        factors = terms.weights[node.rows] * terms.scales[index]
        with np.errstate(over="ignore", invalid="ignore"):
            values = terms.values[np.ix_(node.rows, node.centers)].T * factors
        costs = np.fmin(values, terms.ceilings[index]).astype(np.int64, order="C")
        scores = np.where(node.is_cut, _cut_costs(node, costs, np.add), np.inf)
        if depth_factor:
            condition_cost = float(depth_factor) * max(int(costs.min(axis=0).sum()), 1)
            _add_explanation_sizes(node, scores, condition_cost, tested[index])
        found.append(node.best(scores))
    return as_cuts(found)


def _add_explanation_sizes(
    node: _Node, scores: Array, condition_cost: float, tested: Array
) -> None:
    """Add ExShallow's penalty to `scores`, but only for the cuts that can still win.

    The other cuts cost more than the winner even without their penalty.
    """

    def penalties(cuts: Array) -> Array:
        counts = node.n_left.ravel()[cuts], node.n, node.intervals.ravel()[cuts], node.k
        return condition_cost * explanation_sizes(*counts, tested[cuts // scores.shape[1]])

    cheapest = np.array([scores.argmin()])
    rivals = np.flatnonzero(scores <= scores.flat[cheapest] + penalties(cheapest))
    scores.flat[rivals] += penalties(rivals)


def least_radii(columns: SortedColumns, nodes: OpenNodes, costs: Array) -> Array:
    radii = np.full(len(nodes.n_centers), np.inf)
    for index, node in enumerate(_nodes(columns, nodes)):
        node.require_rows()
        if node.is_cut.any():
            own = np.ascontiguousarray(costs[np.ix_(node.rows, node.centers)].T)
            radii[index] = _cut_costs(node, own, np.maximum)[node.is_cut].min()
    return radii
