"""Merge the one closest pair at a time, on the host. This assumes nothing about the linkage.

Each cluster remembers its nearest among the older ones, so every pair is watched by its younger
side. That neighbour may merge, but its distance stays a lower bound, and the search is repeated
only once that bound is the least of all (after Müllner 2011).
"""

import math
from typing import Protocol

import numpy as np

from gpuclust.backends.layout import GONE
from gpuclust.hierarchical.merges import Merges
from gpuclust.progress import Progress


class Clusters(Protocol):
    def distances(self, slot: int, others: np.ndarray) -> np.ndarray:
        """To some older clusters. Any but the least may be overestimated."""

    def merge(self, a: int, b: int) -> None:
        """Put the union in slot a."""


def merge_one_by_one(clusters: Clusters, n: int, title: str, stop_at: float = math.inf) -> Merges:
    """Once no pair is closer than `stop_at`, the rest are joined at an infinite height."""
    births, nearest, bounds = np.arange(n), np.zeros(n, np.int64), np.full(n, np.inf)
    merges = Merges(np.empty(n - 1, np.int32), np.empty(n - 1, np.int32), np.full(n - 1, np.inf))

    def search(slot: int) -> None:
        older = np.flatnonzero(births < births[slot])
        bounds[slot] = np.inf
        if len(older):
            distances = clusters.distances(slot, older)
            nearest[slot], bounds[slot] = older[distances.argmin()], distances.min()

    with Progress(title, 2 * n - 1, "clusters") as progress:
        for slot in range(n):
            search(slot)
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
