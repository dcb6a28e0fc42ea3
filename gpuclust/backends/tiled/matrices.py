"""Whole matrices of distances, between points or between clusters, from the tile routine."""

from typing import Any

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, Link, Measure, Members
from gpuclust.backends.tiled.packing import Packer


def point_matrix(backend: Backend, points: Array, measure: Measure) -> Array:
    """Return the (n, n) float64 values of the measure. The diagonal is arbitrary."""
    packer = Packer(backend, backend.xp.zeros(points.shape[1]), np.float64)
    blocks, _ = packer.single_points(points, np.arange(len(points), dtype=np.int32))
    return backend.cluster_matrix(blocks, measure._replace(link=Link.MAX))


def cluster_matrix(
    backend: Backend,
    points: Array,
    means: Array,
    members: Members,
    clusters: np.ndarray,
    measure: Measure,
    dtype: Any,
) -> Array:
    """Return the mean or largest distances between these clusters, computed in `dtype`.

    `members` is on the host. The diagonal is arbitrary.
    """
    # With no origin subtracted, float32 points keep their exact differences.
    packer = Packer(backend, backend.xp.zeros(points.shape[1]), dtype)
    return backend.cluster_matrix(packer.groups(points, means, members, clusters)[0], measure)
