"""Each cluster's few nearest clusters, kept across merges so that few need a new search.

A cluster's list holds exact distances or lower bounds. It also has a radius: no cluster off the
list is nearer than that. For every linkage here, the distance to a union is at least the mean, by
shares, of the distances to its parts. So a merge leaves the radii valid and turns the entries of
its parts into lower bounds. A cluster searches again only when nothing on its list lies within its
radius.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import N_NEIGHBORS, Unions
from gpuclust.backends.threads import in_parallel
from gpuclust.hierarchical.merges import Merges, Successors

UNKNOWN = -1
CANCELLATION = 1e-13  # the share of a sum's terms by which rounding may have raised it
WORK_PER_LIST = 300


class NeighborCache(NamedTuple):
    """The lists of all the clusters, by cluster index."""

    neighbors: np.ndarray  # (n, N_NEIGHBORS) int32, -1 where unused
    values: np.ndarray  # (n, N_NEIGHBORS), infinite where unused
    exact: np.ndarray  # (n, N_NEIGHBORS) bool; a value that is not exact is a lower bound
    radius: np.ndarray
    nearest: np.ndarray  # int32: the nearest cluster if that is certain, or else UNKNOWN
    nearest_bound: np.ndarray  # the distance to the nearest, or else a lower bound on it


def empty_cache(n: int) -> NeighborCache:
    return NeighborCache(
        np.full((n, N_NEIGHBORS), -1, np.int32),
        np.full((n, N_NEIGHBORS), np.inf),
        np.zeros((n, N_NEIGHBORS), bool),
        np.zeros(n),
        np.full(n, UNKNOWN, np.int32),
        np.zeros(n),
    )


@compiled
def store(
    cache: NeighborCache,
    queries: np.ndarray,
    neighbors: np.ndarray,
    values: np.ndarray,
    exact: bool,
) -> None:
    """Replace the queries' lists by the results of a search."""
    for row, cluster in enumerate(queries):
        for rank in range(N_NEIGHBORS):
            cache.neighbors[cluster, rank] = neighbors[row, rank]
            cache.values[cluster, rank] = values[row, rank]
            cache.exact[cluster, rank] = exact
            if neighbors[row, rank] >= 0:
                cache.radius[cluster] = values[row, rank]


@inlined
def _best_exact(cache: NeighborCache, cluster: int) -> tuple[float, int]:
    """Return the least exact distance on a list, and whose it is. Ties go as in a search."""
    least, nearest = np.inf, UNKNOWN
    for rank in range(N_NEIGHBORS):
        value, other = cache.values[cluster, rank], cache.neighbors[cluster, rank]
        if cache.exact[cluster, rank] and other >= 0:
            wins_tie = value == least and other ^ cluster < nearest ^ cluster
            if value < least or wins_tie:
                least, nearest = value, other
    return least, nearest


@compiled
def _open_entries(cache: NeighborCache, clusters: np.ndarray, lowest_only: bool) -> np.ndarray:
    """Return the flat indices of the bounds that may yet prove to be their cluster's nearest."""
    entries = np.empty(len(clusters) * (1 if lowest_only else N_NEIGHBORS), np.int64)
    count = 0
    for cluster in clusters:
        to_beat = _best_exact(cache, cluster)[0]
        first = count
        for rank in range(N_NEIGHBORS):
            value = cache.values[cluster, rank]
            if value < to_beat and value <= cache.radius[cluster]:
                if lowest_only:
                    to_beat, count = value, first
                entries[count] = cluster * N_NEIGHBORS + rank
                count += 1
    return entries[:count]


@compiled
def _certify(cache: NeighborCache, clusters: np.ndarray) -> None:
    """Take each list's best exact entry as the nearest cluster, if it lies within the radius."""
    for cluster in clusters:
        least, nearest = _best_exact(cache, cluster)
        cache.nearest[cluster] = nearest if least <= cache.radius[cluster] else UNKNOWN
        cache.nearest_bound[cluster] = min(least, cache.radius[cluster])


