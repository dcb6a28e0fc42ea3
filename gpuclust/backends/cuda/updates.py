"""Linkage updates for a round of merges, on cluster means and on the cluster matrix."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import (
    BUSY_BLOCKS,
    blocks_for,
    launch,
    prepare,
    slices_for,
    warps,
)
from gpuclust.backends.cuda.tiles import empty_shortlists, join_slices
from gpuclust.backends.layout import Array, CenterQueue, ClusterMatrix, Unions

ENTRIES_PER_SLICE = 1024  # at least, since every slice fills a shortlist of its own
SPARE_STEPS = 3


def merge_means(means: Array, unions: Unions) -> Array:
    spreads = cupy.empty(len(unions.offsets) - 1)
    launch(
        "merge_means", warps(len(spreads)), means, *unions, len(spreads), means.shape[1], spreads
    )
    return spreads


def merge_matrix(matrix: ClusterMatrix, unions: Unions, spreads: Array, link: int) -> None:
    sizes = len(matrix.values), len(matrix.live)
    grid = len(spreads), blocks_for(len(matrix.live) + len(spreads))
    launch("merge_matrix", grid, *matrix, *unions, spreads, *sizes, link)


def nearest_in_matrix(
    matrix: ClusterMatrix, rows: Array, scalars: Array, link: int
) -> tuple[Array, Array]:
    n_slices = slices_for(warps(len(rows)), len(matrix.live) // ENTRIES_PER_SLICE)
    found = empty_shortlists(n_slices, len(rows), np.float64)
    sizes = len(matrix.values), len(matrix.live), len(rows)
    grid = warps(len(rows)), n_slices
    launch("nearest_in_matrix", grid, *matrix, rows, scalars, *sizes, link, *found)
    return join_slices(*found, rows)


def merge_centers(
    queue: CenterQueue, first_birth: int, count: int, halves: bool
) -> tuple[np.ndarray, np.ndarray]:
    n_places, n_features = len(queue.bounds), queue.panels.shape[1] - 1
    n_blocks = min(blocks_for(n_places), BUSY_BLOCKS)
    status = cupy.asarray(np.array([0, -1], np.int32))
    reports = cupy.empty((2, n_blocks)), cupy.empty((2, n_blocks), np.int32)
    pairs, heights = cupy.empty((count, 2), np.int32), cupy.empty(count)
    read = queue.panels, queue.births, queue.bounds, n_places, n_features
    scan = prepare("scan_centers", n_blocks, *read, count, status, *reports)
    rule = n_features, count, first_birth, halves
    settle = prepare("settle_centers", 1, *queue, *rule, *reports, n_blocks, status, pairs, heights)
    while left := count - int(status[0]):
        # A merge takes one step, and another for each search that it has outdated.
        for _ in range(left + SPARE_STEPS):
            scan()
            settle()
    return cupy.asnumpy(pairs), cupy.asnumpy(heights)
