"""Totals of distances by pair of clusters, a few rows at a time."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial.distance import cdist

from gpuclust.backends import Backend
from gpuclust.backends.layout import Totals
from gpuclust.backends.numpy.small.pairs import totals_of
from gpuclust.distances.input import Input
from gpuclust.distances.scaling import distance_exponent, scale_for_metric

BLOCK_ENTRIES = 2**21
SMALL_STEP = 256  # all the distances of these rows are held, and those to later rows are wasted
LEAST_ROWS = 2**7  # fewer would not repay a call
MOST_ROWS = 2**14  # with more, progress would not show


def pair_totals(
    backend: Backend, data: Input, order: np.ndarray, offsets: np.ndarray
) -> tuple[Iterator[tuple[range, Totals]], int]:
    """Return blocks of rows with their totals, and the power of two that scales distances.

    Cluster c is the points order[offsets[c] : offsets[c + 1]].
    """
    n, metric = data.n, data.metric
    if metric.has_kernel:
        points, exponent, _ = scale_for_metric(metric, data.values, np.float64, power=2)
        points = backend.asarray(points[order])
        step = min(max(BLOCK_ENTRIES // len(offsets) // LEAST_ROWS, 1) * LEAST_ROWS, MOST_ROWS)
        if backend.for_small_input:
            step = SMALL_STEP

        def totals(rows: range) -> Totals:
            found = backend.cluster_totals(points, offsets, rows, metric.measure, metric.is_root)
            return Totals(*map(backend.to_host, found))
    else:
        distances, exponent = _from_scipy(data) if data.are_points else _from_matrix(data)
        step = BLOCK_ENTRIES // n + 1

        def totals(rows: range) -> Totals:
            block = distances(order[rows.start : rows.stop], order[: rows.stop])
            return _reduce(block, order, offsets, rows)

    blocks = (range(start, min(start + step, n)) for start in range(0, n, step))
    return ((rows, totals(rows)) for rows in blocks), exponent


_Distances = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _from_scipy(data: Input) -> tuple[_Distances, int]:
    X, arguments = data.values, data.metric.scipy_arguments(data.values)
    return lambda rows, columns: cdist(X[rows], X[columns], **arguments), 0


def _from_matrix(data: Input) -> tuple[_Distances, int]:
    # One point has no distances, but its diagonal entry is read and dropped.
    condensed = data.condensed() if data.n > 1 else np.zeros(1)
    exponent = distance_exponent(condensed, 2)

    def distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        low, high = np.minimum.outer(rows, columns), np.maximum.outer(rows, columns)
        entries = low * (2 * data.n - low - 3) // 2 + high - 1
        return np.ldexp(condensed[entries].astype(np.float64), exponent)

    return distances, exponent


def _reduce(block: np.ndarray, order: np.ndarray, offsets: np.ndarray, rows: range) -> Totals:
    """Do what Backend.cluster_totals does, given the rows' distances to all up to their last."""
    is_earlier = np.arange(rows.stop) < np.array(rows)[:, None]
    if (bad := is_earlier & ~(np.isfinite(block) & (block >= 0))).any():
        row, column = np.argwhere(bad)[0]
        raise ValueError(
            f"distances must be finite and not negative; that of rows {order[column]} and "
            f"{order[rows[row]]} is {block[row, column]}"
        )
    return totals_of(block, offsets, rows)
