"""Sequences of merges, and the unions that a round of them forms.

A cluster's index is that of one of its points. Merging b into a leaves the union with index a.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends import LinkageBackend
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, Merges, Successors, Unions


class Round(NamedTuple):
    """The merges of one round, and what they make. All are on the backend."""

    merges: Merges
    unions: Unions
    roots: Array  # the index of each union
    height_sums: Array  # for each union, the sum of the heights of its merges
    after: Successors


def concatenate(batches: list[Merges], xp: Any = np) -> Merges:
    empty = Merges(xp.empty(0, np.int32), xp.empty(0, np.int32), xp.empty(0))
    return Merges(*(xp.concatenate(field) for field in zip(empty, *batches, strict=True)))


def round_of_pairs(xp: Any, pairs: Merges, weights: Array, equal_weights: bool) -> Round:
    """Unite disjoint pairs of clusters, and add up their `weights` in place."""
    count = len(pairs.a)
    parts = xp.empty((count, 2), np.int32)
    parts[:, 0], parts[:, 1] = pairs.a, pairs.b
    own = weights[parts]
    weights[pairs.a] = totals = own[:, 0] + own[:, 1]
    shares = xp.full((count, 2), 0.5) if equal_weights else own / totals[:, None]
    unions = Unions(parts.ravel(), 2 * xp.arange(count + 1, dtype=np.int32), shares.ravel())
    union_of_part = xp.arange(2 * count, dtype=np.int32) // 2
    return _round(xp, pairs, unions, union_of_part, pairs.heights, len(weights))


def round_of_sequence(
    backend: LinkageBackend, local: Merges, clusters: Array, weights: Array, equal_weights: bool
) -> Round:
    """Unite a few clusters by any sequence of merges, and add up their `weights` in place.

    The merges are on the host, and name the clusters by their positions in `clusters`.
    """
    own_weights, up = backend.to_host(weights[clusters]), backend.asarray
    (parts, offsets, shares), height_sums = _unite(local, own_weights, equal_weights)
    weights[clusters] = up(own_weights)
    unions = Unions(clusters[up(parts)], up(offsets), up(shares))
    union_of_part = up(np.repeat(np.arange(len(height_sums)), np.diff(offsets)), np.int32)
    merges = renamed(backend, local, clusters)
    return _round(backend.xp, merges, unions, union_of_part, up(height_sums), len(weights))


def round_of_unions(xp: Any, unions: Unions, height_sums: Array, n: int) -> Round:
    """Return a round that is known only by its unions, and so has no merges."""
    everyone = xp.arange(len(unions.parts), dtype=np.int32)
    union_of_part = (xp.searchsorted(unions.offsets, everyone, side="right") - 1).astype(np.int32)
    return _round(xp, concatenate([], xp), unions, union_of_part, height_sums, n)


def renamed(backend: LinkageBackend, local: Merges, clusters: Array) -> Merges:
    """Put the host's merges of positions in `clusters` on the backend, as merges of those."""
    a, b, heights = map(backend.asarray, local)
    return Merges(clusters[a], clusters[b], heights)


def _round(
    xp: Any, merges: Merges, unions: Unions, union_of_part: Array, height_sums: Array, n: int
) -> Round:
    roots = unions.parts[unions.offsets[:-1]]
    # The extra entry stands for no cluster, and so keeps a dropped point dropped.
    after = Successors(xp.arange(n + 1, dtype=np.int32), xp.ones(n + 1), xp.full(n, -1, np.int32))
    after.clusters[unions.parts] = roots[union_of_part]
    after.shares[unions.parts], after.unions[unions.parts] = unions.shares, union_of_part
    return Round(merges, unions, roots, height_sums, after)


@compiled
def _unite(merges: Merges, weights: np.ndarray, equal_weights: bool) -> tuple[Unions, np.ndarray]:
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
