"""Clusters whose distances are all held in a matrix on the device."""

from collections.abc import Iterator

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, ClusterMatrix, Link, Neighbors, Unions
from gpuclust.hierarchical.clusters.base import ClusterDistances
from gpuclust.hierarchical.merges import Successors
from gpuclust.hierarchical.update_rules import UpdateRule, ward_scalars


class MatrixDistances(ClusterDistances):
    """Reads distances from a ClusterMatrix, and rewrites a union's row by the update rule.

    Row i belongs to clusters[i]. For Ward's linkage, the entries are squared distances of means.
    """

    def __init__(
        self,
        backend: Backend,
        rule: UpdateRule,
        weights: np.ndarray,
        values: Array,
        clusters: np.ndarray,
    ) -> None:
        super().__init__(backend, rule, weights)
        self._values = values
        self._cluster_at = clusters
        self._row_of = np.empty(len(weights), np.int32)
        self._row_of[clusters] = np.arange(len(clusters))
        self._ages = np.zeros(len(clusters), np.int32)
        self._is_active = np.ones(len(clusters), bool)

    def search(
        self, active: np.ndarray, queries: np.ndarray, precision: int
    ) -> Iterator[Neighbors]:
        backend = self.backend
        rows = backend.asarray(self._row_of[queries])
        scalars = backend.asarray(ward_scalars(self.weights[self._cluster_at]))
        values, found = backend.nearest_in_matrix(self._matrix(), rows, scalars, self.rule.link)
        neighbors = np.append(self._cluster_at, np.int32(-1))[backend.to_host(found)]
        yield Neighbors(queries, neighbors, backend.to_host(values), exact=True)

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        rows, columns = self._row_of[a].astype(np.int64), self._row_of[b].astype(np.int64)
        is_stale = self._ages[rows] < self._ages[columns]
        size = len(self._cluster_at)
        entries = np.where(is_stale, columns * size + rows, rows * size + columns)
        values = self.backend.to_host(self._values.ravel()[self.backend.asarray(entries)])
        if self.rule.link == Link.WARD:
            values /= ward_scalars(self.weights[a]) + ward_scalars(self.weights[b])
        return values

    def among(self, clusters: np.ndarray, floor: float) -> np.ndarray:
        return self.between(clusters[:, None], clusters[None, :])

    def merge(self, unions: Unions, after: Successors, height_sums: np.ndarray) -> None:
        roots = unions.parts[unions.offsets[:-1]]
        # Each of Ward's merges adds half its squared height to the union's sum of squares.
        spreads = height_sums * ward_scalars(self.weights[roots]) * (self.rule.link == Link.WARD)
        by_row = unions._replace(parts=self._row_of[unions.parts])
        self._is_active[by_row.parts] = False
        self.backend.merge_matrix(
            self._matrix(),
            Unions(*map(self.backend.asarray, by_row)),
            self.backend.asarray(spreads),
            self.rule.link,
        )
        self._is_active[self._row_of[roots]] = True
        self._ages[self._row_of[roots]] = self._ages.max() + 1

    def _matrix(self) -> ClusterMatrix:
        active = self.backend.asarray(np.flatnonzero(self._is_active), np.int32)
        return ClusterMatrix(self._values, self.backend.asarray(self._ages), active)
