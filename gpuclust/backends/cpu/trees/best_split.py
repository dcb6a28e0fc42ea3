"""The cut scan that keeps a running sum of every channel (a column of Terms.values).

Each row becomes a vector of int64: its term in each channel, its weight, and its floor. The floor
is a lower bound on what the row adds to the score, whichever side it goes to. Summed by bin, the
vectors give the bounds with which binned/pruning.py skips most bins.
"""

import numpy as np

from gpuclust.backends.binned.pruning import best_cuts
from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.tiles import fetch_ahead
from gpuclust.backends.cpu.trees.best_split_scores import SplitScoring, load_row, score_sides
from gpuclust.backends.cpu.trees.best_split_sorted import best_of_all_cuts
from gpuclust.backends.cpu.trees.bin_scan import NodeScan, Window
from gpuclust.backends.cpu.trees.columns import BinnedColumns, BinnedNode, node_of
from gpuclust.backends.jit import compiled, inlined, reassociated, subroutine
from gpuclust.backends.layout import Array, Cuts, SplitCriterion, Terms

BATCH = 128  # rows whose terms are computed once for all the features
# With more channels than this, the sums by bin outgrow the processor's cache. Each feature's rows
# are then all sorted, and their vectors are computed once for all the features.
MAX_CHANNELS = 200
FEWEST_BINNED = 200  # rows; choosing bins for fewer takes longer than sorting them all


@reassociated
def _rough_squares(terms: Array) -> float:
    """Sum the squares of the terms, in whatever order vectorises best."""
    total = 0.0
    for term in terms:
        total += np.float64(term) * np.float64(term)
    return total


@inlined
def _floor(scoring: SplitScoring, terms: Array, weight: int) -> int:
    """Return a lower bound on what a row with these terms adds to the score, on either side."""
    if scoring.criterion == SplitCriterion.SQUARED_SUMS:
        return -1 - int(_rough_squares(terms) / (weight * scoring.unit))
    least = terms[0]
    for term in terms:
        least = min(least, term)
    return min(least, 0) if scoring.criterion == SplitCriterion.LEFT_SUM else least


@subroutine
def _add_rows(
    scoring: SplitScoring, rows: Array, codes: Array, places: Array, batch: Array, table: Array
) -> None:
    """Add a batch of rows' vectors to `table`, (n_features, n_bins, width), by their bins."""
    n_channels, width = len(scoring.origin), batch.shape[1]
    for at in range(len(rows)):
        fetch_ahead(scoring.terms.values, rows, at)
        row_terms = batch[at]
        load_row(scoring, np.uint32(rows[at]), row_terms)
        row_terms[n_channels + 1] = _floor(scoring, row_terms[:n_channels], row_terms[n_channels])
    for slot in range(len(table)):
        feature_codes, sums = codes[slot], table[slot]
        for at in range(len(rows)):
            first = feature_codes[np.uint32(places[at])] * width
            for lane in range(0, width, 8):
                simd.add_octet(sums, first + lane, batch, at * width + lane)


