"""The CPU's columns: each value's bin, in place of a sorted order.

Bin b of a feature holds the values from edges[b] up to, but without, edges[b + 1]. Each centre's
value has a bin to itself, and so has a value that is common.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import Array, Cuts, Parts, Scalar
from gpuclust.backends.threads import in_parallel

MOST_QUANTILES = 180  # before the bins are rounded up to a power of two
ROWS_PER_BIN = 16
LANES = 128  # searches that run side by side
_LEFT, _RIGHT, _PARTED, _CLOSED = range(4)


class BinnedColumns(NamedTuple):
    """In each node the rows come first, ascending, and then the centres."""

    X: Array
    centers: Array
    members: Array
    edges: Array  # (n_features, n_bins)
    codes: Array  # (n_features, n_rows + k): the bins of all the rows, then of all the centres


class Node(NamedTuple):
    """One node of the columns."""

    X: Array
    rows: Array
    centers: Array  # their numbers
    edges: Array
    codes: Array  # the rows' bins are codes[:, places]
    places: Array
    center_codes: Array  # (n_features, n_centers)


def _bins_for(n_rows: int, k: int) -> int:
    return 1 << (2 * k + min(max(n_rows // ROWS_PER_BIN, 7), MOST_QUANTILES)).bit_length()


def _edges(X: Array, rows: Array, centers: Array) -> Array:
    n_bins = _bins_for(len(rows), len(centers))
    n_quantiles = n_bins - 1 - 2 * len(centers)
    # Steps of the golden ratio follow no period that the rows might have.
    shares = np.arange(min(ROWS_PER_BIN // 2 * n_quantiles, len(rows))) * 0.6180339887498949 % 1
    sample = X[rows[(shares * len(rows)).astype(int)]] if len(rows) else centers
    sample = np.sort(np.array(sample.T, np.float64, order="C"))
    quantiles = sample[:, np.arange(1, n_quantiles + 1) * sample.shape[1] // (n_quantiles + 1)]
    repeats = quantiles[:, 1:] == quantiles[:, :-1]
    quantiles[:, 1:][repeats] = np.nextafter(quantiles[:, 1:][repeats], np.inf)
    lowest = np.full((X.shape[1], 1), -np.inf)
    edges = np.hstack([lowest, quantiles, centers.T, np.nextafter(centers.T, np.inf)])
    return np.ascontiguousarray(np.sort(edges))


@inlined
def _cell(value: float, low: float, scale: float, n_cells: int) -> Scalar:
    place = (value - low) * scale  # NaN where the range overflows, which makes one cell of all
    return np.uint64(min(place, n_cells - 1.0) if place > 0 else 0.0)


@subroutine
def _lay_cells(edges: Array, firsts: Array) -> tuple[float, float, int]:
    """Even cells over the edges, each with the bin before its own edges.

    Returns where they start, their scale, and the first step of a search within one.
    """
    low, most = edges[1], 0
    scale = len(firsts) / max(edges[-1] - low, 1e-300)
    firsts[:] = 0
    for edge in edges[1:]:
        firsts[_cell(edge, low, scale, len(firsts))] += 1
    before, step = 0, 1
    for cell in range(len(firsts)):
        count = firsts[cell]
        firsts[cell], before, most = before, before + count, max(most, count)
    while 2 * step <= most:
        step *= 2
    return low, scale, step


@subroutine
def _find_bins(
    X: Array, rows: Array, edges: Array, firsts: Array, cells: Array, found: Array, out: Array
) -> None:
    """X is one column."""
    step, last = np.uint64(cells[2]), np.uint64(len(edges) - 1)
    for lane in range(len(rows)):
        found[lane] = firsts[_cell(X[np.uint32(rows[lane])], cells[0], cells[1], len(firsts))]
    while step:
        for lane in range(len(rows)):
            trial = min(found[lane] + step, last)
            found[lane] += (trial - found[lane]) * np.uint64(
                edges[trial] <= X[np.uint32(rows[lane])]
            )
        step >>= np.uint64(1)
    for lane in range(len(rows)):
        out[lane] = found[lane]


@compiled
def _encode(
    start: int, stop: int, X: Array, rows: Array, edges: Array, codes: Array, first: int
) -> None:
    n_features, found = len(edges), np.empty(LANES, np.uint64)
    firsts, cells = np.empty((n_features, 8 * edges.shape[1]), np.uint32), np.empty((n_features, 3))
    for feature in range(n_features):
        low, scale, step = _lay_cells(edges[feature], firsts[feature])
        cells[feature, 0], cells[feature, 1], cells[feature, 2] = low, scale, step
    for begin in range(start, stop, LANES):
        own = rows[begin : min(begin + LANES, stop)]
        for at in range(n_features):
            out = codes[at, first + begin :]
            _find_bins(X[:, at], own, edges[at], firsts[at], cells[at], found, out)


def _binned(X: Array, rows: Array, centers: Array) -> tuple[Array, Array]:
    edges = _edges(X, rows, centers)
    dtype = np.uint16 if edges.shape[1] <= 2**16 else np.uint32
    codes = np.empty((X.shape[1], len(rows) + len(centers)), dtype)
    in_parallel(_encode, len(rows), 20 * X.shape[1], X, rows, edges, codes, 0)
    if k := len(centers):
        _encode(0, k, centers, np.arange(k, dtype=np.int32), edges, codes, len(rows))
    return edges, codes


def index_columns(X: Array, centers: Array) -> BinnedColumns:
    members = np.arange(len(X) + len(centers), dtype=np.int32)
    return BinnedColumns(X, centers, members, *_binned(X, members[: len(X)], centers))


def node_of(columns: BinnedColumns, begin: int, end: int, k: int) -> Node:
    X, edges, codes = columns.X, columns.edges, columns.codes
    places, n = columns.members[begin:end], end - begin - k
    rows, centers = places[:n], places[n:] - len(X)
    # A small node would spend its time on empty bins, so it gets bins of its own.
    if 4 * _bins_for(int(n), k) <= edges.shape[1]:
        edges, codes = _binned(X, rows, columns.centers[centers])
        places = np.arange(n + k, dtype=np.int32)
    center_codes = codes.take(places[n:], axis=1).astype(np.int64)
    return Node(X, rows, centers, edges, codes, places[:n], center_codes)


@inlined
def _value(columns: BinnedColumns, member: Scalar, feature: int) -> float:
    if member < len(columns.X):
        return np.float64(columns.X[member, feature])
    return columns.centers[member - len(columns.X), feature]


@compiled
def _sort_out(
    columns: BinnedColumns, offsets: Array, cuts: Cuts, kept: Array, labels: Array
) -> tuple[Array, Array, Array]:
    """The children's members, their sizes, and the parted rows."""
    n_rows, sizes = len(columns.X), np.zeros(kept.shape, np.int64)
    lists = np.empty((3, len(columns.members) + 1), np.int32)
    center_sides, fates = np.empty(len(columns.centers), np.uint8), np.empty(2, np.uint8)
    n_left = n_right = n_parted = np.uint64(0)
    for node in range(len(kept)):
        feature, threshold = cuts.features[node], cuts.thresholds[node]
        if feature < 0:
            continue
        members, codes = columns.members[offsets[node] : offsets[node + 1]], columns.codes[feature]
        cut_code = 0
        for edge in columns.edges[feature, 1:]:
            cut_code += edge <= threshold
        for member in members[::-1]:
            if member < n_rows:
                break
            center_sides[member - n_rows] = _value(columns, member, feature) > threshold
        for side in range(2):
            fates[side] = side if kept[node, side] else _CLOSED
        before = n_left, n_right
        for at in range(len(members)):
            member = np.uint32(members[at])
            goes_right = codes[member] > cut_code
            if codes[member] == cut_code:
                goes_right = _value(columns, member, feature) > threshold
            fate = fates[np.uint8(goes_right)]
            if member < len(labels) and center_sides[np.uint32(labels[member])] != goes_right:
                fate, lists[_PARTED, n_parted] = _PARTED, member
                n_parted += np.uint64(1)
            lists[_LEFT, n_left] = lists[_RIGHT, n_right] = member
            n_left += np.uint64(fate == _LEFT)
            n_right += np.uint64(fate == _RIGHT)
        sizes[node, 0], sizes[node, 1] = n_left - before[0], n_right - before[1]
    for at in range(n_right):
        lists[_LEFT, n_left + np.uint64(at)] = lists[_RIGHT, at]
    return lists[_LEFT, : n_left + n_right], sizes, lists[_PARTED, :n_parted]


def split_columns(
    columns: BinnedColumns, offsets: np.ndarray, cuts: Cuts, kept: np.ndarray, labels: Array
) -> Parts:
    members, sizes, parted = _sort_out(columns, offsets, cuts, kept, labels)
    return Parts(columns._replace(members=members), sizes, parted)
