"""Clusters whose distances are held in a matrix on the device."""

from collections.abc import Iterator

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, ClusterMatrix, Link, Unions
from gpuclust.hierarchical.clusters.base import Found, Space
from gpuclust.hierarchical.merges import Rule, Successors


class MatrixDistances(Space):
    """Row i holds slot slots[i]. For Ward the entries are squared distances between means."""

    def __init__(
        self, backend: Backend, rule: Rule, weights: np.ndarray, values: Array, slots: np.ndarray
    ) -> None:
        super().__init__(backend, rule, weights)
        self._values = values
        self._slots = slots
        self._rows = np.empty(len(weights), np.int32)
        self._rows[slots] = np.arange(len(slots))
        self._ages = np.zeros(len(slots), np.int32)
        self._in_use = np.ones(len(slots), bool)

    def search(self, live: np.ndarray, queries: np.ndarray, level: int) -> Iterator[Found]:
        backend = self.backend
        rows = backend.asarray(self._rows[queries])
        scalars = backend.asarray(self.ward_scalars(self._slots))
        values, indices = backend.nearest_in_matrix(self._matrix(), rows, scalars, self.rule.link)
        others = np.append(self._slots, np.int32(-1))[backend.to_host(indices)]
        yield Found(queries, others, backend.to_host(values), True)

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        rows, columns = self._rows[a].astype(np.int64), self._rows[b].astype(np.int64)
        stale = self._ages[rows] < self._ages[columns]
        size = len(self._slots)
        entries = np.where(stale, columns * size + rows, rows * size + columns)
        values = self.backend.to_host(self._values.ravel()[self.backend.asarray(entries)])
        if self.rule.link == Link.WARD:
            values /= self.ward_scalars(a) + self.ward_scalars(b)
        return values

    def among(self, slots: np.ndarray, floor: float) -> np.ndarray:
        return self.between(slots[:, None], slots[None, :])

    def merge(self, unions: Unions, after: Successors, height_sums: np.ndarray) -> None:
        roots = unions.parts[unions.offsets[:-1]]
        # Each of Ward's merges adds half its squared height to the sum of squares.
        spreads = height_sums * self.ward_scalars(roots) * (self.rule.link == Link.WARD)
        by_row = unions._replace(parts=self._rows[unions.parts])
        self._in_use[by_row.parts] = False
        self.backend.merge_matrix(
            self._matrix(),
            Unions(*map(self.backend.asarray, by_row)),
            self.backend.asarray(spreads),
            self.rule.link,
        )
        self._in_use[self._rows[roots]] = True
        self._ages[self._rows[roots]] = self._ages.max() + 1

    def _matrix(self) -> ClusterMatrix:
        live = self.backend.asarray(np.flatnonzero(self._in_use), np.int32)
        return ClusterMatrix(self._values, self.backend.asarray(self._ages), live)
