"""Reduce a block of distances: by cluster, to each row's nearest, or to totals."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import blocks_for, launch, slices_for, warps
from gpuclust.backends.cuda.linkage.nearest_in_matrix import ENTRIES_PER_SLICE
from gpuclust.backends.cuda.linkage.neighbor_lists import empty_neighbor_lists, join_slices
from gpuclust.backends.layout import (
    Array,
    Members,
    Queries,
    Totals,
)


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
