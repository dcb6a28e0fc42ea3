"""Minimax linkage (Bien and Tibshirani 2011).

The distance of two clusters is the radius of the smallest ball that holds both and is centred on
one of their points.
"""

import numpy as np

from gpuclust.backends.jit import compiled


class MinimaxClusters:
    """Weights do not change a radius, so they are not read."""

    def __init__(self, D: np.ndarray, _: np.ndarray) -> None:
        # farthest[cluster, point] is the distance from the point to the cluster's farthest member.
        self._farthest = D
        self._cluster_of = np.arange(len(D))
        self._radii = np.zeros(len(D))  # each point's distance to the farthest in its own cluster
        self.prototypes: list[int] = []

    def distances(self, cluster: int, others: np.ndarray) -> np.ndarray:
        return _least_radii(self._farthest, self._cluster_of, self._radii, cluster, others)

    def merge(self, a: int, b: int) -> None:
        np.maximum(self._farthest[a], self._farthest[b], out=self._farthest[a])
        self._cluster_of[self._cluster_of == b] = a
        members = np.flatnonzero(self._cluster_of == a)
        self._radii[members] = self._farthest[a][members]
        self.prototypes.append(members[self._radii[members].argmin()])


@compiled
def _least_radii(
    farthest: np.ndarray,
    cluster_of: np.ndarray,
    radii: np.ndarray,
    cluster: int,
    others: np.ndarray,
) -> np.ndarray:
    # First, each ball is centred on a point of the other cluster.
    by_cluster = np.full(len(cluster_of), np.inf)
    for point, other in enumerate(cluster_of):
        by_cluster[other] = min(by_cluster[other], max(farthest[cluster, point], radii[point]))
    least = by_cluster[others]
    best = least.min()
    # Trying a centre in this cluster reads a column, which is slow, so only those that could win
    # are tried.
    for point, own in enumerate(cluster_of):
        if own == cluster and radii[point] < best:
            for at, other in enumerate(others):
                least[at] = min(least[at], max(farthest[other, point], radii[point]))
                best = min(best, least[at])
    return least
