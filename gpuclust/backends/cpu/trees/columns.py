"""The CPU's index of the columns: the code of each value, as binned/edges.py defines it."""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.binned.edges import choose_edges, count_bins
from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import Array, Scalar
from gpuclust.backends.threads import in_parallel

LANES = 128  # this many binary searches run side by side, so that they vectorise


class BinnedColumns(NamedTuple):
    """The bins of all the rows and centres, and the members of each open node.

    Within a node's segment of `members`, the rows come first, ascending, and then the centres.
    """

    X: Array
    centers: Array
    members: Array
    edges: Array  # (n_features, n_bins)
    codes: Array  # (n_features, n_rows + k): the bins of all the rows, then of all the centres

    def segment(self, begin: int, end: int) -> "BinnedColumns":
        """Return a view of one node's part of the columns."""
        return self._replace(members=self.members[begin:end])


class BinnedNode(NamedTuple):
    """The rows, centres and bins of one open node, as a scan reads them."""

    X: Array
    rows: Array
    centers: Array  # the indices of the node's centres
    edges: Array
    codes: Array  # the rows' bins are codes[:, places]
    places: Array
    center_codes: Array  # (n_features, n_centers)


@inlined
def _cell(value: float, low: float, scale: float, n_cells: int) -> Scalar:
    """Return the cell of the lookup table in which a value falls."""
    place = (value - low) * scale  # NaN where the range overflows, which makes one cell of all
    return np.uint64(min(place, n_cells - 1.0) if place > 0 else 0.0)


@subroutine
def _build_lookup(edges: Array, first_bins: Array) -> tuple[float, float, int]:
    """Build a table that shortens the search for a value's bin in one feature.

    The range of the edges is divided into equal cells, and `first_bins` gets the lowest bin that a
    value in each cell can have. Returns where the cells start, the number of cells per unit, and
    the first step of a binary search within one cell.
    """
    low, most = edges[1], 0
    scale = len(first_bins) / max(edges[-1] - low, 1e-300)
    first_bins[:] = 0
    for edge in edges[1:]:
        first_bins[_cell(edge, low, scale, len(first_bins))] += 1
    before, step = 0, 1
    for cell in range(len(first_bins)):
        count = first_bins[cell]
        first_bins[cell], before, most = before, before + count, max(most, count)
    while 2 * step <= most:
        step *= 2
    return low, scale, step


@subroutine
def _find_bins(
    X: Array, rows: Array, edges: Array, first_bins: Array, cells: Array, found: Array, out: Array
) -> None:
    """Write the codes of some rows to `out`. X is one column, and `cells` is from _build_lookup."""
    step, last = np.uint64(cells[2]), np.uint64(len(edges) - 1)
    for lane in range(len(rows)):
        found[lane] = first_bins[
            _cell(X[np.uint32(rows[lane])], cells[0], cells[1], len(first_bins))
        ]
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
    """Write the codes of rows[start:stop] in every feature, to codes[:, first + start :]."""
    n_features, found = len(edges), np.empty(LANES, np.uint64)
    first_bins = np.empty((n_features, 8 * edges.shape[1]), np.uint32)
    cells = np.empty((n_features, 3))
    for feature in range(n_features):
        low, scale, step = _build_lookup(edges[feature], first_bins[feature])
        cells[feature, 0], cells[feature, 1], cells[feature, 2] = low, scale, step
    for begin in range(start, stop, LANES):
        own = rows[begin : min(begin + LANES, stop)]
        for at in range(n_features):
            out = codes[at, first + begin :]
            _find_bins(X[:, at], own, edges[at], first_bins[at], cells[at], found, out)


def _codes(X: Array, rows: Array, centers: Array, edges: Array) -> Array:
    """Return the codes of these rows, and then of the centres."""
    dtype = np.uint16 if edges.shape[1] <= 2**16 else np.uint32
    codes = np.empty((X.shape[1], len(rows) + len(centers)), dtype)
    in_parallel(_encode, len(rows), 20 * X.shape[1], X, rows, edges, codes, 0)
    if k := len(centers):
        _encode(0, k, centers, np.arange(k, dtype=np.int32), edges, codes, len(rows))
    return codes


def index_columns(X: Array, centers: Array) -> BinnedColumns:
    rows = np.arange(len(X), dtype=np.int32)
    return bin_columns(X, centers, choose_edges(np, np.asarray, X, rows, centers))


def bin_columns(X: Array, centers: Array, edges: np.ndarray) -> BinnedColumns:
    members = np.arange(len(X) + len(centers), dtype=np.int32)
    return BinnedColumns(X, centers, members, edges, _codes(X, members[: len(X)], centers, edges))


def node_of(
    columns: BinnedColumns, begin: int, end: int, k: int, *, keeps_bins: bool = False
) -> BinnedNode:
    """Collect the node whose segment runs from `begin` to `end`, and has k centres."""
    X, edges, codes = columns.X, columns.edges, columns.codes
    places, n = columns.members[begin:end], end - begin - k
    rows, centers = places[:n], places[n:] - len(X)
    # A small node would spend its time on empty bins, so it gets bins of its own.
    if not keeps_bins and 4 * count_bins(int(n), k) <= edges.shape[1]:
        edges = choose_edges(np, np.asarray, X, rows, columns.centers[centers])
        codes = _codes(X, rows, columns.centers[centers], edges)
        places = np.arange(n + k, dtype=np.int32)
    center_codes = codes.take(places[n:], axis=1).astype(np.int64)
    return BinnedNode(X, rows, centers, edges, codes, places[:n], center_codes)
