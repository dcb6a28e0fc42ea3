"""The cut scan that keeps a running sum of every channel.

A row's terms are laid out as its channels, its mass, and its floor: a number that bounds what the
row can add to a score, on either side.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.jit import compiled, inlined, reassociated, subroutine
from gpuclust.backends.layout import Array, Cuts, Scalar, SplitCriterion, Terms
from gpuclust.backends.numpy import simd
from gpuclust.backends.numpy.bins import BinnedColumns, Node, node_of
from gpuclust.backends.numpy.pruning import Scan, Window, as_cuts, best_cut, fixed_point
from gpuclust.backends.numpy.tiles import fetch_ahead

BATCH = 128  # rows whose terms are computed once for all the features
# With more, a table outgrows the cache. Each feature is then one bin, which is sorted whole.
MOST_CHANNELS = 200


class _Rule(NamedTuple):
    terms: Terms
    origin: Array
    masses: Array
    charge: int
    least_left: int
    least_right: int
    unit: float  # of the floors under SQUARED_SUMS, which would not fit in 64 bits as they are


@reassociated
def _rough_squares(terms: Array) -> float:
    total = 0.0
    for term in terms:
        total += np.float64(term) * np.float64(term)
    return total


@reassociated
def _squared_sums(left: Array, through: Array, totals: Array) -> tuple[float, float]:
    of_left = of_right = 0.0
    for channel in range(len(left)):
        a, b = np.float64(left[channel]), np.float64(totals[channel] - through[channel])
        of_left, of_right = of_left + a * a, of_right + b * b
    return of_left, of_right


@inlined
def _load_row(rule: _Rule, row: Scalar, out: Array) -> None:
    terms, origin = rule.terms, rule.origin
    values, factor = terms.values[row], terms.weights[row] * terms.scales[0]
    ceiling = terms.ceilings[0]
    for channel in range(len(origin)):
        out[channel] = fixed_point((values[channel] - origin[channel]) * factor, ceiling)
    out[len(origin)] = rule.masses[row]


@inlined
def _floor(rule: _Rule, terms: Array, mass: int) -> int:
    if rule.charge == SplitCriterion.SQUARED_SUMS:
        return -1 - int(_rough_squares(terms) / (mass * rule.unit))
    least = terms[0]
    for term in terms:
        least = min(least, term)
    return min(least, 0) if rule.charge == SplitCriterion.LEFT_SUM else least


@subroutine
def _add_rows(
    rule: _Rule, rows: Array, codes: Array, places: Array, batch: Array, table: Array
) -> None:
    n_channels, width = len(rule.origin), batch.shape[1]
    for at in range(len(rows)):
        fetch_ahead(rule.terms.values, rows, at)
        own = batch[at]
        _load_row(rule, np.uint32(rows[at]), own)
        own[n_channels + 1] = _floor(rule, own[:n_channels], own[n_channels])
    for slot in range(len(table)):
        own_codes, sums = codes[slot], table[slot]
        for at in range(len(rows)):
            first = own_codes[np.uint32(places[at])] * width
            for lane in range(0, width, 8):
                simd.add_octet(sums, first + lane, batch, at * width + lane)


@compiled
def _sum_terms(
    start: int, stop: int, node: Node, first_feature: int, rule: _Rule, tables: Array
) -> None:
    n, batch = len(node.rows), np.zeros((BATCH, tables.shape[3]), np.int64)
    for piece in range(start, stop):
        end = (piece + 1) * n // len(tables)
        for begin in range(piece * n // len(tables), end, BATCH):
            rows, codes = node.rows[begin : min(begin + BATCH, end)], node.codes[first_feature:]
            _add_rows(rule, rows, codes, node.places[begin:], batch, tables[piece])


@inlined
def _score(rule: _Rule, left: Array, through: Array, totals: Array, floor: int) -> float:
    """With `left` on the left, the rows beyond `through` on the right, and `floor` added."""
    n_channels = len(rule.origin)
    if rule.charge == SplitCriterion.LEFT_SUM:
        return np.float64(left[0] + floor)
    if rule.charge == SplitCriterion.BEST_CHANNEL:
        least_left = least_right = uncut = 2**62
        for channel in range(n_channels):
            least_left, uncut = min(least_left, left[channel]), min(uncut, totals[channel])
            least_right = min(least_right, totals[channel] - through[channel])
        return np.float64(least_left + least_right + floor - uncut)
    of_left, of_right = _squared_sums(left[:n_channels], through, totals)
    on_left, on_right = left[n_channels], totals[n_channels] - through[n_channels]
    score = -(of_left / max(on_left, 1) + of_right / max(on_right, 1))
    return (score + floor * rule.unit) * (1 + 1e-9) if floor else score


@subroutine
def _bound_feature(sums: Array, rule: _Rule, nothing: Array, lower: Array, reached: Array) -> None:
    (n_bins, width), mass, totals = sums.shape, len(rule.origin), sums[-1]
    for at in range(width, sums.size, 8):
        simd.add_octet(sums, at, sums, at - width)
    most_left = totals[mass] - rule.least_right
    for code in range(n_bins):
        before, through = sums[code - 1] if code else nothing, sums[code]
        if through[mass] < max(rule.least_left, before[mass] + 1) or before[mass] >= most_left:
            continue
        lower[code] = _score(rule, before, through, totals, through[mass + 1] - before[mass + 1])
        if through[mass] <= most_left:
            reached[code] = _score(rule, through, through, totals, 0)


@compiled
def _bound(table: Array, rule: _Rule, lower: Array, reached: Array) -> None:
    """Leaves the table with the sums through each bin."""
    nothing = np.zeros(table.shape[2], np.int64)
    for slot in range(len(table)):
        _bound_feature(table[slot], rule, nothing, lower[slot], reached[slot])


@subroutine
def _scan_rows(
    window: Window, sums: Array, rule: _Rule, left: Array, own: Array
) -> tuple[float, int]:
    best, place, mass, totals = np.inf, -1, len(rule.origin), sums[-1]
    for at in range(len(window.rows)):
        code = window.codes[at]
        if code and (at == 0 or code != window.codes[at - 1]):
            for lane in range(len(left)):
                left[lane] = sums[code - 1, lane]
        _load_row(rule, np.uint32(window.rows[at]), own)
        for lane in range(0, len(left), 8):
            simd.add_octet(left, lane, own, lane)
        if at + 1 < len(window.rows) and window.values[at] == window.values[at + 1]:
            continue
        if rule.least_left <= left[mass] <= totals[mass] - rule.least_right:
            score = _score(rule, left, left, totals, 0)
            if score < best:
                best, place = score, at
    return best, place


@compiled
def _scan(window: Window, sums: Array, rule: _Rule) -> tuple[float, int]:
    scratch = np.zeros((2, sums.shape[1]), np.int64)
    return _scan_rows(window, sums, rule, scratch[0], scratch[1])


class _Sums(Scan):
    def __init__(self, node: Node, rule: _Rule) -> None:
        if rule.charge == SplitCriterion.SQUARED_SUMS:
            rule = rule._replace(unit=2.0**62 / rule.masses.take(node.rows).sum())
        self.node, self._rule = node, rule
        self.work = self.width = (len(rule.origin) + 9) // 8 * 8

    def bound(self, features: range, best: float) -> tuple[Array, Array]:
        self._sums, self._first = self.tabulate(_sum_terms, features, self._rule), features.start
        lower, reached = np.full((2, *self._sums.shape[:2]), np.inf)
        _bound(self._sums, self._rule, lower, reached)
        return lower, reached

    def scan(self, feature: int, window: Window) -> tuple[float, int]:
        return _scan(window, self._sums[feature - self._first], self._rule)


def best_split(
    columns: BinnedColumns,
    terms: Terms,
    origin: Array,
    masses: Array,
    charge: int,
    least_masses: tuple[int, int],
) -> Cuts:
    rule = _Rule(terms, origin, masses, int(charge), *least_masses, 0.0)
    node = node_of(columns, 0, len(columns.members), 0)
    if len(origin) > MOST_CHANNELS:
        edges, codes = node.edges[:, :1].copy(), np.zeros((len(node.edges), 1), node.codes.dtype)
        node = node._replace(edges=edges, codes=codes, places=np.zeros_like(node.places))
    return as_cuts([best_cut(_Sums(node, rule))])
