"""List each cluster's points, and share clusters out among the blocks of the tile routine."""

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Members
from gpuclust.backends.tiled.layout import TILE, Lanes


@compiled
def sort_by_cluster(cluster_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = len(cluster_of)
    rows, offsets = np.empty(n, np.int32), np.zeros(n + 1, np.int32)
    for cluster in cluster_of:
        offsets[cluster] += 1
    for cluster in range(n):
        offsets[cluster + 1] += offsets[cluster]
    for point in range(n - 1, -1, -1):
        offsets[cluster_of[point]] -= 1
        rows[offsets[cluster_of[point]]] = point
    return rows, offsets


def group_lanes(members: Members, clusters: np.ndarray) -> Lanes:
    first_panel, first_cluster, ends = _fill_blocks(members.offsets, clusters)
    filled = _fill_lanes(members, clusters, first_panel, first_cluster)
    return Lanes(first_panel, first_cluster, ends, *filled)


@compiled
def _fill_blocks(offsets: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, ...]:
    first_panel = np.zeros(len(clusters) + 1, np.int32)
    first_cluster = np.zeros(len(clusters) + 1, np.int32)
    ends = np.empty(len(clusters), np.int32)
    n_blocks, filled = 0, TILE
    for cluster, index in enumerate(clusters):
        size = offsets[index + 1] - offsets[index]
        if filled + size > TILE:
            n_blocks += 1
            filled = 0
        filled += size
        ends[cluster] = filled
        first_panel[n_blocks] = first_panel[n_blocks - 1] + (filled + TILE - 1) // TILE
        first_cluster[n_blocks] = cluster + 1
    return first_panel[: n_blocks + 1], first_cluster[: n_blocks + 1], ends


@compiled
def _fill_lanes(
    members: Members, clusters: np.ndarray, first_panel: np.ndarray, first_cluster: np.ndarray
) -> tuple[np.ndarray, ...]:
    rows, shares = np.empty(first_panel[-1] * TILE, np.int32), np.zeros(first_panel[-1] * TILE)
    owners = np.empty((len(first_panel) - 1) * TILE, np.int32)
    for block in range(len(first_panel) - 1):
        lane = first_panel[block] * TILE
        own = clusters[first_cluster[block] : first_cluster[block + 1]]
        for index in own:
            for row in members.rows[members.offsets[index] : members.offsets[index + 1]]:
                rows[lane], shares[lane] = row, members.shares[row]
                lane += 1
        for spare in range(lane, first_panel[block + 1] * TILE):
            rows[spare] = rows[lane - 1]
        for at in range(TILE):
            owners[block * TILE + at] = own[min(at, len(own) - 1)]
    return rows, shares, owners
