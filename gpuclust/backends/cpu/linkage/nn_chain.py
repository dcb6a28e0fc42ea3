"""The nearest-neighbour chain algorithm, for a small matrix and a reducible linkage.

The chain goes from a cluster to its nearest, and on, until the last two are each other's nearest.
Those two merge, and the rest of the chain stays valid.
"""

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Link, Merges


@compiled
def nn_chain(D: np.ndarray, weights: np.ndarray, link: int, equal_weights: bool) -> Merges:
    n = len(D)
    merges = Merges(np.empty(n - 1, np.int32), np.empty(n - 1, np.int32), np.empty(n - 1))
    formed_at = np.zeros(n)
    chain = np.zeros(n, np.int64)
    length = 1
    for cluster in range(n):
        D[cluster, cluster] = np.inf
    for merge in range(n - 1):
        while True:
            top = chain[length - 1]
            # Preferring the previous cluster on ties keeps the chain from running in a circle.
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
        length = max(length - 2, 1)  # cluster 0 starts every chain, and is never merged away
        total = weights[a] + weights[b]
        for other in range(n):
            from_a, from_b = D[a, other], D[b, other]
            if link == Link.MAX:
                value = max(from_a, from_b)
            elif link == Link.WARD:
                value = weights[a] * from_a + weights[b] * from_b
                value += weights[other] * (from_a + from_b - least)
                value /= total + weights[other]
            elif equal_weights:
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
