"""The part that mistakes.py and cut_costs.py share: scoring the cuts that separate centres.

With a node's centres in order along a feature, interval g lies after the first g of them. The
opening of an interval is the cost of its first cut. A row's step is the change in cost when the cut
moves past that row. So any cut costs the opening of its interval, plus the steps of the rows before
it in that interval.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuclust.backends.binned.pruning import best_cuts, joined
from gpuclust.backends.cpu.trees.bin_scan import NodeScan, Window
from gpuclust.backends.cpu.trees.columns import BinnedColumns, BinnedNode, node_of
from gpuclust.backends.cpu.trees.explanation_size import explanation_size, least_explanation_size
from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Cuts, OpenNodes

# A table holds these for each bin: the sums of its positive and its negative steps, and its rows.
RISE, FALL, COUNT = range(3)
# A bin's start holds these for the cut that has passed the bin's centres, but none of its rows.
_COST, _N_LEFT, _INTERVAL = range(3)


class IntervalScoring(NamedTuple):
    """How a cut's cost becomes its score, and which cuts are allowed."""

    least_centers: int  # each side must have this many centres
    per_center: bool = False  # the cost is divided by the centres on the side with fewer
    needs_rows: bool = False  # each side must have as many rows as centres
    condition_cost: float = 0.0  # the penalty for each unit of estimated explanation size


@inlined
def _score(cost: int, interval: int, k: int, scoring: IntervalScoring) -> float:
    """Turn the cost of a cut in this interval into its score, before any penalty."""
    return np.float64(cost) / (min(interval, k - interval) if scoring.per_center else 1)


@inlined
def bound_bin(
    start: tuple[int, int, int],
    sums: tuple[int, int, int],
    n: int,
    k: int,
    scoring: IntervalScoring,
    tested: int,
    best: float,
    stack: Array,
    scratch: Array,
) -> tuple[float, float]:
    """Return a lower bound on the scores of a bin's cuts, and the score of its last cut.

    Both are infinite if no cut in the bin can reach the score `best`.
    """
    (cost, n_before, interval), (rise, fall, count) = start, sums
    # No cut in the bin is cheaper than one that takes all its falls and none of its rises.
    least, n_left = _score(cost + fall, interval, k, scoring), n_before + count
    if min(interval, k - interval) < scoring.least_centers or least > best:
        return np.inf, np.inf
    score = _score(cost + rise + fall, interval, k, scoring)
    if scoring.needs_rows and (n_left < interval or n - n_left < k - interval):
        score = np.inf
    if scoring.condition_cost:
        size = least_explanation_size(n_before, n_left, n, interval, k, tested, scratch)
        least += scoring.condition_cost * size
        if least > best:
            return np.inf, np.inf
        if score < np.inf:
            score += scoring.condition_cost * explanation_size(
                n_left, n, interval, k, tested, stack
            )
    return least, score


@compiled
def _bound(
    table: Array,
    opening: Array,
    center_codes: Array,
    n: int,
    scoring: IntervalScoring,
    tested: Array,
    best: float,
) -> tuple[Array, Array, Array]:
    """Pass over the bins of a block of features, and return three arrays by feature and bin.

    They are a lower bound on the scores of the bin's cuts, the score of its last cut, and its
    start. The first two are infinite where no cut in the bin can reach the score `best`.
    """
    n_features, n_bins, k = len(table), table.shape[1], center_codes.shape[1]
    lower, reached = np.full((n_features, n_bins), np.inf), np.full((n_features, n_bins), np.inf)
    starts = np.empty((n_features, n_bins, 3), np.int64)
    stack, scratch = np.empty((32, 2), np.int64), np.empty((3, k + 1))
    for slot in range(n_features):
        cost = interval = n_left = 0
        for code in range(n_bins):
            rise, fall = table[slot, code, RISE], table[slot, code, FALL]
            count, interval_before = table[slot, code, COUNT], interval
            while interval < k and center_codes[slot, interval] == code:
                interval += 1
            if interval_before < interval < k:
                cost = opening[slot, interval]
            start = starts[slot, code]
            start[_COST], start[_N_LEFT], start[_INTERVAL] = cost, n_left, interval
            if interval > interval_before or count or rise or fall:
                own, sums = (cost, n_left, interval), (rise, fall, count)
                least, score = bound_bin(
                    own, sums, n, k, scoring, tested[slot], best, stack, scratch
                )
                lower[slot, code], reached[slot, code], best = least, score, min(best, score)
            cost, n_left = cost + rise + fall, n_left + count
    return lower, reached, starts


