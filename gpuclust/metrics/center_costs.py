"""The k-means, k-medians and k-center costs of nested partitions, at each cluster's best centre."""

import numpy as np

from gpuclust.distances.enclosing_ball import smallest_ball
from gpuclust.distances.scaling import scale, unscale

COSTS = ("kmeans_cost", "kmedians_cost", "kcenter_cost")


def center_costs(X: np.ndarray, levels: list[np.ndarray]) -> np.ndarray:
    """(3, n_levels). Each level lists where its clusters end among the rows, finest first."""
    points, exponent, _ = scale(X, np.float64, 2)
    # Most clusters stand on many levels, and are measured once.
    keys = [np.append(0, ends[:-1]) * (len(X) + 1) + ends for ends in levels]
    distinct = np.unique(np.concatenate(keys))
    starts, ends = np.divmod(distinct, len(X) + 1)
    squares, deviations, radii = _measure_runs(
        np.ascontiguousarray(points.T), starts, ends - starts
    )
    balls = _Balls(points, starts, ends, radii)
    costs = np.empty((3, len(levels)))
    for level in reversed(range(len(levels))):
        runs = np.searchsorted(distinct, keys[level])
        costs[:, level] = squares[runs].sum(), deviations[runs].sum(), balls.largest_radius(runs)
    return unscale(costs, exponent * np.array([[2], [1], [1]]))


def _measure_runs(columns: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each run's k-means and k-medians cost, and its radius about its mean."""
    found = np.zeros((3, len(starts)))
    for size in np.unique(sizes[sizes > 1]):
        runs = np.flatnonzero(sizes == size)
        values = np.lib.stride_tricks.sliding_window_view(columns, size, axis=1)[:, starts[runs]]
        # From a member first, so that equal rows cost exactly 0.
        values -= values[:, :, :1].copy()
        values -= values.mean(axis=2, keepdims=True)
        squares = np.einsum("frp,frp->rp", values, values)
        values.partition(size // 2, axis=2)
        lower, upper = values[:, :, : size // 2], values[:, :, size - size // 2 :]
        halves = upper.sum(axis=2) - lower.sum(axis=2)
        found[:, runs] = squares.sum(axis=1), halves.sum(axis=0), np.sqrt(squares.max(axis=1))
    return found


class _Balls:
    """Only the largest radius counts, so a ball is solved only while its bound is the largest."""

    def __init__(
        self, points: np.ndarray, starts: np.ndarray, ends: np.ndarray, bounds: np.ndarray
    ) -> None:
        self._points, self._starts, self._ends, self._bounds = points, starts, ends, bounds
        self._is_exact = ends - starts <= 2
        # Whether each row supports the last ball solved around it: a good start for the next.
        self._supports = np.zeros(len(points), bool)

    def largest_radius(self, runs: np.ndarray) -> float:
        """Coarser levels must be asked first."""
        while not self._is_exact[run := runs[self._bounds[runs].argmax()]]:
            self._solve(run)
        return self._bounds[run]

    def _solve(self, run: int) -> None:
        rows = slice(self._starts[run], self._ends[run])
        ball = smallest_ball(self._points[rows], np.flatnonzero(self._supports[rows]))
        self._supports[rows] = False
        self._supports[rows.start + ball.support] = True
        self._bounds[run], self._is_exact[run] = ball.radius, True
