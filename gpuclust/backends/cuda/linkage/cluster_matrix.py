"""The matrix of mean or greatest distances between clusters."""

from typing import Any

import cupy

from gpuclust.backends.cuda.launcher import launch
from gpuclust.backends.cuda.linkage.members import group_lanes
from gpuclust.backends.cuda.linkage.nearest_clusters import target_slices
from gpuclust.backends.cuda.linkage.pack import pack
from gpuclust.backends.layout import Array, Measure, Members


def cluster_matrix(
    points: Array, members: Members, clusters: Array, measure: Measure, dtype: Any
) -> Array:
    lanes, size = group_lanes(members, clusters), len(clusters)
    panels = pack(points, lanes.rows, cupy.zeros(points.shape[1]), dtype)
    n_blocks, out = len(lanes.first_panel) - 1, cupy.zeros((size, size))
    grid = n_blocks, target_slices(lanes.first_panel, len(panels), n_blocks)
    blocks, sizes = (panels, lanes.shares.astype(dtype), *lanes[:3]), (size, points.shape[1])
    launch("cluster_matrix", grid, *blocks, *sizes, measure.p, measure.link, out, NORM=measure.norm)
    return out
