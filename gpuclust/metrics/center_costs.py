"""The k-means, k-medians and k-center costs of nested partitions, at each cluster's best centre."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from gpuclust.backends import is_sparse
from gpuclust.distances.ball_radius import radius_bound, sparse_radius
from gpuclust.distances.enclosing_ball import smallest_ball
from gpuclust.distances.row_sets import compressed, scale_sparse
from gpuclust.distances.scaling import scale, unscale

COSTS = ("kmeans_cost", "kmedians_cost", "kcenter_cost")
# With this many rows and features, an active-set method needs too many steps for a ball.
MANY_DIMENSIONS = 48
DENSE_ENTRIES = 2**22  # Sparse rows or bits are made floats in full only up to this size.


def center_costs(X: Any, levels: list[np.ndarray]) -> np.ndarray:
    """Return the three COSTS of each partition, (3, n_levels).

    The rows of X are ordered so that every cluster is a contiguous range. `levels` has an array for
    each partition, finest first, of the positions at which its clusters end.
    """
    n = X.shape[0]
    # Most clusters belong to many levels. Key each by its start and end, to measure it only once.
    keys = [np.append(0, ends[:-1]) * (n + 1) + ends for ends in levels]
    distinct = np.unique(np.concatenate(keys))
    starts, ends = np.divmod(distinct, n + 1)
    # Many bits would take up to 64 times their memory as floats.
    if is_sparse(X) or (X.dtype.kind != "f" and X.size > DENSE_ENTRIES):
        points, exponent = scale_sparse(compressed(X).astype(np.float64))
        spans = map(slice, starts, ends)
        squares, deviations, radii = np.transpose([_measure_sparse(points[rows]) for rows in spans])
    else:
        points, exponent, _ = scale(X if X.dtype.kind == "f" else X.astype(float), np.float64, 2)
        columns = np.ascontiguousarray(points.T)
        squares, deviations, radii = _measure_clusters(columns, starts, ends - starts)
    balls = _EnclosingBalls(points, starts, ends, radii)
    costs = np.empty((3, len(levels)))
    for level in reversed(range(len(levels))):
        clusters = np.searchsorted(distinct, keys[level])
        costs[:, level] = (
            squares[clusters].sum(),
            deviations[clusters].sum(),
            balls.largest_radius(clusters),
        )
    return unscale(costs, exponent * np.array([[2], [1], [1]]))


def _measure_clusters(columns: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return each cluster's k-means cost, k-medians cost and radius about its mean, (3, n).

    `columns` is (n_features, n_rows). All the clusters of one size are measured together.
    """
    found = np.zeros((3, len(starts)))
    for size in np.unique(sizes[sizes > 1]):
        clusters = np.flatnonzero(sizes == size)
        values = np.lib.stride_tricks.sliding_window_view(columns, size, axis=1)[
            :, starts[clusters]
        ]
        # Subtract a member before the mean, so that equal rows cost exactly 0.
        values -= values[:, :, :1].copy()
        values -= values.mean(axis=2, keepdims=True)
        squares = np.einsum("frp,frp->rp", values, values)
        # The deviations from a median sum to the upper half's total less the lower half's.
        values.partition(size // 2, axis=2)
        lower, upper = values[:, :, : size // 2], values[:, :, size - size // 2 :]
        halves = upper.sum(axis=2) - lower.sum(axis=2)
        found[:, clusters] = squares.sum(axis=1), halves.sum(axis=0), np.sqrt(squares.max(axis=1))
    return found


def _split_full_columns(rows: Any) -> tuple[np.ndarray, Any]:
    """Return the columns that are at least half full, less their first row, and then the others.

    The first result is dense, and has at least one column. The second is sparse, with none empty.
    """
    rows = compressed(rows)
    counts = np.bincount(rows.indices, minlength=rows.shape[1])
    is_full = 2 * counts >= rows.shape[0]
    is_full[counts.argmax()] = True
    full = rows[:, np.flatnonzero(is_full)].toarray()
    return full - full[0], rows[:, np.flatnonzero(~is_full & (counts > 0))]


def _measure_sparse(rows: Any) -> tuple[float, float, float]:
    """Return the same three figures for one cluster of sparse rows."""
    size, (full, rest) = rows.shape[0], _split_full_columns(rows)
    squares, deviations, _ = _measure_clusters(full.T, np.zeros(1, int), np.array([size]))[:, 0]
    # The other columns are mostly 0. So is their median, and their means cancel few digits.
    mean = rest.sum(axis=0) / size
    reach = rest.power(2).sum(axis=1) - 2 * (rest @ mean) + mean @ mean
    squares += reach.sum()
    reach += ((full - full.mean(axis=0)) ** 2).sum(axis=1)
    return squares, deviations + np.abs(rest.data).sum(), np.sqrt(reach.max())


class _EnclosingBalls:
    """The clusters' smallest enclosing balls, each solved only if it may be the largest.

    `bounds` starts as an upper bound on each radius, and becomes exact as the balls are solved.
    """

    def __init__(
        self, points: Any, starts: np.ndarray, ends: np.ndarray, bounds: np.ndarray
    ) -> None:
        self._points, self._starts, self._ends, self._bounds = points, starts, ends, bounds
        self._is_exact = ends - starts <= 2
        # Marks the rows on the surface of the last ball solved around them. The next starts there.
        self._supports = np.zeros(points.shape[0], bool)

    def largest_radius(self, clusters: np.ndarray) -> float:
        """Return the largest radius among these clusters. Ask for coarser levels first."""
        while not self._is_exact[cluster := clusters[self._bounds[clusters].argmax()]]:
            self._solve(cluster, self._bounds[clusters][self._is_exact[clusters]].max(initial=0))
        return self._bounds[cluster]

    def _solve(self, cluster: int, to_beat: float) -> None:
        """Replace a cluster's bound by its exact radius, or by a bound below `to_beat`."""
        rows = slice(self._starts[cluster], self._ends[cluster])
        points = self._points[rows]
        if is_sparse(points):
            full, rest = _split_full_columns(points)
            if points.shape[0] * rest.shape[1] > DENSE_ENTRIES:
                radius = sparse_radius(hstack([csr_array(full), rest], "csr"), to_beat)
                self._bounds[cluster], self._is_exact[cluster] = radius, radius >= to_beat
                return
            points = np.column_stack([full, rest.toarray()])
        if min(points.shape) >= MANY_DIMENSIONS:
            radius, is_exact = radius_bound(points, to_beat)
            if is_exact or radius < to_beat:
                self._bounds[cluster], self._is_exact[cluster] = radius, is_exact
                return
        ball = smallest_ball(points, np.flatnonzero(self._supports[rows]))
        self._supports[rows] = False
        self._supports[rows.start + ball.support] = True
        self._bounds[cluster], self._is_exact[cluster] = ball.radius, True
