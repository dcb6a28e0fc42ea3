"""Merge the two clusters whose centres are closest, one pair at a time, on the backend.

This is the algorithm of generic.py, but a primitive runs many of its merges in one call.
"""

from collections.abc import Callable

import numpy as np

from gpuclust.backends import LinkageBackend, get_backend
from gpuclust.backends.layout import Merges
from gpuclust.backends.tiled.center_queue import compact, make_queue, move_center
from gpuclust.hierarchical.clusters.moments import MomentDistances
from gpuclust.hierarchical.merges import concatenate
from gpuclust.progress import Progress

# One call reads at most this many values. That takes about a second, so Ctrl-C gets through.
BATCH_WORK = 2e9
LEAST_ACTIVE_SHARE = 0.8  # the queue is compacted once less of it than this holds clusters
ROUND_TRIP_WORK = 500_000  # the values that the host reads in the time of one call to a device


def merge_closest_centers(
    clusters: MomentDistances,
    points: np.ndarray,
    center_of_union: Callable[[int, int], np.ndarray] | None,
    progress: Progress,
) -> Merges:
    """Return all the merges, with squared heights.

    A union's centre is the mean of its parts' centres, unless `center_of_union(a, b)` gives it.
    """
    n, n_features = points.shape
    if n == 1:
        return concatenate([])

    def backend_for(n_active: int) -> LinkageBackend:
        # center_of_union needs each merge on the host, and a small search is not worth the trip.
        is_small = n_active * n_features < ROUND_TRIP_WORK
        return get_backend("numpy") if center_of_union and is_small else clusters.backend

    backend, weights = backend_for(n), clusters.backend.to_host(clusters.weights)
    nearest, squares = _first_neighbors(clusters, progress)
    queue = make_queue(backend, points, weights, nearest, squares, births=np.zeros(n))
    cluster_at = np.arange(n, dtype=np.int32)  # by position in the queue
    batches, done = [], 0
    while done < n - 1:
        if n - done < LEAST_ACTIVE_SHARE * len(cluster_at):
            source, backend = backend, backend_for(n - done)
            queue, kept = compact(queue, source, backend)
            cluster_at = cluster_at[kept]
        affordable = BATCH_WORK / (len(cluster_at) * n_features)
        count = 1 if center_of_union else int(max(1, min(affordable, (n - done) // 4)))
        pairs, heights = backend.merge_centers(queue, done + 1, count, clusters.rule.equal_weights)
        a, b = cluster_at[pairs[:, 0]], cluster_at[pairs[:, 1]]
        if center_of_union:
            move_center(backend, queue, int(pairs[0, 0]), center_of_union(a[0], b[0]))
        batches.append(Merges(a, b, heights))
        done += count
        progress.advance(count)
    return concatenate(batches)


def _first_neighbors(
    clusters: MomentDistances, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's nearest neighbour, and the squared distance to it."""
    points = np.arange(len(clusters.weights), dtype=np.int32)
    nearest, squares = np.empty_like(points), np.empty(len(points))
    for queries, tied, least in clusters.nearest_points(points, progress.searching):
        # As in every search, a tie goes to the least XOR with the query. An unused -1 has the most.
        choices = (tied ^ queries[:, None]).view(np.uint32).argmin(axis=1)
        nearest[queries], squares[queries] = tied[np.arange(len(tied)), choices], least
    return nearest, squares
