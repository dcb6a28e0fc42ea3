"""The distances among the rows of any input, a few rows at a time, so with no matrix."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from gpuclust.backends import LinkageBackend
from gpuclust.backends.cpu.small.distance_blocks import block_totals
from gpuclust.backends.cpu.small.pairs import by_cluster
from gpuclust.backends.layout import Array, Link, Members, Totals, clusters_of
from gpuclust.distances import row_sets
from gpuclust.distances.input import Input, Route
from gpuclust.distances.scaling import distance_exponent, scale_for_metric

BLOCK_ENTRIES = 2**21
SMALL_STEP = 256  # all the distances of these rows are held, and those to later rows are wasted
LEAST_ROWS = 2**7  # fewer would not repay a call
MOST_ROWS = 2**14  # with more, progress would not show


class Pairs(ABC):
    """Every result is on the host, and is 2^exponent times the true one.

    In the methods that take `offsets`, cluster c is the rows offsets[c] to offsets[c + 1] - 1.
    The backend must be active throughout.
    """

    exponent: int

    def __init__(self, backend: LinkageBackend, data: Input) -> None:
        self.n, self._backend, self._metric = data.n, backend, data.metric

    @staticmethod
    def of(backend: LinkageBackend, data: Input, *, signed: bool = False) -> "Pairs":
        """With `signed`, listed distances may be negative or infinite."""
        if data.route == Route.MATRIX:
            return _HostPairs(backend, data, signed)
        return (_TiledPairs if data.route == Route.TILES else _BoxlessPairs)(backend, data)

    def take(self, rows: np.ndarray) -> Self:
        """Return the pairs of some of the rows, in this order."""
        taken = copy(self)
        taken.n = len(rows)
        taken._keep(rows)
        return taken

    def blocks(
        self, n_clusters: int, most_rows: int = MOST_ROWS, rows: range | None = None
    ) -> Iterator[range]:
        """Split these rows, or all, into the ranges for which to ask for totals."""
        step, rows = min(self._step(n_clusters), most_rows), rows or range(self.n)
        return (rows[start : start + step] for start in range(0, len(rows), step))

    @abstractmethod
    def cluster_totals(self, offsets: np.ndarray, rows: range) -> Totals:
        """Total the rows' distances to all earlier rows, by pair of clusters."""

    @abstractmethod
    def row_totals(self, offsets: np.ndarray, rows: range) -> Totals:
        """Total each row's distances to each cluster. The clusters may end before the last row."""

    @abstractmethod
    def listed(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return the distance between rows a[i] and b[i], for each i. Sort a if you can."""

    @abstractmethod
    def _keep(self, rows: np.ndarray) -> None:
        """Drop all but these rows."""

    @abstractmethod
    def _step(self, n_clusters: int) -> int:
        """Return the number of rows in a block."""

    def _down(self, totals: Totals) -> Totals:
        return Totals(*map(self._backend.to_host, totals))

    def _up(self, indices: np.ndarray | range) -> Array:
        return self._backend.asarray(np.asarray(indices, np.int32))


class _TiledPairs(Pairs):
    def __init__(self, backend: LinkageBackend, data: Input) -> None:
        super().__init__(backend, data)
        points, self.exponent, _ = scale_for_metric(data.metric, data.values, np.float64, power=2)
        self._points = backend.asarray(points)

    def cluster_totals(self, offsets: np.ndarray, rows: range) -> Totals:
        given = self._points, offsets, rows, self._metric.measure, self._metric.is_root
        return self._down(self._backend.cluster_totals(*given))

    def row_totals(self, offsets: np.ndarray, rows: range) -> Totals:
        given = self._points, offsets, rows, self._metric.measure, self._metric.is_root
        return self._down(self._backend.row_totals(*given))

    def listed(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        given = self._points, self._up(a), self._points, self._up(b), self._metric.measure
        values = self._backend.to_host(self._backend.pair_distances(*given))
        return np.sqrt(values) if self._metric.is_root else values

    def _keep(self, rows: np.ndarray) -> None:
        self._points = self._points.take(self._up(rows), axis=0)

    def _step(self, n_clusters: int) -> int:
        if self._backend.prefers_matrix:
            return SMALL_STEP
        return max(BLOCK_ENTRIES // (n_clusters + 1) // LEAST_ROWS, 1) * LEAST_ROWS


class _BlockPairs(Pairs):
    """Computes a block of distances, and then totals it."""

    def cluster_totals(self, offsets: np.ndarray, rows: range) -> Totals:
        ends = np.minimum(offsets[: clusters_of(offsets, rows).stop + 1], rows.stop)
        return by_cluster(self._totals(ends, rows, rows.start), offsets, rows)

    def row_totals(self, offsets: np.ndarray, rows: range) -> Totals:
        return self._totals(offsets, rows, offsets[-1])

    @abstractmethod
    def _totals(self, offsets: np.ndarray, rows: range, diagonal: int) -> Totals:
        """Do as Backend.block_totals does, for the rows' block of distances."""


class _BoxlessPairs(_BlockPairs):
    def __init__(self, backend: LinkageBackend, data: Input) -> None:
        super().__init__(backend, data)
        data.metric.check_rows(data.values)
        self._rows, self.exponent = row_sets.row_set(data.values, data.metric)
        self._loaded = None

    @property
    def _points(self) -> Array:
        if self._loaded is None:
            self._loaded = self._backend.load_rows(self._rows)
        return self._loaded

    def listed(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        backend, offsets = self._backend, self._up(np.arange(self.n + 1))
        singles = Members(offsets[:-1], offsets, backend.xp.ones(self.n))
        given = self._points, singles, self._up(a), self._up(b), int(Link.MAX)
        return backend.to_host(backend.listed_distances(*given))

    def _keep(self, rows: np.ndarray) -> None:
        self._rows, self._loaded = row_sets.take_rows(self._rows, rows), None

    def _step(self, n_clusters: int) -> int:
        most = SMALL_STEP if self._backend.prefers_matrix else BLOCK_ENTRIES // n_clusters + 1
        return min(row_sets.rows_per_block(self._backend, self.n), most)

    def _totals(self, offsets: np.ndarray, rows: range, diagonal: int) -> Totals:
        block = self._backend.distance_block(self._points, self._up(rows), int(offsets[-1]))
        return self._down(self._backend.block_totals(block, self._up(offsets), int(diagonal)))


class _HostPairs(_BlockPairs):
    """Reads a given matrix, or asks SciPy."""

    def __init__(self, backend: LinkageBackend, data: Input, signed: bool) -> None:
        super().__init__(backend, data)
        self._data, self._rows, self._signed, self.exponent = data, np.arange(data.n), signed, 0
        if data.are_points:
            data.metric.check_rows(data.values)
        else:
            # One point has no distances, but its diagonal entry is read and dropped.
            self._condensed = data.condensed(signed=signed) if data.n > 1 else np.zeros(1)
            self.exponent = distance_exponent(self._condensed, 1 if signed else 2)

    def listed(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a, b = self._rows[a], self._rows[b]
        if not self._data.are_points:
            return self._checked(self._read(a, b), a, b)
        starts = np.flatnonzero(np.diff(a, prepend=-1))
        runs = zip(starts, np.split(b, starts[1:]), strict=False)
        found = [self._by_scipy(a[start : start + 1], others)[0] for start, others in runs]
        return self._checked(np.concatenate([np.empty(0), *found]), a, b)

    def _keep(self, rows: np.ndarray) -> None:
        self._rows = self._rows[rows]

    def _step(self, n_clusters: int) -> int:
        return BLOCK_ENTRIES // self.n + 1

    def _totals(self, offsets: np.ndarray, rows: range, diagonal: int) -> Totals:
        a, b = self._rows[rows.start : rows.stop], self._rows[: offsets[-1]]
        block = self._by_scipy(a, b) if self._data.are_points else self._read(a[:, None], b)
        return block_totals(self._checked(block, a[:, None], b), offsets, diagonal)

    def _by_scipy(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return cdist(self._data.values[a], self._data.values[b], **self._metric.scipy_arguments())

    def _read(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        low, high = np.minimum(a, b), np.maximum(a, b)
        entries = low * (2 * self._data.n - low - 3) // 2 + high - 1
        return np.ldexp(self._condensed[entries].astype(np.float64), self.exponent)

    def _checked(self, values: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Put 0 between a row and itself, and refuse any other distance that is not allowed."""
        values[a == b] = 0
        is_valid = values > -np.inf if self._signed else (values >= 0) & (values < np.inf)
        if not is_valid.all():
            entry = np.unravel_index(is_valid.argmin(), values.shape)
            low, high = sorted(np.broadcast_to(rows, values.shape)[entry] for rows in (a, b))
            raise ValueError(
                f"distances must be {'numbers' if self._signed else 'finite and not negative'}; "
                f"that of rows {low} and {high} is {values[entry]}"
            )
        return values
