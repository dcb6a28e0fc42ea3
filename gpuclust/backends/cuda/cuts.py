"""Sorted columns, and the walk down a threshold tree."""

from typing import NamedTuple

import cupy
import numpy as np

from gpuclust.backends.cuda.centers import count_values, write_keys
from gpuclust.backends.cuda.launcher import blocks_for, launch, warps
from gpuclust.backends.layout import Array, Cuts, FlatTree, Parts

SPAN = 1024  # positions that one warp scans


class SortedColumns(NamedTuple):
    """The GPU's index of the columns: the members of each segment, sorted by each feature."""

    X: Array
    centers: Array
    items: Array  # (n_features, length) int32
    ranks: Array  # (n_features, length) int32, equal where the values are equal

    @property
    def members(self) -> Array:
        return self.items[0]

    @property
    def values(self) -> tuple[Array, Array, int, int]:
        """The arguments that a kernel needs to look up a member's value."""
        return self.X, self.centers, *self.X.shape


def index_columns(X: Array, centers: Array) -> SortedColumns:
    shape = X.shape[1], len(X) + len(centers)
    keys = cupy.empty(shape, np.uint64)
    write_keys(X, cupy.arange(len(X), dtype=np.int32), 0, keys)
    write_keys(centers, cupy.arange(len(centers), dtype=np.int32), len(X), keys)
    columns = SortedColumns(X, centers, cupy.empty(shape, np.int32), cupy.zeros(shape, np.int32))
    # Sort one feature at a time, since CuPy takes six times a matrix's size to sort it whole.
    for feature in range(X.shape[1]):
        order = cupy.argsort(keys[feature])
        ordered = keys[feature][order]
        columns.items[feature] = order
        columns.ranks[feature, 1:] = cupy.cumsum(ordered[1:] != ordered[:-1], dtype=np.int32)
    return columns


def split_columns(
    columns: SortedColumns, offsets: np.ndarray, cuts: Cuts, kept: np.ndarray, labels: Array
) -> Parts:
    (n_features, length), n_nodes = columns.items.shape, len(kept)
    sides = cupy.empty(len(columns.X) + len(columns.centers), np.int8)
    destinations = cupy.empty(length, np.int32)
    nodes = cupy.asarray(offsets, np.int32), n_nodes, cupy.asarray(kept, np.int8, order="C")
    tests = cupy.asarray(cuts.features, np.int32), cupy.asarray(cuts.thresholds, np.float64)
    given = columns.members, *columns.values, *nodes, *tests, labels, len(labels)
    launch("choose_sides", blocks_for(length), *given, sides, destinations)
    # Each node has two destinations. The last two take the rows that were separated from their
    # centres, and all the other dropped members.
    n_by_destination = cupy.asnumpy(count_values(destinations, 2 * n_nodes + 2))
    sizes = n_by_destination[:-2].reshape(n_nodes, 2)
    n_parted = n_by_destination[-2]
    positions = cupy.flatnonzero(destinations == 2 * n_nodes) if n_parted else slice(0)
    parted = columns.members[positions]

    n_left, n_right = sizes.sum(axis=0)
    counts = cupy.empty((2, n_features, -(-length // SPAN)), np.int32)
    grid, shape = warps(counts.size // 2), (n_features, length, SPAN)
    launch("count_sides", grid, columns.items, sides, *shape, counts)
    before = cupy.ascontiguousarray(cupy.cumsum(counts, axis=2, dtype=np.int64) - counts)
    out = [cupy.empty((n_features, int(n_left + n_right)), np.int32) for _ in range(2)]
    source = columns.items, columns.ranks
    launch("scatter_sides", grid, *source, sides, before, *shape, n_left, n_right, *out)
    return Parts(SortedColumns(columns.X, columns.centers, *out), sizes, parted)


def _walk(X: Array, tree: FlatTree, *, gaps: bool) -> tuple[Array, Array]:
    leaves, above = cupy.empty(len(X), np.int32), cupy.full(len(tree.feature), np.inf)
    launch("walk_tree", blocks_for(len(X)), X, *tree, *X.shape, leaves, above, GAPS=gaps)
    return leaves, above


def route(X: Array, tree: FlatTree) -> Array:
    return _walk(X, tree, gaps=False)[0]


def cut_gaps(X: Array, tree: FlatTree) -> tuple[Array, Array]:
    return _walk(X, tree, gaps=True)
