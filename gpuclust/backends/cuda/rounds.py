"""The bookkeeping of mutual neighbours: cached lists, members, and a batch's chain of merges."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import blocks_for, launch
from gpuclust.backends.layout import (
    N_NEIGHBORS,
    Array,
    Members,
    Merges,
    NeighborCache,
    Successors,
    Unions,
)
from gpuclust.backends.tiled.layout import TILE, Lanes
from gpuclust.backends.tiled.stacks import sizes_of

CLUSTERS_PER_RUN = 1024  # each run leaves a block partly empty


def bounds_to_refine(cache: NeighborCache, clusters: Array, refinement: int) -> Array:
    is_chosen, grid = cupy.zeros(len(clusters) * N_NEIGHBORS, np.int8), blocks_for(len(clusters))
    launch("bounds_to_refine", grid, *cache[:4], clusters, len(clusters), refinement, is_chosen)
    entries = cupy.flatnonzero(is_chosen)
    return clusters[entries // N_NEIGHBORS].astype(np.int64) * N_NEIGHBORS + entries % N_NEIGHBORS


def certify_nearest(cache: NeighborCache, clusters: Array) -> None:
    launch("certify_nearest", blocks_for(len(clusters)), *cache, clusters, len(clusters))


def merge_lists(cache: NeighborCache, active: Array, unions: Unions, after: Successors) -> Array:
    changed = cupy.empty(len(active), np.int8)
    given = *cache[:4], active, unions.parts, unions.offsets, *after
    launch("merge_lists", blocks_for(len(active)), *given, len(active), changed)
    return active[changed > 0]


def sort_by_cluster(cluster_of: Array) -> tuple[Array, Array]:
    rows, clusters = cupy.argsort(cluster_of), cupy.arange(len(cluster_of) + 1, dtype=np.int32)
    return rows.astype(np.int32), cupy.searchsorted(cluster_of[rows], clusters).astype(np.int32)


def nn_chain(D: Array, weights: Array, link: int, equal_weights: bool) -> Merges:
    n = len(D)
    merges = cupy.empty(n - 1, np.int32), cupy.empty(n - 1, np.int32), cupy.empty(n - 1)
    chain, formed_at = cupy.empty(n, np.int32), cupy.zeros(n)
    launch("nn_chain", 1, D, weights, chain, formed_at, n, link, equal_weights, *merges)
    return Merges(*map(cupy.asnumpy, merges))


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
