"""Each cluster's few nearest clusters, kept across merges so that few need a new search.

A cluster's list holds exact distances or lower bounds. It also has a radius: no cluster off the
list is nearer than that. For every linkage here, the distance to a union is at least the mean, by
shares, of the distances to its parts. So a merge leaves the radii valid and turns the entries of
its parts into lower bounds. A cluster searches again only when nothing on its list lies within its
radius.
"""

from typing import Any

import numpy as np

from gpuclust.backends.layout import UNKNOWN, Array, Merges, NeighborCache, Neighbors
from gpuclust.hierarchical.clusters.base import ClusterDistances


def empty_cache(xp: Any, n: int, length: int) -> NeighborCache:
    return NeighborCache(
        xp.full((n, length), -1, np.int32),
        xp.full((n, length), np.inf),
        xp.zeros((n, length), np.int8),
        xp.zeros(n),
        xp.full(n, UNKNOWN, np.int32),
        xp.zeros(n),
    )


def store(xp: Any, cache: NeighborCache, found: Neighbors) -> None:
    """Replace the queries' lists by the results of a search."""
    queries, neighbors, values, is_exact = found
    if (count := values.shape[1]) < cache.values.shape[1]:
        cache.neighbors[queries], cache.values[queries] = -1, np.inf
    cache.neighbors[queries, :count], cache.exact[queries] = neighbors, is_exact
    cache.values[queries, :count] = xp.where(neighbors < 0, np.inf, values)
    cache.radius[queries] = values[:, -1]


def find_nearest(cache: NeighborCache, clusters: Array, distances: ClusterDistances) -> None:
    """Decide these clusters' nearest from their lists, with as few exact distances as will do.

    The lowest bound is usually the answer, and its exact distance then rules out the others.
    """
    backend, xp, own = distances.backend, distances.backend.xp, clusters
    for refinement in distances.refinements:
        entries = backend.bounds_to_refine(cache, own, int(refinement))
        if not len(entries):
            break
        own, others = (
            (entries // cache.values.shape[1]).astype(np.int32),
            cache.neighbors.ravel()[entries],
        )
        # Each pair is computed in one order, so that both its ends see the same rounding.
        exact = distances.between(xp.minimum(own, others), xp.maximum(own, others))
        cache.values.ravel()[entries], cache.exact.ravel()[entries] = exact, 1
    backend.certify_nearest(cache, clusters)


def mutual_pairs(cache: NeighborCache, active: Array) -> Merges:
    """Return the pairs of clusters that are known to be each other's nearest."""
    nearest = cache.nearest.take(active)
    a = active[(nearest > active) & (cache.nearest[nearest] == active)]
    return Merges(a, cache.nearest[a], cache.nearest_bound[a])
