"""Reducible linkages in rounds: all pairs of mutual nearest neighbours merge at once.

That gives the tree of the one-at-a-time definition, because a union is never nearer to a third
cluster than both its parts were (Bruynooghe's reducibility).
"""

import math

import numpy as np

from gpuclust.hierarchical.clusters import neighbor_cache as shortlists
from gpuclust.hierarchical.clusters.base import Space
from gpuclust.hierarchical.clusters.neighbor_cache import UNKNOWN, Shortlists
from gpuclust.hierarchical.engines.nn_chain import nn_chain
from gpuclust.hierarchical.merges import Merges, concatenate, successors, unite
from gpuclust.progress import Progress

BOOKKEEPING_BYTES = 700  # per point: shortlists, indices and the temporaries of a round


def host_batch_size(n_clusters: int) -> int:
    """How many clusters the host can merge one by one in about the time of a round."""
    return 64 + 2 * math.isqrt(n_clusters)


def host_batch_bytes(n_clusters: int) -> int:
    """The batch's matrix, and the temporaries that gather it."""
    return 48 * min(host_batch_size(n_clusters) + 1, n_clusters) ** 2


def merge_in_rounds(space: Space, progress: Progress) -> Merges:
    n = len(space.weights)
    live = np.arange(n, dtype=np.int32)
    lists = shortlists.empty_shortlists(n)
    done = []
    floor = 0.0  # no two clusters are nearer, now or later
    while len(live) > (batch_size := host_batch_size(len(live))):
        enough, floor = batch_size // 16, max(floor, lists.floor[live].min())
        merges = shortlists.mutual_pairs(lists, live)
        lost = live[lists.nearest[live] == UNKNOWN]
        # A search that waits has fewer clusters to look through.
        if len(lost) and len(merges.a) < max(enough, len(lost) // 4):
            space = space.cheapest_form(live, floor)
            _search(space, lists, live, lost, progress)
            merges = shortlists.mutual_pairs(lists, live)
        if len(merges.a) < enough:
            merges = _merge_lowest(space, lists, live, batch_size)

        unions, height_sums = unite(merges, space.weights, space.rule.halves)
        after = successors(unions, n)
        live = live[after.slots[live] == live]
        space.merge(unions, after, height_sums)
        shortlists.settle(lists, shortlists.absorb(lists, live, unions, after), space.between)
        done.append(merges)
        progress.advance(len(merges.a))
    if len(live) > 1:
        done.append(_merge_on_host(space, live, max(floor, lists.floor[live].min())))
    return concatenate(done)


def _search(
    space: Space, lists: Shortlists, live: np.ndarray, lost: np.ndarray, progress: Progress
) -> None:
    def attempt(queries: np.ndarray, level: int) -> np.ndarray:
        searched = 0
        for found in space.search(live, queries, level):
            shortlists.replace(lists, *found)
            shortlists.settle(lists, found.slots, space.between)
            searched += len(found.slots)
            progress.advance(0, f"searching {searched / len(queries):.0%}")
        return queries[lists.nearest[queries] == UNKNOWN]

    space.resolve(lost, attempt)


def _merge_lowest(space: Space, lists: Shortlists, live: np.ndarray, size: int) -> Merges:
    """The next merges by height, where rounds would find them a few at a time, as along a chain.

    Take the clusters with the nearest neighbours. Below the distance at which any other cluster has
    a neighbour, every merge is among those taken.
    """
    order = np.argsort(lists.floor[live], kind="stable")
    # Ties may leave the closest pair astride the boundary.
    partner = lists.nearest[live[order[0]]]
    taken = np.union1d(live[order[:size]], partner)
    merges = _merge_on_host(space, taken, lists.floor[live[order[0]]])
    ceiling = max(lists.floor[live[order[size]]], merges.heights.min()) * (1 + 1e-13)
    return Merges(*(field[merges.heights <= ceiling] for field in merges))


def _merge_on_host(space: Space, slots: np.ndarray, floor: float) -> Merges:
    link, halves = space.rule
    D = space.among(slots, floor)
    a, b, heights = nn_chain(D, space.weights[slots], int(link), halves)
    return Merges(slots[a], slots[b], heights)
