"""WeightedRows for rows that come in chunks."""

from typing import Any

import numpy as np

from gpuclust.backends import TreeBackend
from gpuclust.backends.binned.edges import GOLDEN_FRACTION
from gpuclust.backends.layout import Array
from gpuclust.distributed.chunked.arrays import results
from gpuclust.distributed.chunked.duplicates import distinct_rows
from gpuclust.explainable.weighted_rows import WeightedRows, drawn_indices

LAST_UNIFORM = np.nextafter(1, 0)


class ChunkedRows(WeightedRows):
    """`backend` is a ChunkedBackend, and the rows and their weights are Chunked."""

    backend: Any
    recomputes = True

    def _equal_weights(self, weight: Any, like: Array) -> Array:
        return self.backend.equal_weights(weight, like)

    def distinct_rows(self, points: Array) -> Any:
        return distinct_rows(points, self.weights)

    def capped(self, costs: Array, limits: Array) -> Array:
        return np.minimum(costs, limits)

    def entries(self, by_row: Array, indices: np.ndarray) -> np.ndarray:
        return by_row.at(indices)

    def first_of(self, rows: Array) -> np.ndarray:
        return self.X[rows].at(np.zeros(1, int))[0].astype(np.float64)

    def draw(self, chances: Array, uniforms: np.ndarray) -> np.ndarray:
        """Each number falls in one chunk's share of the chances, and then on one of its rows."""
        totals = np.zeros(len(chances.sizes))
        totals[chances.sizes > 0] = chances.by_chunk("sum")
        ends = totals.cumsum()
        targets = np.minimum(uniforms * ends[-1], np.nextafter(ends[-1], 0))
        owners = ends.searchsorted(targets, side="right")
        within = np.clip((targets - (ends - totals)[owners]) / totals[owners], 0, LAST_UNIFORM)
        return self.X.from_owners(_drawn, owners, within, chances).astype(np.float64)

    def costliest(self, costs: Array, count: int) -> np.ndarray:
        found = zip(*results(_costliest, self.X, costs, count), strict=True)
        rows, largest = map(np.concatenate, found)
        return rows[largest.argsort(kind="stable")[::-1][:count]].astype(np.float64)

    def columns(self, features: np.ndarray) -> Array:
        return self.X if len(features) == self.X.shape[1] else self.X[:, features]

    def sample(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw at most `size` rows to the host, each with the weight that it stands for."""
        if len(self.X) <= size:
            everything = np.arange(len(self.X))
            weights = self.weights.at(everything) if self.is_weighted else np.ones(len(self.X))
            return self.rows(everything), np.ldexp(weights, self.weight_exponent)
        # Each equal share of the weight gives one row, at a place that follows no period.
        uniforms = (np.arange(size) + np.arange(size) * GOLDEN_FRACTION % 1) / size
        chances = self.X.zeros() + self.weights
        share = np.ldexp(self.total_weight / size, self.weight_exponent)
        return self.draw(chances, uniforms), np.full(size, share)


def _drawn(backend: TreeBackend, uniforms: np.ndarray, X: Array, chances: Array) -> np.ndarray:
    return backend.to_host(X[backend.asarray(drawn_indices(backend, chances, uniforms))])


def _costliest(
    backend: TreeBackend, X: Array, costs: Array, count: int
) -> tuple[np.ndarray, np.ndarray]:
    rows = backend.xp.argsort(costs, kind="stable")[-count:]
    return backend.to_host(X[rows]), backend.to_host(costs[rows])
