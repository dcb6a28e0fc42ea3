"""Linkages that give each cluster a centre, and merge the two whose centres are closest."""

from collections.abc import Callable

import numpy as np

from gpuclust.backends.layout import Merges
from gpuclust.distances.enclosing_ball import smallest_ball
from gpuclust.hierarchical.clusters.moments import MomentDistances
from gpuclust.hierarchical.dendrogram import linkage_matrix_in_order
from gpuclust.hierarchical.engines.closest_centers import merge_closest_centers
from gpuclust.hierarchical.linkages.geometric_median import geometric_median
from gpuclust.hierarchical.prepared_points import prepare_points, spare_memory
from gpuclust.hierarchical.problem import Hierarchy, LinkageProblem
from gpuclust.hierarchical.update_rules import CENTROID, UpdateRule
from gpuclust.progress import Progress

QUEUE_BYTES_PER_VALUE = 28  # the queue, its float32 copy, and the copies that compact it

# solve(points, weights, hint) returns the points' centre, and a hint for solving a superset.
Solve = Callable[[np.ndarray, np.ndarray, np.ndarray | None], tuple[np.ndarray, np.ndarray]]


def solve_geometric_median(
    points: np.ndarray, weights: np.ndarray, hint: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    median = geometric_median(points, weights, hint)
    return median, median


def solve_enclosing_ball(
    points: np.ndarray, _: np.ndarray, hint: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    ball = smallest_ball(points, hint)
    return ball.center, ball.support


def link_by_means(rule: UpdateRule, problem: LinkageProblem) -> Hierarchy:
    """Run centroid or median linkage, where a union's centre is a mean of its parts' centres."""
    return _link(problem, rule, solve=None)


def link_by_solver(solve: Solve, problem: LinkageProblem) -> Hierarchy:
    """Run a linkage in which each union's centre must be found anew from all its points."""
    return _link(problem, CENTROID, solve)


def _link(problem: LinkageProblem, rule: UpdateRule, solve: Solve | None) -> Hierarchy:
    backend, measure = problem.backend, problem.data.metric.measure
    with backend.activate():
        spare_memory(problem, bytes_per_value=QUEUE_BYTES_PER_VALUE)
        prepared = prepare_points(problem, as_float64=True)
        scaled, weights = prepared.scaled, prepared.weights
        points = backend.to_host(scaled.points)
        center_of_union = _CenterSolver(solve, points, backend.to_host(weights)) if solve else None
        with Progress(problem.title, len(weights) - 1, "merges") as progress:
            clusters = MomentDistances(backend, rule, weights, scaled, measure)
            merges = merge_closest_centers(clusters, points, center_of_union, progress)
        merges = prepared.restore(Merges(*map(backend.asarray, merges)), are_squares=True)
    return Hierarchy(linkage_matrix_in_order(merges))


class _CenterSolver:
    """Keeps each cluster's points on the host, and finds the centre of each union from them."""

    def __init__(self, solve: Solve, points: np.ndarray, weights: np.ndarray) -> None:
        self._solve, self._points, self._weights = solve, points, weights
        self._members = list(np.arange(len(points))[:, None])
        self._hints: dict[int, np.ndarray] = {}

    def __call__(self, a: int, b: int) -> np.ndarray:
        # The answer for the larger part is nearly that for the union.
        large, small = sorted([a, b], key=lambda cluster: -len(self._members[cluster]))
        rows = np.concatenate([self._members[large], self._members[small]])
        self._members[a], self._members[b] = rows, np.empty(0, np.int64)
        hint = self._hints.pop(large, None)
        self._hints.pop(small, None)
        center, self._hints[a] = self._solve(self._points[rows], self._weights[rows], hint)
        return center