@compiled
def _scan(
    window: Window,
    steps: Array,
    starts: Array,
    n: int,
    k: int,
    scoring: IntervalScoring,
    tested: int,
) -> tuple[float, int]:
    """Score the cut after each row of a window. Return the best score and its first position."""
    best, place, stack = np.inf, -1, np.empty((32, 2), np.int64)
    cost = interval = n_left = 0
    for at in range(len(steps)):
        if at == 0 or window.codes[at] != window.codes[at - 1]:
            start = starts[window.codes[at]]
            cost, n_left, interval = start[_COST], start[_N_LEFT], start[_INTERVAL]
        cost, n_left = cost + steps[at], n_left + 1
        score = _score(cost, interval, k, scoring)
        if score >= best or (at + 1 < len(steps) and window.values[at] == window.values[at + 1]):
            continue
        if scoring.needs_rows and (n_left < interval or n - n_left < k - interval):
            continue
        if scoring.condition_cost:
            score += scoring.condition_cost * explanation_size(
                n_left, n, interval, k, tested, stack
            )
        if score < best:
            best, place = score, at
    return best, place


class IntervalScan(NodeScan):
    """Scans one node for a cut between its centres. A subclass supplies the openings and steps."""

    def __init__(
        self, node: BinnedNode, width: int, work: float, scoring: IntervalScoring, tested: Array
    ) -> None:
        super().__init__(node, width, work)
        self.scoring, self._tested = scoring, tested
        # One sort of narrow keys gives both the centres' order and their codes in that order.
        k = len(node.centers)
        dtype = np.min_scalar_type(max(k * self.edges.shape[1], 2**16))
        keys = np.sort((node.center_codes * k + np.arange(k)).astype(dtype, order="C"))
        self.center_codes = (keys // k).astype(np.int64)
        self.order = keys.astype(np.int64) - self.center_codes * k

    @abstractmethod
    def sums(self, features: range) -> tuple[Array, Array]:
        """Return the table, (n_features, n_bins, width), and the openings of its intervals."""

    @abstractmethod
    def steps(self, feature: int, window: Window) -> Array:
        """Return the step of each row of a window, along this feature."""

    def bound(self, features: range, best: np.ndarray) -> tuple[Array, Array]:
        sums, self._first = self.sums(features), features.start
        own = slice(features.start, features.stop)
        lower, reached, self._starts = _bound(
            *sums,
            self.center_codes[own],
            len(self.node.rows),
            self.scoring,
            self._tested[own],
            best[0],
        )
        return lower[None], reached[None]

    def scan_window(self, feature: int, window: Window) -> tuple[float, int]:
        steps, starts = self.steps(feature, window), self._starts[feature - self._first]
        sizes = len(self.node.rows), len(self.node.centers)
        return _scan(window, steps, starts, *sizes, self.scoring, self._tested[feature])


def scan_nodes(
    columns: BinnedColumns, nodes: OpenNodes, scan: Callable[[int, BinnedNode], IntervalScan]
) -> Cuts:
    """Find the best cut of each open node. `scan` makes a node's scan from its index and rows."""
    spans = zip(nodes.offsets[:-1], nodes.offsets[1:], nodes.n_centers.tolist(), strict=True)
    return joined(best_cuts(scan(at, node_of(columns, *span))) for at, span in enumerate(spans))
