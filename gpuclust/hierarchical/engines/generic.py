"""Merge the one closest pair at a time, on the host. This assumes nothing about the linkage.

Each cluster remembers its nearest among the older ones, so the younger of each pair answers for
it. That neighbour may merge, but the old distance stays a lower bound, and the cluster searches
again only once its bound is the least of all (after Müllner 2011).
"""

import math
from typing import Protocol

import numpy as np

from gpuclust.backends.layout import GONE, Merges
from gpuclust.progress import Progress


class Clusters(Protocol):
    """What this engine asks of a linkage."""

    def distances(self, cluster: int, others: np.ndarray) -> np.ndarray:
        """Return the distances to some older clusters. Any but the least may be too high."""

    def merge(self, a: int, b: int) -> None:
        """Merge b into a."""


def merge_one_by_one(clusters: Clusters, n: int, title: str, stop_at: float = math.inf) -> Merges:
    """Return all the merges. Those left once no pair is below `stop_at` are infinitely high."""
    # A cluster's birth is its number in SciPy's linkage matrix, so the older has the lower.
    births, nearest, bounds = np.arange(n), np.zeros(n, np.int64), np.full(n, np.inf)
    merges = Merges(np.empty(n - 1, np.int32), np.empty(n - 1, np.int32), np.full(n - 1, np.inf))

    def search(cluster: int) -> None:
        older = np.flatnonzero(births < births[cluster])
        bounds[cluster] = np.inf
        if len(older):
            distances = clusters.distances(cluster, older)
            nearest[cluster], bounds[cluster] = older[distances.argmin()], distances.min()

    with Progress(title, 2 * n - 1, "clusters") as progress:
        for cluster in range(n):
            search(cluster)
            progress.advance()
        done = 0
        while bounds[a := int(bounds.argmin())] < stop_at:
            b = int(nearest[a])
            if births[b] < births[a]:
                merges.a[done], merges.b[done], merges.heights[done] = a, b, bounds[a]
                clusters.merge(a, b)
                births[a], births[b], bounds[b] = n + done, GONE, np.inf
                done += 1
                progress.advance()
            search(a)
    left = np.flatnonzero(births != GONE)
    merges.a[done:], merges.b[done:] = left[0], left[1:]
    return merges
