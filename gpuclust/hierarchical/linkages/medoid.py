"""Medoid linkage: the distance of two clusters is that of their most central points."""

import numpy as np

from gpuclust.backends.jit import compiled

TIED_TOTALS = 1e-12  # equal totals that were summed in different orders differ by less than this


class MedoidClusters:
    """A cluster's medoid is the member with the least total distance to the others."""

    def __init__(self, D: np.ndarray, weights: np.ndarray) -> None:
        self._D, self._weights = D, weights
        self._members = list(np.arange(len(D))[:, None])
        self._medoids = np.arange(len(D))
        self._totals = np.zeros(len(D))  # each point's total distance within its cluster
        self.prototypes: list[int] = []

    def distances(self, cluster: int, others: np.ndarray) -> np.ndarray:
        return self._D[self._medoids[cluster]][self._medoids[others]]

    def merge(self, a: int, b: int) -> None:
        parts = sorted([self._members[a], self._members[b]], key=len)
        _add_cross_totals(self._D, self._weights, parts[0], parts[1], self._totals)
        members = self._members[a] = np.concatenate(parts)
        self._members[b] = np.empty(0, np.int64)
        totals = self._totals[members]
        self._medoids[a] = members[totals <= totals.min() * (1 + TIED_TOTALS)].min()
        self.prototypes.append(self._medoids[a])


@compiled
def _add_cross_totals(
    D: np.ndarray, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray, totals: np.ndarray
) -> None:
    for row in rows:
        for column in columns:
            totals[row] += weights[column] * D[row, column]
            totals[column] += weights[row] * D[row, column]
