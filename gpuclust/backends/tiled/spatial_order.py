"""Put points in an order that keeps neighbours together, so that tiles can be pruned."""

import numpy as np

from gpuclust.backends import LinkageBackend
from gpuclust.backends.layout import Array, Norm
from gpuclust.backends.tiled.layout import TILE

# With more features, cuts along the axes no longer keep separate groups of points apart.
MOST_FEATURES_FOR_AXES = 6
MOST_PIVOTS = 1024


def spatial_order(backend: LinkageBackend, points: Array, fits_float32: bool) -> Array:
    """Return the order of a k-d tree's leaves. Wide points are first grouped by nearest pivot."""
    n, n_features = points.shape
    if n_features <= MOST_FEATURES_FOR_AXES or n <= 4 * TILE:
        return backend.kd_order(points, None)
    cells = _pivot_cells(backend, points, np.float32 if fits_float32 else np.float64)
    return backend.kd_order(points, cells)


def _pivot_cells(backend: LinkageBackend, points: Array, dtype: type) -> Array:
    """Return each point's nearest pivot. The pivots are numbered along a greedy tour."""
    count = min(len(points) // TILE, MOST_PIVOTS)
    # Pivots at a fixed stride could fall in step with a pattern in the file.
    chosen = np.random.default_rng(0).choice(len(points), count, replace=False)
    pivots = points[backend.asarray(chosen)]
    gaps = backend.to_host(backend.center_distances(pivots, pivots.astype(dtype), Norm.SQUARES))
    tour = [0]
    for _ in range(count - 1):
        gaps[:, tour[-1]] = np.inf
        tour.append(int(gaps[tour[-1]].argmin()))
    toured = pivots[backend.asarray(tour)].astype(dtype)
    return backend.nearest_centers(points, toured, Norm.SQUARES)[0]