def find_nearest(
    cache: NeighborCache,
    clusters: np.ndarray,
    between: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> None:
    """Decide these clusters' nearest from their lists, with as few exact distances as will do."""
    # The lowest bound is usually the answer, and its exact distance then rules out the others.
    for lowest_only in (True, False):
        entries = _open_entries(cache, clusters, lowest_only)
        if len(entries):
            a, b = (entries // N_NEIGHBORS).astype(np.int32), cache.neighbors.ravel()[entries]
            # Each pair is computed in one order, so that both its ends see the same rounding.
            cache.values.ravel()[entries] = between(np.minimum(a, b), np.maximum(a, b))
            cache.exact.ravel()[entries] = True
    _certify(cache, clusters)


def mutual_pairs(cache: NeighborCache, active: np.ndarray) -> Merges:
    """Return the pairs of clusters that are known to be each other's nearest."""
    a = active[cache.nearest[active] > active]
    a = a[cache.nearest[cache.nearest[a]] == a]
    return Merges(a, cache.nearest[a], cache.nearest_bound[a])


@subroutine
def _join_lists(
    cache: NeighborCache,
    parts: np.ndarray,
    after: Successors,
    candidates: np.ndarray,
    excesses: np.ndarray,
) -> None:
    """Make a union's list from those of its parts. The last two arrays are working space.

    The distance to a candidate is at least the mean over the pairs of parts on both sides. A pair
    that is on no list counts as the radius, and one that is listed adds its excess over that.
    """
    union = parts[0]
    radius = size_of_terms = 0.0
    count = 0
    for part in parts:
        radius += after.shares[part] * cache.radius[part]
        for rank in range(N_NEIGHBORS):
            other = cache.neighbors[part, rank]
            if other < 0 or after.clusters[other] == union:
                continue
            at = 0
            while at < count and candidates[at] != after.clusters[other]:
                at += 1
            if at == count:
                candidates[at], excesses[at] = after.clusters[other], 0.0
                count += 1
            excess = cache.values[part, rank] - cache.radius[part]
            excesses[at] += after.shares[part] * after.shares[other] * excess
            size_of_terms += after.shares[part] * abs(excess)
    base = radius - CANCELLATION * (radius + size_of_terms)
    # The lowest bounds fill the list, and the next lowest limits the radius.
    for rank in range(N_NEIGHBORS + 1):
        best = -1
        for at in range(count):
            if best < 0 or excesses[at] < excesses[best]:
                best = at
        bound = np.inf if best < 0 else max(base + excesses[best], 0.0)
        if rank == N_NEIGHBORS:
            cache.radius[union] = min(radius, bound)
            break
        cache.neighbors[union, rank] = -1 if best < 0 else candidates[best]
        cache.values[union, rank], cache.exact[union, rank] = bound, False
        if best >= 0:
            count -= 1
            candidates[best], excesses[best] = candidates[count], excesses[count]


@inlined
def _redirect(cache: NeighborCache, cluster: int, after: Successors) -> bool:
    """Point an unmerged cluster's entries at the new unions. Returns whether any changed."""
    changed = False
    radius = cache.radius[cluster]
    for rank in range(N_NEIGHBORS):
        other = cache.neighbors[cluster, rank]
        if other < 0 or after.unions[other] < 0:
            continue
        changed = True
        listed_sum = listed_share = 0.0
        for later in range(rank, N_NEIGHBORS):
            part = cache.neighbors[cluster, later]
            if part >= 0 and after.unions[part] == after.unions[other]:
                listed_sum += after.shares[part] * cache.values[cluster, later]
                listed_share += after.shares[part]
                cache.neighbors[cluster, later], cache.values[cluster, later] = -1, np.inf
        cache.neighbors[cluster, rank], cache.exact[cluster, rank] = after.clusters[other], False
        # The parts of the union that were not listed are at least the radius away.
        cache.values[cluster, rank] = (
            listed_sum + max(1 - listed_share - CANCELLATION, 0.0) * radius
        )
    return changed


@compiled
def _apply_merges(
    start: int,
    stop: int,
    cache: NeighborCache,
    active: np.ndarray,
    unions: Unions,
    after: Successors,
    changed: np.ndarray,
) -> None:
    candidates = np.empty(len(unions.parts) * N_NEIGHBORS, np.int32)
    excesses = np.empty(len(candidates))
    for at in range(start, stop):
        union = after.unions[active[at]]
        if union < 0:
            changed[at] = _redirect(cache, active[at], after)
        else:
            parts = unions.parts[unions.offsets[union] : unions.offsets[union + 1]]
            _join_lists(cache, parts, after, candidates, excesses)
            changed[at] = True


def apply_merges(
    cache: NeighborCache, active: np.ndarray, unions: Unions, after: Successors
) -> np.ndarray:
    """Update the lists after a round of merges, and return the clusters whose lists changed."""
    changed = np.empty(len(active), bool)
    in_parallel(_apply_merges, len(active), WORK_PER_LIST, cache, active, unions, after, changed)
    return active[changed]
