"""The nearest clusters of some rows of the cluster matrix."""

import numpy as np

from gpuclust.backends.cuda.launcher import launch, slices_for, warps
from gpuclust.backends.cuda.linkage.neighbor_lists import empty_neighbor_lists, join_slices
from gpuclust.backends.layout import Array, ClusterMatrix

ENTRIES_PER_SLICE = 1024  # at least, since every slice fills a neighbour list of its own


def nearest_in_matrix(
    matrix: ClusterMatrix, rows: Array, scalars: Array, link: int
) -> tuple[Array, Array]:
    n_slices = slices_for(warps(len(rows)), len(matrix.active) // ENTRIES_PER_SLICE)
    found = empty_neighbor_lists(n_slices, len(rows), np.float64)
    sizes = len(matrix.values), len(matrix.active), len(rows)
    grid = warps(len(rows)), n_slices
    launch("nearest_in_matrix", grid, *matrix, rows, scalars, *sizes, link, *found)
    return join_slices(*found, rows)
