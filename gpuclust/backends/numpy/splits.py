"""The cut scan that keeps a running sum of every channel (a column of Terms.values).

Each row becomes a vector of int64: its term in each channel, its weight, and its floor. The floor
is a lower bound on what the row adds to the score, whichever side it goes to. Summed by bin, the
vectors give the bounds with which binned/pruning.py skips most bins.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.binned.pruning import best_cuts
from gpuclust.backends.jit import compiled, inlined, reassociated, subroutine
from gpuclust.backends.layout import Array, Cuts, Scalar, SplitCriterion, Terms
from gpuclust.backends.numpy import simd
from gpuclust.backends.numpy.bins import BinnedColumns, BinnedNode, node_of
from gpuclust.backends.numpy.node_scan import NodeScan, Window, fixed_point
from gpuclust.backends.numpy.tiles import fetch_ahead
from gpuclust.backends.threads import in_parallel

BATCH = 128  # rows whose terms are computed once for all the features
# With more channels than this, the sums by bin outgrow the processor's cache. Each feature's rows
# are then all sorted, and their vectors are computed once for all the features.
MAX_CHANNELS = 200
FEWEST_BINNED = 200  # rows; choosing bins for fewer takes longer than sorting them all


class _SplitScoring(NamedTuple):
    """The arguments of best_split, in one value for the compiled loops."""

    terms: Terms
    origin: Array
    fixed_point_weights: Array
    criterion: int
    min_left_weight: int
    min_right_weight: int
    unit: float  # under SQUARED_SUMS, floors are divided by this so that they fit in int64


@reassociated
def _rough_squares(terms: Array) -> float:
    """Sum the squares of the terms, in whatever order vectorises best."""
    total = 0.0
    for term in terms:
        total += np.float64(term) * np.float64(term)
    return total


@reassociated
def _squared_sums(left: Array, through: Array, totals: Array) -> tuple[float, float]:
    """Return the squared lengths of `left` and of `totals - through`."""
    of_left = of_right = 0.0
    for channel in range(len(left)):
        a, b = np.float64(left[channel]), np.float64(totals[channel] - through[channel])
        of_left, of_right = of_left + a * a, of_right + b * b
    return of_left, of_right


@inlined
def _load_row(scoring: _SplitScoring, row: Scalar, out: Array) -> None:
    """Write a row's term in each channel, and then its weight, to `out`."""
    terms, origin = scoring.terms, scoring.origin
    values, factor = terms.values[row], terms.weights[row] * terms.scales[0]
    ceiling = terms.ceilings[0]
    for channel in range(len(origin)):
        out[channel] = fixed_point((values[channel] - origin[channel]) * factor, ceiling)
    out[len(origin)] = scoring.fixed_point_weights[row]


@inlined
def _floor(scoring: _SplitScoring, terms: Array, weight: int) -> int:
    """Return a lower bound on what a row with these terms adds to the score, on either side."""
    if scoring.criterion == SplitCriterion.SQUARED_SUMS:
        return -1 - int(_rough_squares(terms) / (weight * scoring.unit))
    least = terms[0]
    for term in terms:
        least = min(least, term)
    return min(least, 0) if scoring.criterion == SplitCriterion.LEFT_SUM else least


