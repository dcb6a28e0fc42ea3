"""The NumPy backend for trees of sparse rows, whose work follows the stored values."""

from typing import Any

import numpy as np

from gpuclust.backends.cpu.backend import NumpyBackend
from gpuclust.backends.cpu.small import SmallBackend
from gpuclust.backends.cpu.small import columns as walks
from gpuclust.backends.cpu.sparse import centers as by_center
from gpuclust.backends.cpu.sparse import columns, scans
from gpuclust.backends.cpu.sparse.best_split import best_split
from gpuclust.backends.cpu.sparse.points import SparsePoints
from gpuclust.backends.layout import Array, Cuts, Measure, OpenNodes, Terms
from gpuclust.backends.sizes import is_small


class SparseBackend(NumpyBackend):
    """The rows that are cut must be SparsePoints. Those that are measured may be dense."""

    def __init__(self, n_rows: int) -> None:
        super().__init__()
        self._dense = SmallBackend() if is_small(n_rows) else NumpyBackend()

    route = staticmethod(walks.route)
    cut_intervals = staticmethod(walks.cut_intervals)
    index_columns: Any = staticmethod(columns.index_columns)
    split_columns: Any = staticmethod(columns.split_columns)
    best_split: Any = staticmethod(best_split)

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        return values if isinstance(values, SparsePoints) else super().asarray(values, dtype)

    def to_host(self, array: Array) -> np.ndarray:
        return array.matrix.toarray() if isinstance(array, SparsePoints) else np.asarray(array)

    def center_distances(self, X: Array, centers: Array, norm: int) -> Array:
        if isinstance(X, SparsePoints):
            return by_center.center_distances(X, centers, norm)
        return self._dense.center_distances(X, centers, norm)

    def nearest_centers(self, X: Array, centers: Array, norm: int) -> tuple[Array, Array]:
        distances = self.center_distances(X, centers, norm)
        return distances.argmin(axis=0).astype(np.int32), distances.min(axis=0)

    def pair_distances(self, A: Array, a: Array, B: Array, b: Array, measure: Measure) -> Array:
        if isinstance(A, SparsePoints):
            return by_center.center_distances(A, B, measure.norm)[b, a]
        return self._dense.pair_distances(A, a, B, b, measure)

    def cluster_sums(
        self, X: Array, labels: Array, weights: Array, centers: Array, rows: Array | None = None
    ) -> Array:
        if not isinstance(X, SparsePoints):
            return self._dense.cluster_sums(X, labels, weights, centers, rows)
        if rows is not None:
            X, weights = X[rows], weights[rows]
        return by_center.cluster_sums(X, labels, weights, centers)

    cluster_medians: Any = staticmethod(by_center.cluster_medians)

    def side_balance(self, *_: Any) -> Array:
        """The scan works each centre's balance out for itself."""
        return np.zeros(0, np.int64)

    def fewest_mistakes(
        self,
        columns: Any,
        nodes: OpenNodes,
        labels: Array,
        fixed_point_weights: Array,
        balance: Array,
        per_center: bool,
    ) -> Cuts:
        return scans.fewest_mistakes(columns, nodes, labels, fixed_point_weights, per_center)

    def rank_centers(self, costs: Array) -> None:
        """Each node ranks its own centres."""

    def cheapest_cuts(
        self,
        columns: Any,
        nodes: OpenNodes,
        terms: Terms,
        ranking: Any,
        depth_factor: float,
        tested: Array,
    ) -> Cuts:
        return scans.cheapest_cuts(self._dense, columns, nodes, terms, depth_factor, tested)
