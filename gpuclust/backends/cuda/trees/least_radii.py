"""The cut scan for k-center (kernels/trees/least_radii.cu)."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import launch, warps
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.cuda.trees.bin_scan import MOST_FEATURES, SORT_BYTES, order_in_segments
from gpuclust.backends.cuda.trees.columns import BinnedColumns
from gpuclust.backends.cuda.trees.stretches import warp_stretches
from gpuclust.backends.layout import Array, OpenNodes


def least_radii(columns: BinnedColumns, nodes: OpenNodes, costs: Array) -> Array:
    (n_rows, n_features), members, n_nodes = columns.X.shape, columns.members, len(nodes.n_centers)
    work, length = warp_stretches(nodes.offsets[:-1], nodes.offsets[1:]), len(members)
    by_node = nodes.offsets, np.append(0, nodes.n_centers.cumsum()), nodes.least_centers
    offsets, first_center, least_centers = (upload(each, np.int32) for each in by_node)
    radii = cupy.full(n_nodes, np.inf)
    step = min(max(columns.scratch // (SORT_BYTES * length), 1), MOST_FEATURES)
    for first in range(0, n_features, step):
        count = min(step, n_features - first)
        grid, size = (warps(work.count), count), count * length
        keys, segments = cupy.empty(size, np.uint64), cupy.empty(size, np.int32)
        given = *work.arguments, members, length, *columns.values, first
        launch("member_keys", grid, *given, keys, segments)
        order = order_in_segments(keys, segments)
        keys, items = keys.take(order), members.take(order % length)

        found = cupy.flatnonzero(items >= n_rows)
        places, centers = (found % length).astype(np.int32), items.take(found) - n_rows
        sides = cupy.empty(size), cupy.empty(size), cupy.zeros(len(places))
        rows = *work.arguments, length, first_center, places, items, centers, costs, *costs.shape
        launch("side_costs", grid, *rows, *sides)
        intervals = offsets, count, n_nodes, first_center, places, keys, least_centers
        launch("scan_radii", warps(len(places)), *intervals, *sides, radii)
    return radii
