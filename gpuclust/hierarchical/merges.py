"""Sequences of merges, and what a linkage makes of them.

A cluster lives in a slot: the index of one of its points. Merging b into a empties slot b.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Unions


class Rule(NamedTuple):
    link: int
    halves: bool = False  # two merging clusters count equally, whatever they weigh


class Merges(NamedTuple):
    """In an order where each cluster is formed before it is used."""

    a: np.ndarray  # int32
    b: np.ndarray
    heights: np.ndarray


def concatenate(batches: list[Merges]) -> Merges:
    empty = Merges(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    return Merges(*(np.concatenate(field) for field in zip(empty, *batches, strict=True)))


@compiled
def unite(merges: Merges, weights: np.ndarray, halves: bool) -> tuple[Unions, np.ndarray]:
    """Group merges by the cluster that they end in, and add up `weights` in place.

    Also returns the sum of each union's heights.
    """
    a, b, heights = merges
    splits = np.empty((len(a), 2))
    for merge in range(len(a)):
        total = weights[a[merge]] + weights[b[merge]]
        splits[merge, 0] = 0.5 if halves else weights[a[merge]] / total
        splits[merge, 1] = 0.5 if halves else weights[b[merge]] / total
        weights[a[merge]] = total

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
        share_of[b[merge]] = share_of[a[merge]] * splits[merge, 1]
        share_of[a[merge]] *= splits[merge, 0]
        sizes[union] += 1
        height_sums[union] += heights[merge]

    offsets = np.zeros(count + 1, np.int32)
    parts, shares = np.empty(count + len(a), np.int32), np.empty(count + len(a))
    for union in range(count):
        offsets[union + 1] = offsets[union] + sizes[union]
        parts[offsets[union]], shares[offsets[union]] = roots[union], share_of[roots[union]]
    for slot in b:
        union = union_of[slot]
        sizes[union] -= 1
        place = offsets[union] + sizes[union]
        parts[place], shares[place] = slot, share_of[slot]
    return Unions(parts, offsets, shares), height_sums[:count]


class Successors(NamedTuple):
    """For every slot, what a round of merges made of it."""

    slots: np.ndarray  # int32: where its points are now
    shares: np.ndarray  # its part of that cluster
    unions: np.ndarray  # int32: the union that it joined, or -1


def successors(unions: Unions, n_slots: int) -> Successors:
    after = Successors(
        np.arange(n_slots, dtype=np.int32), np.ones(n_slots), np.full(n_slots, -1, np.int32)
    )
    owners = np.repeat(np.arange(len(unions.offsets) - 1), np.diff(unions.offsets))
    after.slots[unions.parts] = unions.parts[unions.offsets[:-1]][owners]
    after.shares[unions.parts], after.unions[unions.parts] = unions.shares, owners
    return after
