"""Sequences of merges, and the unions that a round of them forms.

A cluster's index is that of one of its points. Merging b into a leaves the union with index a.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Unions


class Merges(NamedTuple):
    """Merges of b[i] into a[i], in an order that forms each cluster before it is used."""

    a: np.ndarray  # int32
    b: np.ndarray  # int32
    heights: np.ndarray


def concatenate(batches: list[Merges]) -> Merges:
    empty = Merges(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    return Merges(*(np.concatenate(field) for field in zip(empty, *batches, strict=True)))


@compiled
def unite(merges: Merges, weights: np.ndarray, equal_weights: bool) -> tuple[Unions, np.ndarray]:
    """Group merges by the cluster that they end in, and add up `weights` in place.

    Returns the unions, and for each the sum of the heights of its merges.
    """
    a, b, heights = merges
    merge_shares = np.empty((len(a), 2))  # of a and of b in each merge
    for merge in range(len(a)):
        total = weights[a[merge]] + weights[b[merge]]
        merge_shares[merge, 0] = 0.5 if equal_weights else weights[a[merge]] / total
        merge_shares[merge, 1] = 0.5 if equal_weights else weights[b[merge]] / total
        weights[a[merge]] = total

    # Going backwards meets each union first, and then hands its share down to its parts.
    union_of = np.full(len(weights), -1, np.int32)
    share_of = np.empty(len(weights))
    roots = np.empty(len(a), np.int32)
    sizes, height_sums = np.ones(len(a), np.int32), np.zeros(len(a))
    count = 0
    for merge in range(len(a) - 1, -1, -1):
        if union_of[a[merge]] < 0:
            union_of[a[merge]], share_of[a[merge]], roots[count] = count, 1.0, a[merge]
            count += 1
        union = union_of[b[merge]] = union_of[a[merge]]
        share_of[b[merge]] = share_of[a[merge]] * merge_shares[merge, 1]
        share_of[a[merge]] *= merge_shares[merge, 0]
        sizes[union] += 1
        height_sums[union] += heights[merge]

    offsets = np.zeros(count + 1, np.int32)
    parts, shares = np.empty(count + len(a), np.int32), np.empty(count + len(a))
    for union in range(count):
        offsets[union + 1] = offsets[union] + sizes[union]
        parts[offsets[union]], shares[offsets[union]] = roots[union], share_of[roots[union]]
    for cluster in b:
        union = union_of[cluster]
        sizes[union] -= 1
        at = offsets[union] + sizes[union]
        parts[at], shares[at] = cluster, share_of[cluster]
    return Unions(parts, offsets, shares), height_sums[:count]


class Successors(NamedTuple):
    """What a round of merges made of each cluster, by the index that it had before."""

    clusters: np.ndarray  # int32: the cluster that now holds its points
    shares: np.ndarray  # its part of that cluster
    unions: np.ndarray  # int32: the number of the union that it joined, or -1


def successors(unions: Unions, n: int) -> Successors:
    after = Successors(np.arange(n, dtype=np.int32), np.ones(n), np.full(n, -1, np.int32))
    union_of_part = np.repeat(np.arange(len(unions.offsets) - 1), np.diff(unions.offsets))
    after.clusters[unions.parts] = unions.parts[unions.offsets[:-1]][union_of_part]
    after.shares[unions.parts], after.unions[unions.parts] = unions.shares, union_of_part
    return after
