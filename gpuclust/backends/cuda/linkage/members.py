"""List each cluster's points, and share clusters out among the blocks of the tile routine."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import blocks_for, launch
from gpuclust.backends.layout import (
    Array,
    Members,
)
from gpuclust.backends.tiled.layout import TILE, Lanes
from gpuclust.backends.tiled.stacks import sizes_of

CLUSTERS_PER_RUN = 1024  # each run leaves a block partly empty


def sort_by_cluster(cluster_of: Array) -> tuple[Array, Array]:
    rows, clusters = cupy.argsort(cluster_of), cupy.arange(len(cluster_of) + 1, dtype=np.int32)
    return rows.astype(np.int32), cupy.searchsorted(cluster_of[rows], clusters).astype(np.int32)


def _running_totals(values: Array) -> Array:
    totals = cupy.zeros(len(values) + 1, np.int32)
    totals[1:] = cupy.cumsum(values, dtype=np.int32)
    return totals


def group_lanes(members: Members, clusters: Array) -> Lanes:
    count, sizes = len(clusters), sizes_of(members, clusters)
    ends, grid = cupy.empty(count, np.int32), blocks_for(-(-count // CLUSTERS_PER_RUN))
    launch("fill_blocks", grid, sizes, count, CLUSTERS_PER_RUN, ends)
    starts = cupy.flatnonzero(ends == sizes).astype(np.int32)
    first_cluster = cupy.concatenate([starts, cupy.full(1, count, np.int32)])
    filled = ends[first_cluster[1:] - 1]
    first_panel = _running_totals((filled + TILE - 1) // TILE)

    # Each lane finds its point among those of all the clusters, end to end.
    lanes, offsets = (
        cupy.arange(int(first_panel[-1]) * TILE, dtype=np.int32),
        _running_totals(sizes),
    )
    blocks = cupy.searchsorted(first_panel, lanes // TILE, side="right") - 1
    lanes -= first_panel[blocks] * TILE
    points = offsets[starts][blocks] + cupy.minimum(lanes, filled[blocks] - 1)
    own = cupy.searchsorted(offsets, points, side="right") - 1
    rows = members.rows[(members.offsets[clusters] - offsets[:-1])[own] + points]
    shares = members.shares[rows] * (lanes < filled[blocks])
    anchors = cupy.minimum(starts[:, None] + cupy.arange(TILE), first_cluster[1:, None] - 1)
    return Lanes(first_panel, first_cluster, ends, rows, shares, clusters[anchors.ravel()])
