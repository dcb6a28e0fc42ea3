"""The minimum spanning tree of a matrix of distances, by Prim's algorithm, on the host."""

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Merges


@compiled
def prim_mst(condensed: np.ndarray, n: int) -> Merges:
    """Return the tree's edges from a condensed matrix, which is not copied."""
    edges = Merges(np.empty(n - 1, np.int32), np.empty(n - 1, np.int32), np.empty(n - 1))
    outside = np.arange(1, n)
    # These give each outside point's distance to the tree, and the tree's point that is that near.
    to_tree, sources = np.full(n, np.inf), np.zeros(n, np.int32)
    newest = 0
    for edge in range(n - 1):
        best, least = 0, np.inf
        for at in range(n - 1 - edge):
            point = outside[at]
            low, high = min(point, newest), max(point, newest)
            distance = condensed[low * (2 * n - low - 3) // 2 + high - 1]
            if distance < to_tree[point]:
                to_tree[point], sources[point] = distance, newest
            if to_tree[point] < least:
                best, least = at, to_tree[point]
        newest = outside[best]
        for at in range(best, n - 2 - edge):
            outside[at] = outside[at + 1]
        edges.a[edge], edges.b[edge], edges.heights[edge] = sources[newest], newest, least
    return edges


def prim_mst_of_square(square: np.ndarray) -> Merges:
    """Return the tree's edges from a small square matrix, in plain NumPy that compiles nothing."""
    n = len(square)
    edges = Merges(np.empty(n - 1, np.int32), np.empty(n - 1, np.int32), np.empty(n - 1))
    to_tree, sources, is_outside = np.full(n, np.inf), np.zeros(n, np.int32), np.ones(n, bool)
    newest = 0
    for edge in range(n - 1):
        is_outside[newest], to_tree[newest] = False, np.inf
        nearer = np.flatnonzero((square[newest] < to_tree) & is_outside)
        to_tree[nearer], sources[nearer] = square[newest, nearer], newest
        newest = int(to_tree.argmin())
        edges.a[edge], edges.b[edge] = sources[newest], newest
        edges.heights[edge] = to_tree[newest]
    return edges
