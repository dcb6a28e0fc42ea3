"""Distances of dense rows, bits and sparse rows, and the reductions of their blocks."""

from typing import Any

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import blocks_for, launch, slices_for, warps
from gpuclust.backends.cuda.tiles import empty_neighbor_lists, fold_pairs, join_slices
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.cuda.updates import ENTRIES_PER_SLICE
from gpuclust.backends.layout import (
    Array,
    BitRows,
    DenseRows,
    Members,
    Queries,
    RowSet,
    SparseRows,
    Totals,
)
from gpuclust.backends.tiled.layout import TILE


def load_rows(rows: Any) -> Any:
    if isinstance(rows, tuple):
        return type(rows)(*map(load_rows, rows))
    return upload(rows) if isinstance(rows, np.ndarray) else rows


def distance_block(points: RowSet, rows: Array, stop: int) -> Array:
    if isinstance(points, SparseRows):
        out = cupy.zeros((len(rows), stop))
        launch("sparse_products", len(rows), *points.by_row, *points.by_column, rows, stop, out)
        given = *points.by_row, *points[2:], rows, out.size, stop
        launch("sparse_distances", blocks_for(out.size), *given, out)
        return out
    out, own = cupy.empty((len(rows), stop)), points[0].take(rows, axis=0)
    grid, sizes = (-(-stop // TILE), -(-len(rows) // TILE)), (len(rows), stop, own.shape[1])
    if isinstance(points, BitRows):
        launch("bit_block", grid, own, *points, rows, *sizes, out)
    else:
        launch("dense_block", grid, own, points.values, *sizes, out, FORMULA=points.formula)
    return out


def listed_distances(points: RowSet, members: Members, a: Array, b: Array, link: int) -> Array:
    given: tuple[Any, ...]
    if isinstance(points, DenseRows):
        kernel, given = "listed_dense", (*points, points.values.shape[1])
    elif isinstance(points, BitRows):
        kernel, given = "listed_bits", (*points, points.words.shape[1])
    else:
        kernel, given = "listed_sparse", (*points.by_row, *points[2:])
    return fold_pairs(kernel, given, members, a, b, link)


def fold_block(block: Array, own: Members, members: Members, clusters: Array, link: int) -> Array:
    n_own, n = len(own.offsets) - 1, block.shape[1]
    folded, out = cupy.empty((n_own, n)), cupy.empty((n_own, len(clusters)))
    launch("fold_rows", blocks_for(folded.size), block, *own, n_own, n, link, folded)
    is_wide = n > 8 * len(clusters)  # the clusters are large enough for a warp each
    grid = warps(out.size) if is_wide else blocks_for(out.size)
    given = folded, *members, clusters, n_own, len(clusters), n, link
    launch("fold_columns", grid, *given, out, BY_WARPS=is_wide)
    return out


def nearest_in_block(block: Array, queries: Queries, link: int) -> tuple[Array, Array]:
    n_slices = slices_for(warps(len(block)), block.shape[1] // ENTRIES_PER_SLICE)
    found = empty_neighbor_lists(n_slices, len(block), np.float64)
    grid = warps(len(block)), n_slices
    launch("nearest_in_block", grid, block, *queries, *block.shape, link, *found)
    return join_slices(*found, queries.clusters)


def block_totals(block: Array, offsets: Array, diagonal: int) -> Totals:
    out = Totals(*(cupy.empty((len(block), len(offsets) - 1)) for _ in Totals._fields))
    sizes = *block.shape, len(offsets) - 1, diagonal
    launch("block_totals", warps(out.sums.size), block, offsets, *sizes, *out)
    return out
