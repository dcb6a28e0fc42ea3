"""Clusters whose distances are all held in a matrix on the device."""

from collections.abc import Iterator

import numpy as np

from gpuclust.backends import LinkageBackend
from gpuclust.backends.layout import Array, ClusterMatrix, Link, Neighbors, Unions
from gpuclust.backends.tiled.neighbor_search import Report
from gpuclust.hierarchical.clusters.base import ClusterDistances
from gpuclust.hierarchical.merges import Round
from gpuclust.hierarchical.update_rules import UpdateRule, ward_scalars


class MatrixDistances(ClusterDistances):
    """Reads distances from a ClusterMatrix, and rewrites a union's row by the update rule.

    Row i belongs to clusters[i]. For Ward's linkage, the entries are squared distances of means.
    """

    def __init__(
        self,
        backend: LinkageBackend,
        rule: UpdateRule,
        weights: Array,
        values: Array,
        clusters: Array,
    ) -> None:
        super().__init__(backend, rule, weights)
        xp = backend.xp
        self._values = values
        self._cluster_at = xp.concatenate([clusters, xp.full(1, -1, np.int32)])
        self._row_of = xp.empty(len(weights), np.int32)
        self._row_of[clusters] = xp.arange(len(clusters), dtype=np.int32)
        self._ages, self._n_rounds = xp.zeros(len(clusters), np.int32), 0
        self._is_active = xp.ones(len(clusters), bool)

    def search(
        self, active: Array, queries: Array, precision: int, report: Report
    ) -> Iterator[Neighbors]:
        scalars = ward_scalars(self.weights[self._cluster_at[:-1]])
        rows = self._row_of[queries]
        values, found = self.backend.nearest_in_matrix(
            self._matrix(), rows, scalars, self.rule.link
        )
        yield Neighbors(queries, self._cluster_at[found], values, exact=True)

    def between(self, a: Array, b: Array) -> Array:
        rows, columns = self._row_of[a].astype(np.int64), self._row_of[b].astype(np.int64)
        is_stale, size = self._ages[rows] < self._ages[columns], len(self._values)
        entries = self.backend.xp.where(is_stale, columns * size + rows, rows * size + columns)
        values = self._values.ravel()[entries]
        if self.rule.link == Link.WARD:
            values /= ward_scalars(self.weights[a]) + ward_scalars(self.weights[b])
        return values

    def among(self, clusters: Array, floor: float) -> Array:
        return self.between(clusters[:, None], clusters[None, :])

    def merge(self, merged: Round) -> None:
        unions, link = merged.unions, self.rule.link
        if link == Link.WARD:
            # Each of Ward's merges adds half its squared height to the union's sum of squares.
            added_variances = merged.height_sums * ward_scalars(self.weights[merged.roots])
        else:
            added_variances = self.backend.xp.zeros(len(merged.roots))
        by_row = Unions(self._row_of[unions.parts], unions.offsets, unions.shares)
        self._is_active[by_row.parts] = False
        self.backend.merge_matrix(self._matrix(), by_row, added_variances, link)
        self._n_rounds += 1
        roots = self._row_of[merged.roots]
        self._is_active[roots], self._ages[roots] = True, self._n_rounds

    def _matrix(self) -> ClusterMatrix:
        active = self.backend.xp.flatnonzero(self._is_active).astype(np.int32)
        return ClusterMatrix(self._values, self._ages, active)