@compiled
def _sum_terms(
    start: int,
    stop: int,
    node: BinnedNode,
    first_feature: int,
    scoring: SplitScoring,
    tables: Array,
) -> None:
    """Add pieces start..stop-1 of the node's rows, each to its own table."""
    n, batch = len(node.rows), np.zeros((BATCH, tables.shape[3]), np.int64)
    for piece in range(start, stop):
        end = (piece + 1) * n // len(tables)
        for begin in range(piece * n // len(tables), end, BATCH):
            rows, codes = node.rows[begin : min(begin + BATCH, end)], node.codes[first_feature:]
            _add_rows(scoring, rows, codes, node.places[begin:], batch, tables[piece])


@compiled
def row_vectors(scoring: SplitScoring, rows: Array) -> Array:
    """Return the vectors of these rows, (n_rows, n_channels + 2)."""
    n_channels = len(scoring.origin)
    vectors = np.empty((len(rows), n_channels + 2), np.int64)
    for at in range(len(rows)):
        own = vectors[at]
        load_row(scoring, np.uint32(rows[at]), own)
        own[n_channels + 1] = _floor(scoring, own[:n_channels], own[n_channels])
    return vectors


@inlined
def bound_bin(
    scoring: SplitScoring, before: Array, through: Array, totals: Array
) -> tuple[float, float]:
    """Return a lower bound on the scores of a bin's cuts, and the score of its last cut.

    The vectors are the sums before the bin, through it, and of the whole node.
    """
    weight_at = len(scoring.origin)
    most_left = totals[weight_at] - scoring.min_right_weight
    least_through = max(scoring.min_left_weight, before[weight_at] + 1)
    if through[weight_at] < least_through or before[weight_at] >= most_left:
        return np.inf, np.inf
    floor = through[weight_at + 1] - before[weight_at + 1]
    lower = score_sides(scoring, before, through, totals, floor)
    if through[weight_at] > most_left:
        return lower, np.inf
    return lower, score_sides(scoring, through, through, totals, 0)


@subroutine
def _bound_feature(
    sums: Array, scoring: SplitScoring, zeros: Array, lower: Array, reached: Array
) -> None:
    """Make one feature's sums cumulative, and fill in bound_bin's results for each bin."""
    n_bins, width = sums.shape
    for at in range(width, sums.size, 8):
        simd.add_octet(sums, at, sums, at - width)
    for code in range(n_bins):
        before = sums[code - 1] if code else zeros
        lower[code], reached[code] = bound_bin(scoring, before, sums[code], sums[-1])


@compiled
def _bound(table: Array, scoring: SplitScoring, lower: Array, reached: Array) -> None:
    """Run _bound_feature on each feature. It leaves cumulative sums in the table."""
    zeros = np.zeros(table.shape[2], np.int64)
    for slot in range(len(table)):
        _bound_feature(table[slot], scoring, zeros, lower[slot], reached[slot])


@subroutine
def _scan_rows(
    window: Window, sums: Array, scoring: SplitScoring, left: Array, row_terms: Array
) -> tuple[float, int]:
    """Score the cut after each row of a window. Return the best score and its first position.

    `sums` is cumulative by bin. `left` and `row_terms` are scratch vectors.
    """
    best, position, weight_at, totals = np.inf, -1, len(scoring.origin), sums[-1]
    for at in range(len(window.rows)):
        code = window.codes[at]
        if code and (at == 0 or code != window.codes[at - 1]):
            for lane in range(len(left)):
                left[lane] = sums[code - 1, lane]
        load_row(scoring, np.uint32(window.rows[at]), row_terms)
        for lane in range(0, len(left), 8):
            simd.add_octet(left, lane, row_terms, lane)
        if at + 1 < len(window.rows) and window.values[at] == window.values[at + 1]:
            continue
        if (
            scoring.min_left_weight
            <= left[weight_at]
            <= totals[weight_at] - scoring.min_right_weight
        ):
            score = score_sides(scoring, left, left, totals, 0)
            if score < best:
                best, position = score, at
    return best, position


@compiled
def _scan(window: Window, sums: Array, scoring: SplitScoring) -> tuple[float, int]:
    scratch = np.zeros((2, sums.shape[1]), np.int64)
    return _scan_rows(window, sums, scoring, scratch[0], scratch[1])


class ChannelScan(NodeScan):
    """Scans one leaf for the best cut under a SplitCriterion."""

    def __init__(self, node: BinnedNode, scoring: SplitScoring) -> None:
        self._scoring = scoring
        # Room for the channels, the weight and the floor, in whole vectors of 8.
        width = (len(scoring.origin) + 9) // 8 * 8
        super().__init__(node, width, work=width)

    def sums(self, features: range) -> Array:
        return self.tabulate(_sum_terms, features, self._scoring)

    def bound(self, features: range, best: np.ndarray) -> tuple[Array, Array]:
        self._sums, self._first = self.sums(features), features.start
        lower, reached = np.full((2, *self._sums.shape[:2]), np.inf)
        _bound(self._sums, self._scoring, lower, reached)
        return lower[None], reached[None]

    def scan_window(self, feature: int, window: Window) -> tuple[float, int]:
        return _scan(window, self._sums[feature - self._first], self._scoring)


def best_split(
    columns: BinnedColumns,
    terms: Terms,
    origin: Array,
    fixed_point_weights: Array,
    criterion: int,
    min_weights: tuple[int, int],
) -> Cuts:
    scoring = SplitScoring(
        terms, origin, fixed_point_weights, int(SplitCriterion(criterion)), *min_weights, unit=0.0
    )
    if len(columns.members) < FEWEST_BINNED or len(origin) > MAX_CHANNELS:
        return best_of_all_cuts(columns, scoring)
    if criterion == SplitCriterion.SQUARED_SUMS:
        scoring = scoring.of_node(fixed_point_weights.take(columns.members).sum())
    return best_cuts(ChannelScan(node_of(columns, 0, len(columns.members), 0), scoring))
