"""Linkage one merge at a time, on the host, for a matrix that is already there."""

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Link
from gpuclust.hierarchical.merges import Merges


@compiled
def nn_chain(D: np.ndarray, weights: np.ndarray, link: int, halves: bool) -> Merges:
    """All the merges of a small square matrix, by nearest-neighbour chains. Overwrites both arrays.

    No height is below that of a merge beneath it.
    """
    n = len(D)
    merges = Merges(np.empty(n - 1, np.int32), np.empty(n - 1, np.int32), np.empty(n - 1))
    formed_at = np.zeros(n)
    chain = np.zeros(n, np.int64)
    length = 1
    for slot in range(n):
        D[slot, slot] = np.inf
    for merge in range(n - 1):
        while True:
            top = chain[length - 1]
            # Preferring the previous link on ties keeps the chain from running in a circle.
            nearest = chain[length - 2] if length > 1 else top
            least = D[top, nearest]
            for other in range(n):
                if D[top, other] < least:
                    nearest, least = other, D[top, other]
            if length > 1 and nearest == chain[length - 2]:
                break
            chain[length] = nearest
            length += 1
        a, b = min(top, nearest), max(top, nearest)
        length = max(length - 2, 1)  # slot 0 starts every chain, and is never emptied
        total = weights[a] + weights[b]
        for other in range(n):
            from_a, from_b = D[a, other], D[b, other]
            if link == Link.MAX:
                value = max(from_a, from_b)
            elif link == Link.WARD:
                value = weights[a] * from_a + weights[b] * from_b
                value += weights[other] * (from_a + from_b - least)
                value /= total + weights[other]
            elif halves:
                value = (from_a + from_b) / 2
            else:
                value = (weights[a] * from_a + weights[b] * from_b) / total
            # Rounding must not bring a union nearer than both its parts.
            D[a, other] = max(value, min(from_a, from_b))
        for other in range(n):
            D[other, a], D[other, b] = D[a, other], np.inf
        weights[a] = total
        formed_at[a] = max(least, formed_at[a], formed_at[b])
        merges.a[merge], merges.b[merge], merges.heights[merge] = a, b, formed_at[a]
    return merges


@compiled
def prim_mst(condensed: np.ndarray, n: int) -> Merges:
    """The edges of a minimum spanning tree, by Prim's algorithm, with no copy of the distances."""
    edges = Merges(np.empty(n - 1, np.int32), np.empty(n - 1, np.int32), np.empty(n - 1))
    outside = np.arange(1, n)
    reach, sources = np.full(n, np.inf), np.zeros(n, np.int32)
    newest = 0
    for edge in range(n - 1):
        best, least = 0, np.inf
        for place in range(n - 1 - edge):
            point = outside[place]
            low, high = min(point, newest), max(point, newest)
            distance = condensed[low * (2 * n - low - 3) // 2 + high - 1]
            if distance < reach[point]:
                reach[point], sources[point] = distance, newest
            if reach[point] < least:
                best, least = place, reach[point]
        newest = outside[best]
        for place in range(best, n - 2 - edge):
            outside[place] = outside[place + 1]
        edges.a[edge], edges.b[edge], edges.heights[edge] = sources[newest], newest, least
    return edges
