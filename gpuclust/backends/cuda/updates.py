"""Linkage updates for a round of merges, on cluster means and on the cluster matrix."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import blocks_for, launch, slices_for, warps
from gpuclust.backends.cuda.tiles import empty_neighbor_lists, join_slices
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.layout import Array, ClusterMatrix, Unions
from gpuclust.backends.tiled.layout import CenterQueue

ENTRIES_PER_SLICE = 1024  # at least, since every slice fills a neighbour list of its own
MOST_PARTS = 512  # of a step of merge_centers: about the blocks that a large GPU keeps resident


def merge_means(means: Array, variances: Array, unions: Unions) -> None:
    count = len(unions.offsets) - 1
    launch("merge_means", warps(count), means, variances, *unions, count, means.shape[1])


def merge_matrix(matrix: ClusterMatrix, unions: Unions, added_variances: Array, link: int) -> None:
    sizes = len(matrix.values), len(matrix.active)
    grid = len(added_variances), blocks_for(len(matrix.active) + len(added_variances))
    launch("merge_matrix", grid, *matrix, *unions, added_variances, *sizes, link)


def nearest_in_matrix(
    matrix: ClusterMatrix, rows: Array, scalars: Array, link: int
) -> tuple[Array, Array]:
    n_slices = slices_for(warps(len(rows)), len(matrix.active) // ENTRIES_PER_SLICE)
    found = empty_neighbor_lists(n_slices, len(rows), np.float64)
    sizes = len(matrix.values), len(matrix.active), len(rows)
    grid = warps(len(rows)), n_slices
    launch("nearest_in_matrix", grid, *matrix, rows, scalars, *sizes, link, *found)
    return join_slices(*found, rows)


def merge_centers(
    queue: CenterQueue, first_birth: int, count: int, equal_weights: bool
) -> tuple[np.ndarray, np.ndarray]:
    n_positions, n_features = len(queue.bounds), queue.panels.shape[1] - 1
    n_blocks = min(blocks_for(n_positions), MOST_PARTS)
    # The origin is a centre from the middle of the spatial order. Float32 then spends its digits on
    # differences, and no outlier moves the origin as it would a mean.
    origin = queue.panels[len(queue.panels) // 2, :-1, 0].copy()
    rounded = cupy.empty(queue.panels.shape, np.float32)
    progress = upload(np.array([0, -1, -1], np.int32)), cupy.zeros(3, np.uint64)
    reports = cupy.empty((2, n_blocks, 2), np.uint64), cupy.empty((2, n_blocks), np.int32)
    pairs, heights = cupy.empty((count, 2), np.int32), cupy.empty(count)
    rule = n_positions, n_features, count, first_birth, equal_weights
    centers = *queue, rounded, origin
    launch("merge_centers", n_blocks, *centers, *rule, *progress, *reports, pairs, heights)
    return cupy.asnumpy(pairs), cupy.asnumpy(heights)
