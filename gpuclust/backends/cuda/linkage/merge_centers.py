"""Merge the closest pair of centres, again and again."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import blocks_for, launch
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.tiled.layout import CenterQueue

MOST_PARTS = 512  # of a step of merge_centers: about the blocks that a large GPU keeps resident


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
