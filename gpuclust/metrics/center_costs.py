"""The k-means, k-medians and k-center costs of nested partitions, at each cluster's best centre."""

import numpy as np

from gpuclust.distances.ball_radius import radius_bound
from gpuclust.distances.enclosing_ball import smallest_ball
from gpuclust.distances.scaling import scale, unscale

COSTS = ("kmeans_cost", "kmedians_cost", "kcenter_cost")
# With this many rows and features, an active-set method needs too many steps for a ball.
MANY_DIMENSIONS = 48


def center_costs(X: np.ndarray, levels: list[np.ndarray]) -> np.ndarray:
    """Return the three COSTS of each partition, (3, n_levels).

    The rows of X are ordered so that every cluster is a contiguous range. `levels` has an array for
    each partition, finest first, of the positions at which its clusters end.
    """
    points, exponent, _ = scale(X, np.float64, 2)
    # Most clusters belong to many levels. Key each by its start and end, to measure it only once.
    keys = [np.append(0, ends[:-1]) * (len(X) + 1) + ends for ends in levels]
    distinct = np.unique(np.concatenate(keys))
    starts, ends = np.divmod(distinct, len(X) + 1)
    squares, deviations, radii = _measure_clusters(
        np.ascontiguousarray(points.T), starts, ends - starts
    )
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


class _EnclosingBalls:
    """The clusters' smallest enclosing balls, each solved only if it may be the largest.

    `bounds` starts as an upper bound on each radius, and becomes exact as the balls are solved.
    """

    def __init__(
        self, points: np.ndarray, starts: np.ndarray, ends: np.ndarray, bounds: np.ndarray
    ) -> None:
        self._points, self._starts, self._ends, self._bounds = points, starts, ends, bounds
        self._is_exact = ends - starts <= 2
        # Marks the rows on the surface of the last ball solved around them. The next starts there.
        self._supports = np.zeros(len(points), bool)

    def largest_radius(self, clusters: np.ndarray) -> float:
        """Return the largest radius among these clusters. Ask for coarser levels first."""
        while not self._is_exact[cluster := clusters[self._bounds[clusters].argmax()]]:
            self._solve(cluster, self._bounds[clusters][self._is_exact[clusters]].max(initial=0))
        return self._bounds[cluster]

    def _solve(self, cluster: int, to_beat: float) -> None:
        """Replace a cluster's bound by its exact radius, or by a bound below `to_beat`."""
        rows = slice(self._starts[cluster], self._ends[cluster])
        if min(self._points[rows].shape) >= MANY_DIMENSIONS:
            radius, is_exact = radius_bound(self._points[rows], to_beat)
            if is_exact or radius < to_beat:
                self._bounds[cluster], self._is_exact[cluster] = radius, is_exact
                return
        ball = smallest_ball(self._points[rows], np.flatnonzero(self._supports[rows]))
        self._supports[rows] = False
        self._supports[rows.start + ball.support] = True
        self._bounds[cluster], self._is_exact[cluster] = ball.radius, True
