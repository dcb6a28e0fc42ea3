"""The order of a k-d tree's leaves."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import blocks_for, launch, warps
from gpuclust.backends.layout import Array
from gpuclust.backends.tiled.layout import TILE


def kd_order(points: Array, cells: Array | None) -> Array:
    """Each level sorts every segment at once, so that the next level halves it."""
    n, positions = len(points), cupy.arange(len(points), dtype=np.int32)
    if cells is None:
        order, cells, n_cells = positions, cupy.zeros(n, np.int32), 1
    else:
        order = cupy.argsort(cells).astype(np.int32)
        cells, n_cells = cells[order], int(cells.max()) + 1
    keys = cupy.empty(n, np.uint64)
    for level in range(((n - 1) // TILE).bit_length(), 0, -1):
        segments, n_segments = cells + positions // (TILE << level), n_cells + n // (TILE << level)
        features, given = cupy.empty(n_segments, np.int32), (points, order, segments)
        launch("widest_features", warps(n_segments), *given, *points.shape, n_segments, features)
        bits = n_segments.bit_length()
        launch("split_keys", blocks_for(n), *given, features, *points.shape, bits, keys)
        order = order[cupy.argsort(keys)]
    return order