@subroutine
def _add_rows(
    scoring: _SplitScoring, rows: Array, codes: Array, places: Array, batch: Array, table: Array
) -> None:
    """Add a batch of rows' vectors to `table`, (n_features, n_bins, width), by their bins."""
    n_channels, width = len(scoring.origin), batch.shape[1]
    for at in range(len(rows)):
        fetch_ahead(scoring.terms.values, rows, at)
        row_terms = batch[at]
        _load_row(scoring, np.uint32(rows[at]), row_terms)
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
    scoring: _SplitScoring,
    tables: Array,
) -> None:
    """Add pieces start..stop-1 of the node's rows, each to its own table."""
    n, batch = len(node.rows), np.zeros((BATCH, tables.shape[3]), np.int64)
    for piece in range(start, stop):
        end = (piece + 1) * n // len(tables)
        for begin in range(piece * n // len(tables), end, BATCH):
            rows, codes = node.rows[begin : min(begin + BATCH, end)], node.codes[first_feature:]
            _add_rows(scoring, rows, codes, node.places[begin:], batch, tables[piece])


@inlined
def _score(scoring: _SplitScoring, left: Array, through: Array, totals: Array, floor: int) -> float:
    """Score a cut whose left side sums to `left`, and whose right side to `totals - through`.

    For an exact score the two vectors are the same and `floor` is 0. For a bound on a bin, its rows
    are on neither side, and `floor` is the sum of their floors.
    """
    n_channels = len(scoring.origin)
    if scoring.criterion == SplitCriterion.LEFT_SUM:
        return np.float64(left[0] + floor)
    if scoring.criterion == SplitCriterion.BEST_CHANNEL:
        least_left = least_right = uncut = 2**62
        for channel in range(n_channels):
            least_left, uncut = min(least_left, left[channel]), min(uncut, totals[channel])
            least_right = min(least_right, totals[channel] - through[channel])
        return np.float64(least_left + least_right + floor - uncut)
    of_left, of_right = _squared_sums(left[:n_channels], through, totals)
    on_left, on_right = left[n_channels], totals[n_channels] - through[n_channels]
    score = -(of_left / max(on_left, 1) + of_right / max(on_right, 1))
    return (score + floor * scoring.unit) * (1 + 1e-9) if floor else score


@subroutine
def _bound_feature(
    sums: Array, scoring: _SplitScoring, zeros: Array, lower: Array, reached: Array
) -> None:
    """Make one feature's sums cumulative, and fill in `lower` and `reached` for each bin.

    `lower` bounds the score of every cut in the bin, and `reached` is the score of its last cut.
    """
    (n_bins, width), weight_at, totals = sums.shape, len(scoring.origin), sums[-1]
    for at in range(width, sums.size, 8):
        simd.add_octet(sums, at, sums, at - width)
    most_left = totals[weight_at] - scoring.min_right_weight
    for code in range(n_bins):
        before, through = sums[code - 1] if code else zeros, sums[code]
        least_through = max(scoring.min_left_weight, before[weight_at] + 1)
        if through[weight_at] < least_through or before[weight_at] >= most_left:
            continue
        floor = through[weight_at + 1] - before[weight_at + 1]
        lower[code] = _score(scoring, before, through, totals, floor)
        if through[weight_at] <= most_left:
            reached[code] = _score(scoring, through, through, totals, 0)


@compiled
def _bound(table: Array, scoring: _SplitScoring, lower: Array, reached: Array) -> None:
    """Run _bound_feature on each feature. It leaves cumulative sums in the table."""
    zeros = np.zeros(table.shape[2], np.int64)
    for slot in range(len(table)):
        _bound_feature(table[slot], scoring, zeros, lower[slot], reached[slot])


@subroutine
def _scan_rows(
    window: Window, sums: Array, scoring: _SplitScoring, left: Array, row_terms: Array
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
        _load_row(scoring, np.uint32(window.rows[at]), row_terms)
        for lane in range(0, len(left), 8):
            simd.add_octet(left, lane, row_terms, lane)
        if at + 1 < len(window.rows) and window.values[at] == window.values[at + 1]:
            continue
        if (
            scoring.min_left_weight
            <= left[weight_at]
            <= totals[weight_at] - scoring.min_right_weight
        ):
            score = _score(scoring, left, left, totals, 0)
            if score < best:
                best, position = score, at
    return best, position


@compiled
def _scan(window: Window, sums: Array, scoring: _SplitScoring) -> tuple[float, int]:
    scratch = np.zeros((2, sums.shape[1]), np.int64)
    return _scan_rows(window, sums, scoring, scratch[0], scratch[1])


class _ChannelScan(NodeScan):
    """Scans one leaf for the best cut under a SplitCriterion."""

    def __init__(self, node: BinnedNode, scoring: _SplitScoring) -> None:
        if scoring.criterion == SplitCriterion.SQUARED_SUMS:
            node_weight = scoring.fixed_point_weights.take(node.rows).sum()
            scoring = scoring._replace(unit=2.0**62 / node_weight)
        self._scoring = scoring
        # Room for the channels, the weight and the floor, in whole vectors of 8.
        width = (len(scoring.origin) + 9) // 8 * 8
        super().__init__(node, width, work=width)

    def bound(self, features: range, best: np.ndarray) -> tuple[Array, Array]:
        self._sums = self.tabulate(_sum_terms, features, self._scoring)
        self._first = features.start
        lower, reached = np.full((2, *self._sums.shape[:2]), np.inf)
        _bound(self._sums, self._scoring, lower, reached)
        return lower[None], reached[None]

    def scan_window(self, feature: int, window: Window) -> tuple[float, int]:
        return _scan(window, self._sums[feature - self._first], self._scoring)


@compiled
def _load_rows(start: int, stop: int, scoring: _SplitScoring, rows: Array, vectors: Array) -> None:
    for at in range(start, stop):
        _load_row(scoring, np.uint32(rows[at]), vectors[at])


@compiled
def _scan_whole(
    values: Array, order: Array, vectors: Array, totals: Array, scoring: _SplitScoring, found: Cuts
) -> None:
    """Score every cut of some features. `values` and `order` are (n_features, n_rows)."""
    width, weight_at = vectors.shape[1], len(scoring.origin)
    left, most_left = np.empty(width, np.int64), totals[weight_at] - scoring.min_right_weight
    for feature in range(len(values)):
        left[:], own, rows = 0, values[feature], order[feature]
        for at in range(len(rows) - 1):
            for lane in range(0, width, 8):
                simd.prefetch(vectors, rows[at + 1] * width + lane)
                simd.add_octet(left, lane, vectors, rows[at] * width + lane)
            if (
                own[rows[at]] < own[rows[at + 1]]
                and scoring.min_left_weight <= left[weight_at] <= most_left
            ):
                score = _score(scoring, left, left, totals, 0)
                if score < found.scores[feature]:
                    found.scores[feature], found.thresholds[feature] = score, own[rows[at]]


def _best_of_all_cuts(columns: BinnedColumns, scoring: _SplitScoring) -> Cuts:
    """Find the best cut with no bins."""
    rows, n_features = columns.members, columns.X.shape[1]
    vectors = np.zeros((len(rows), (len(scoring.origin) + 8) // 8 * 8), np.int64)
    in_parallel(_load_rows, len(rows), 4 * vectors.shape[1], scoring, rows, vectors)
    totals, found = (
        vectors.sum(axis=0),
        Cuts(np.arange(n_features), np.zeros(n_features), np.full(n_features, np.inf)),
    )

    def scan(start: int, stop: int) -> None:
        values = np.array(columns.X[rows, start:stop].T, np.float64, order="C")
        own = Cuts(*(field[start:stop] for field in found))
        _scan_whole(values, values.argsort(axis=1), vectors, totals, scoring, own)

    in_parallel(scan, n_features, len(rows) * (100 + 4 * vectors.shape[1]))
    best = found.scores.argmin(keepdims=True)
    features = np.where(found.scores[best] < np.inf, best, -1)
    return Cuts(features, found.thresholds[best], found.scores[best])


def best_split(
    columns: BinnedColumns,
    terms: Terms,
    origin: Array,
    fixed_point_weights: Array,
    criterion: int,
    min_weights: tuple[int, int],
) -> Cuts:
    scoring = _SplitScoring(
        terms, origin, fixed_point_weights, int(SplitCriterion(criterion)), *min_weights, unit=0.0
    )
    if len(columns.members) < FEWEST_BINNED or len(origin) > MAX_CHANNELS:
        return _best_of_all_cuts(columns, scoring)
    return best_cuts(_ChannelScan(node_of(columns, 0, len(columns.members), 0), scoring))
