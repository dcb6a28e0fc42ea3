"""The best threshold tree with k leaves, by branch and bound over sets of rows.

More rows never cost less. So over a run of thresholds, the left side costs at least what it does at
the first, and the right side at the last. A run that cannot beat the best cut is dropped whole, and
any other is halved.
"""

import heapq
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends import get_backend, to_host
from gpuclust.distances.enclosing_ball import smallest_ball
from gpuclust.explainable import ExplainableClustering, ThresholdTree
from gpuclust.explainable.builders.tree_builder import TreeBuilder, count_rows, finish
from gpuclust.explainable.objectives import OBJECTIVES
from gpuclust.theory.partitions import best_partition
from gpuclust.validation import check_choice, check_count, check_points, column_names

MOST_TREES = 5 * 10**6  # cuts ** (k - 1), unless X is tiny
TINY = 14, 12  # rows and features
MOST_ENTRIES = 20_000


class BestTree(NamedTuple):
    cost: float
    tree: ThresholdTree
    labels: np.ndarray


def best_tree(X: Any, k: int, objective: str = "kmeans") -> BestTree:
    """The proven optimum among all threshold trees with at most k leaves, each leaf a cluster.

    Each cluster has its best centre: for "kcenter", that of its smallest ball. X may have 20,000
    entries. Past 14 rows or 12 features, c ** (k - 1) may be 5 million, where c is the number of
    distinct ways to cut the rows in two. "spacing" has no limit, since the greedy tree is optimal.
    """
    check_choice("objective", objective, OBJECTIVES)
    points = to_host(check_points(X)).astype(np.float64)
    k = check_count("k", k, len(points))
    if objective == "spacing":
        model = ExplainableClustering(k, objective="spacing").fit(X)
        return BestTree(model.cost_, model.tree_, to_host(model.labels_))
    if points.size > MOST_ENTRIES:
        raise ValueError(f"the best tree is found for at most {MOST_ENTRIES:,} entries of X")
    solver = _Solver(points, objective)
    is_tiny = np.less_equal(points.shape, TINY).all()
    if not is_tiny and (k - 1) * math.log(max(solver.n_cuts, 1)) > math.log(MOST_TREES):
        raise ValueError(
            f"past {TINY[0]} x {TINY[1]}, the best tree is found where cuts ** (k - 1) is at most "
            f"{MOST_TREES:,}; X has {solver.n_cuts:,} cuts, and k is {k}"
        )
    cost, sapling = solver.solve(k)
    backend = get_backend("numpy")
    nodes, labels, leaves = finish(backend, sapling, points)
    labels[labels >= 0] = np.arange(np.count_nonzero(labels >= 0))
    n_rows = count_rows(backend, nodes, leaves)
    tree = ThresholdTree(nodes, labels, n_rows, points.shape[1], column_names(X))
    return BestTree(cost, tree, labels[leaves])


def true_price(X: Any, k: int, objective: str = "kmeans") -> float:
    """The best tree's cost over the best partition's, with 0 / 0 as 1; for spacing, the reciprocal.

    The limits are those of best_partition and best_tree.
    """
    check_choice("objective", objective, OBJECTIVES)
    criterion = "min_spacing" if objective == "spacing" else f"{objective}_cost"
    free, bound = best_partition(X, k, criterion).value, best_tree(X, k, objective).cost
    return max(free, bound) / min(free, bound) if free and bound else 1.0


def _squares(points: np.ndarray) -> float:
    offsets = points - points[0]
    offsets -= offsets.sum(axis=0) / len(points)
    return float(np.vdot(offsets, offsets))


def _deviations(points: np.ndarray) -> float:
    ordered, half = np.sort(points, axis=0), len(points) // 2
    return float((ordered[len(points) - half :] - ordered[:half]).sum())


_LEAF_COSTS: dict[str, Callable[[np.ndarray], float]] = {
    "kmeans": _squares,
    "kmedians": _deviations,
    "kcenter": lambda points: smallest_ball(points).radius,
}


class _Solver:
    """A set of rows is the integer with their bits."""

    def __init__(self, points: np.ndarray, objective: str) -> None:
        self._points, self._leaf_cost = points, _LEAF_COSTS[objective]
        self._join = max if objective == "kcenter" else operator.add
        self._everything = (1 << len(points)) - 1
        self._lefts: list[list[int]] = []  # by feature, the left sides of its cuts, ascending
        for column in points.T:
            order = column.argsort().tolist()
            sides = itertools.accumulate(1 << row for row in order[:-1])
            self._lefts.append(list(itertools.compress(sides, np.diff(column[order]))))
        self.n_cuts = len({min(s, s ^ self._everything) for own in self._lefts for s in own})
        self._costs: dict[tuple[int, int], float] = {}
        self._choices: dict[tuple[int, int], tuple[int, int, int]] = {}

    def solve(self, k: int) -> tuple[float, TreeBuilder]:
        cost, tree = self._best(self._everything, k), TreeBuilder()
        waiting = [(0, self._everything, k)]
        while waiting:
            node, rows, count = waiting.pop()
            count = min(count, rows.bit_count())
            if (rows, count) in self._choices:
                feature, left, on_left = self._choices[rows, count]
                children = tree.split(node, feature, self._values(left)[:, feature].max())
                waiting += zip(
                    children, (left, rows ^ left), (on_left, count - on_left), strict=True
                )
        return cost, tree

    def _values(self, rows: int) -> np.ndarray:
        packed = np.frombuffer(rows.to_bytes(len(self._points) // 8 + 1, "little"), np.uint8)
        return self._points[np.unpackbits(packed, bitorder="little").nonzero()[0]]

    def _best(self, rows: int, count: int) -> float:
        key = rows, min(count, rows.bit_count())
        if key not in self._costs:
            is_leaf = key[1] == 1
            self._costs[key] = self._leaf_cost(self._values(rows)) if is_leaf else self._cut(*key)
        return self._costs[key]

    def _cut(self, rows: int, count: int) -> float:
        best = math.inf
        runs: list[tuple[float, int, int, int, int, list[int]]] = []

        def bound(feature: int, sides: list[int], on_left: int, first: int, last: int) -> None:
            nonlocal best
            parts = [(sides[first], on_left), (rows ^ sides[last], count - on_left)]
            # The side with fewer leaves is quicker to solve, and may be enough.
            quick, slow = parts if 2 * on_left <= count else parts[::-1]
            if (low := self._best(*quick)) < best:
                low = self._join(low, self._best(*slow))
            if low < best and first == last:
                best, self._choices[rows, count] = low, (feature, sides[first], on_left)
            elif low < best:
                heapq.heappush(runs, (low, feature, on_left, first, last, sides))

        for feature, lefts in enumerate(self._lefts):
            sides = list(dict.fromkeys(left & rows for left in lefts))
            sides = [side for side in sides if side not in (0, rows)]
            for on_left in range(1, count) if sides else ():
                bound(feature, sides, on_left, 0, len(sides) - 1)
        while runs and runs[0][0] < best:
            _, feature, on_left, first, last, sides = heapq.heappop(runs)
            bound(feature, sides, on_left, first, (first + last) // 2)
            bound(feature, sides, on_left, (first + last) // 2 + 1, last)
        return best if best < math.inf else 0.0  # with no cut, the rows are all equal
