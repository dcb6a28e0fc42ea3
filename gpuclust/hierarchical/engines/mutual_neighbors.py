"""Merge in rounds: in each, every two clusters that are each other's nearest merge at once.

For a reducible linkage, that gives the same tree as merging the closest pair each time. Reducible
means that a union is never nearer to a third cluster than both its parts were (Bruynooghe 1977).
"""

import math

import numpy as np

from gpuclust.hierarchical.clusters import neighbor_cache
from gpuclust.hierarchical.clusters.base import ClusterDistances
from gpuclust.hierarchical.clusters.neighbor_cache import UNKNOWN, NeighborCache
from gpuclust.hierarchical.engines.nn_chain import nn_chain
from gpuclust.hierarchical.merges import Merges, concatenate, successors, unite
from gpuclust.progress import Progress

BOOKKEEPING_BYTES = 700  # for each point: its cached neighbours, indices and a round's temporaries
HOST_BYTES_PER_ENTRY = 48  # of the host's small matrix, with the temporaries that gather it
# A round is too poor to run if its pairs are fewer than this share of a host batch.
LEAST_PAIRS_PER_BATCH = 1 / 16
# A search is put off while the known pairs are at least this share of the clusters that need one.
PAIRS_PER_UNSURE = 1 / 4
HEIGHT_ROUNDING = 1e-13


def host_batch_size(n_clusters: int) -> int:
    """Return how many clusters the host can merge one by one in about the time of a round."""
    return 64 + 2 * math.isqrt(n_clusters)


def bookkeeping_bytes(n: int) -> int:
    """Return the memory that the rounds hold for n points, besides that of the distances."""
    return BOOKKEEPING_BYTES * n + HOST_BYTES_PER_ENTRY * min(host_batch_size(n) + 1, n) ** 2


def merge_in_rounds(distances: ClusterDistances, progress: Progress) -> Merges:
    """Return all the merges, in an order that forms each cluster before it is used."""
    n = len(distances.weights)
    active = np.arange(n, dtype=np.int32)
    cache = neighbor_cache.empty_cache(n)
    rounds = []
    floor = 0.0  # no two clusters are nearer than this, now or later
    while len(active) > (batch_size := host_batch_size(len(active))):
        floor = max(floor, cache.nearest_bound[active].min())
        enough = int(batch_size * LEAST_PAIRS_PER_BATCH)
        merges = neighbor_cache.mutual_pairs(cache, active)
        unsure = active[cache.nearest[active] == UNKNOWN]
        # The longer a search is put off, the fewer clusters it has to look through.
        if len(unsure) and len(merges.a) < max(enough, int(len(unsure) * PAIRS_PER_UNSURE)):
            distances = distances.cheapest_form(active, floor)
            _search(distances, cache, active, unsure, progress)
            merges = neighbor_cache.mutual_pairs(cache, active)
        if len(merges.a) < enough:
            merges = _merge_lowest(distances, cache, active, batch_size)

        unions, height_sums = unite(merges, distances.weights, distances.rule.equal_weights)
        after = successors(unions, n)
        active = active[after.clusters[active] == active]
        distances.merge(unions, after, height_sums)
        changed = neighbor_cache.apply_merges(cache, active, unions, after)
        neighbor_cache.find_nearest(cache, changed, distances.between)
        rounds.append(merges)
        progress.advance(len(merges.a))
    if len(active) > 1:
        floor = max(floor, cache.nearest_bound[active].min())
        rounds.append(_merge_on_host(distances, active, floor))
    return concatenate(rounds)


def _search(
    distances: ClusterDistances,
    cache: NeighborCache,
    active: np.ndarray,
    unsure: np.ndarray,
    progress: Progress,
) -> None:
    """Find the nearest of the active clusters to each unsure one."""

    def attempt(queries: np.ndarray, precision: int) -> np.ndarray:
        searched = 0
        for found in distances.search(active, queries, precision):
            neighbor_cache.store(cache, *found)
            neighbor_cache.find_nearest(cache, found.queries, distances.between)
            searched += len(found.queries)
            progress.advance(0, f"searching {searched / len(queries):.0%}")
        return queries[cache.nearest[queries] == UNKNOWN]

    distances.at_rising_precision(unsure, attempt)


def _merge_lowest(
    distances: ClusterDistances, cache: NeighborCache, active: np.ndarray, count: int
) -> Merges:
    """Return the next merges by height. Along a chain, rounds would find them a few at a time.

    This takes the `count` clusters that have the nearest neighbours. Below the distance at which
    any other cluster has a neighbour, every merge is among those taken.
    """
    order = active[np.argsort(cache.nearest_bound[active], kind="stable")]
    # Ties could leave one of the closest pair outside the count.
    taken = np.union1d(order[:count], cache.nearest[order[0]])
    merges = _merge_on_host(distances, taken, cache.nearest_bound[order[0]])
    ceiling = max(cache.nearest_bound[order[count]], merges.heights.min()) * (1 + HEIGHT_ROUNDING)
    return Merges(*(field[merges.heights <= ceiling] for field in merges))


def _merge_on_host(distances: ClusterDistances, clusters: np.ndarray, floor: float) -> Merges:
    """Merge a few clusters into one, as if there were no others."""
    D, rule = distances.among(clusters, floor), distances.rule
    a, b, heights = nn_chain(D, distances.weights[clusters], int(rule.link), rule.equal_weights)
    return Merges(clusters[a], clusters[b], heights)
