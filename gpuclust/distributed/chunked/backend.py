"""The primitives of the trees on chunked arrays. Each chunk calls those of its own backend."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial, reduce
from typing import Any

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, FlatTree, Measure
from gpuclust.distributed.chunked import columns, medians, separating_cuts
from gpuclust.distributed.chunked.arrays import (
    Chunked,
    ChunkedPoints,
    Namespace,
    Runner,
    item,
    lazily,
    results,
)
from gpuclust.distributed.chunked.best_split import best_split
from gpuclust.distributed.chunked.least_radii import least_radii


def _primitive(name: str, backend: Backend, *arguments: Any) -> Any:
    return getattr(backend, name)(*arguments)


def _on_each(name: str, *arguments: Any) -> Chunked:
    return lazily(partial(_primitive, name), *arguments)


def _to_host(name: str, backend: Backend, *arguments: Any) -> np.ndarray:
    return backend.to_host(_primitive(name, backend, *arguments))


def _added(name: str, *arguments: Any) -> np.ndarray:
    return reduce(np.add, results(partial(_to_host, name), *arguments))


class ChunkedBackend:
    """An array with an entry for each row is Chunked, and any other is NumPy's, on the client."""

    xp: Any = Namespace()
    prefers_matrix = False

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def name(self) -> str:
        return self._runner.backend.partition(":")[0]

    @property
    def checks_results(self) -> bool:
        return self.name == "cuda"

    def activate(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        if isinstance(values, ChunkedPoints) and dtype is None:
            return values
        if isinstance(values, Chunked):
            return _on_each("asarray", values, dtype)
        return np.ascontiguousarray(values, dtype)

    def to_host(self, array: Array) -> np.ndarray:
        return np.asarray(array)

    def equal_weights(self, weight: Any, like: Chunked) -> Chunked:
        """Return `weight` for each row of `like`; chunks differ in length."""
        return lazily(_equal_weights, weight, like)

    def row_numbers(self, like: Chunked) -> Chunked:
        return _on_each("row_numbers", like)

    def negated(self, X: Chunked) -> Chunked:
        return _on_each("negated", X)

    def center_distances(self, X: Chunked, centers: np.ndarray, norm: int) -> Chunked:
        distances = _on_each("center_distances", X, centers, norm)
        distances.row_axis = 1
        return distances

    def nearest_centers(self, X: Chunked, centers: np.ndarray, norm: int) -> tuple[Array, Array]:
        both = _on_each("nearest_centers", X, centers, norm)
        return item(both, 0), item(both, 1)

    def pair_distances(self, A: Array, a: Array, B: Array, b: Array, measure: Measure) -> Chunked:
        return _on_each("pair_distances", A, a, B, b, measure)

    def count_values(self, values: Chunked, n_bins: int) -> np.ndarray:
        return _added("count_values", values, n_bins)

    def cluster_sums(
        self, X: Array, labels: Array, weights: Array, centers: Array, rows: Array | None = None
    ) -> np.ndarray:
        return _added("cluster_sums", X, labels, weights, centers, rows)

    def side_balance(
        self, index: columns.ChunkedColumns, rows: Array, labels: Array, fixed_point_weights: Array
    ) -> Chunked:
        """Each chunk keeps the balance of its own rows."""
        given = index.segments, rows, labels, fixed_point_weights
        return lazily(_side_balance, *given, sizes=labels.sizes)

    def rank_centers(self, costs: Chunked) -> Chunked:
        return _on_each("rank_centers", costs)

    def route(self, X: Chunked, tree: FlatTree) -> Chunked:
        return _on_each("route", X, tree)

    def cut_intervals(self, X: Chunked, tree: FlatTree) -> tuple[Chunked, np.ndarray]:
        both = _on_each("cut_intervals", X, tree)
        leaves = item(both, 0)
        return leaves, reduce(np.minimum, results(partial(_primitive, "to_host"), item(both, 1)))

    cluster_medians = staticmethod(medians.cluster_medians)
    index_columns = staticmethod(columns.index_columns)
    split_columns = staticmethod(columns.split_columns)
    spread_to_rows = staticmethod(columns.spread_to_rows)
    fewest_mistakes = staticmethod(separating_cuts.fewest_mistakes)
    cheapest_cuts = staticmethod(separating_cuts.cheapest_cuts)
    least_radii = staticmethod(least_radii)
    best_split = staticmethod(best_split)


def _equal_weights(backend: Backend, weight: Any, like: Array) -> Array:
    return backend.equal_weights(weight, len(like))


def _side_balance(backend: Backend, segments: columns.Segments, *rows: Array) -> Array:
    return backend.side_balance(segments.columns, *rows)
