"""Sorted columns, and the walk down a threshold tree."""

import cupy
import numpy as np

from gpuclust.backends.cuda.centers import write_keys
from gpuclust.backends.cuda.launcher import blocks_for, launch, warps
from gpuclust.backends.layout import Array, FlatTree, SortedColumns

SPAN = 1024  # positions that one warp scans


def sort_columns(X: Array, centers: Array) -> SortedColumns:
    shape = X.shape[1], len(X) + len(centers)
    keys = cupy.empty(shape, np.uint64)
    write_keys(X, cupy.arange(len(X), dtype=np.int32), 0, keys)
    write_keys(centers, cupy.arange(len(centers), dtype=np.int32), len(X), keys)
    columns = SortedColumns(cupy.empty(shape, np.int32), cupy.zeros(shape, np.int32))
    # One feature at a time: CuPy's sort of a matrix takes six times its size in scratch memory.
    for feature in range(X.shape[1]):
        order = cupy.argsort(keys[feature])
        ordered = keys[feature][order]
        columns.items[feature] = order
        columns.ranks[feature, 1:] = cupy.cumsum(ordered[1:] != ordered[:-1], dtype=np.int32)
    return columns


def partition_columns(
    columns: SortedColumns, sides: Array, n_left: int, n_right: int
) -> SortedColumns:
    n_features, length = columns.items.shape
    counts = cupy.empty((2, n_features, -(-length // SPAN)), np.int32)
    grid, sizes = warps(counts.size // 2), (n_features, length, SPAN)
    launch("count_sides", grid, columns.items, sides, *sizes, counts)
    before = cupy.ascontiguousarray(cupy.cumsum(counts, axis=2, dtype=np.int64) - counts)
    out = SortedColumns(*(cupy.empty((n_features, n_left + n_right), np.int32) for _ in range(2)))
    launch("scatter_sides", grid, *columns, sides, before, *sizes, n_left, n_right, *out)
    return out


def _walk(X: Array, tree: FlatTree, gaps: bool) -> tuple[Array, Array]:
    leaves, above = cupy.empty(len(X), np.int32), cupy.full(len(tree.feature), np.inf)
    launch("walk_tree", blocks_for(len(X)), X, *tree, *X.shape, leaves, above, GAPS=gaps)
    return leaves, above


def route(X: Array, tree: FlatTree) -> Array:
    return _walk(X, tree, False)[0]


def cut_gaps(X: Array, tree: FlatTree) -> Array:
    return _walk(X, tree, True)[1]
