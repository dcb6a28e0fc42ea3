"""Ex-Greedy (Laber and Murtinho 2021) and ExShallow (Laber, Murtinho and Oliveira 2023).

After a cut, each row pays for the cheapest centre on its own side. Ex-Greedy gives each node the
cut with the least total. ExShallow adds a penalty for the estimated size of the explanations.
"""

import numpy as np

from gpuclust.backends.layout import Array, Cuts, Terms
from gpuclust.explainable.builders.level_by_level import Level, Score, Scoring, grow_by_levels
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import FIXED_POINT_RANGE, TreeProblem, fixed_point_scale
from gpuclust.explainable.result_check import Claim, check_claims, costs_at

DEPTH_FACTOR = 0.03  # the authors' choice
MAX_SCANS = 4  # how often one level may be scanned, each time with a finer fixed point
# Truncation to fixed point loses up to 1 for each row. A score this many times larger is precise.
MIN_SCORE_PER_ROW = 1e10


class _CenterCosts(Scoring):
    """Holds each row's cost at each centre."""

    def __init__(self, problem: TreeProblem, depth_factor: float = 0.0) -> None:
        self._backend = backend = problem.data.backend
        self._depth_factor, self.row_centers = depth_factor, backend.xp.empty(0, np.int32)
        self._costs, self._ranking = problem.center_costs, problem.center_ranking
        self._problem, self._weights = problem, problem.data.weights

    def check(self, tree: TreeBuilder, scores: dict[int, Score]) -> None:
        """Later cuts can only raise a node's cost. With two centres, there are none."""
        claims = {}
        for node, (value, rounding, n_centers) in scores.items():
            # The penalty is at most this share of the cost, since no explanation is longer.
            least = value / (1 + self._depth_factor * n_centers) - rounding
            claims[node] = Claim(least, value + rounding if n_centers == 2 else np.inf)
        costs = costs_at(self._problem, self._problem.centers[tree.label])
        check_claims(self._problem, tree, claims, lambda leaves: self._as_scored(costs(leaves)))

    def _as_scored(self, costs: Array) -> Array:
        return costs

    def _scan(self, level: Level, costs: Array, scales: np.ndarray, ceilings: np.ndarray) -> Cuts:
        backend = self._backend
        terms = Terms(costs, self._weights, backend.asarray(scales), backend.asarray(ceilings))
        tested, self.units = backend.asarray(level.tested), 1 / scales
        return backend.cheapest_cuts(
            level.columns, level.nodes, terms, self._ranking, self._depth_factor, tested
        )


class _SumOfCosts(_CenterCosts):
    """Scores a cut by the sum of its rows' costs, for k-means and k-medians."""

    def __init__(self, problem: TreeProblem, depth_factor: float) -> None:
        super().__init__(problem, depth_factor)
        self._scale = fixed_point_scale(float((self._costs.max(axis=1) * self._weights).sum()))

    def best_cuts(self, level: Level) -> Cuts:
        """Scan the level, and again wherever the fixed point was too imprecise.

        One far centre can use up the fixed-point range, so that ordinary costs round to little. But
        no row costs more in a best cut than the whole score just found. So the next scan clips the
        costs there, and uses a larger scale.
        """
        sizes = np.diff(level.nodes.offsets)
        scales, ceilings = np.full(len(sizes), self._scale), np.full(len(sizes), FIXED_POINT_RANGE)
        for _ in range(MAX_SCANS):
            cuts = self._scan(level, self._costs, scales, ceilings)
            is_imprecise = cuts.scores < MIN_SCORE_PER_ROW * sizes
            cost_bound = 2 * (np.where(is_imprecise, cuts.scores, 0) + sizes) / scales
            cost_bound *= 1 + self._depth_factor * level.nodes.n_centers
            finer = fixed_point_scale(cost_bound * sizes)
            is_imprecise &= finer > 4 * scales
            if not is_imprecise.any():
                break
            scales[is_imprecise] = finer[is_imprecise]
            ceilings[is_imprecise] = (finer * cost_bound)[is_imprecise]
        return cuts


class _LargestCost(_CenterCosts):
    """Scores a cut by its rows' largest distance, for k-center, and breaks ties by their sum."""

    def __init__(self, problem: TreeProblem) -> None:
        super().__init__(problem)
        self._costs = self._as_scored(self._costs)
        self._total_weight = problem.data.total_weight

    def _as_scored(self, costs: Array) -> Array:
        return self._backend.xp.sqrt(costs)

    def best_cuts(self, level: Level) -> Cuts:
        backend, xp, n = self._backend, self._backend.xp, len(self._costs)
        radii = backend.least_radii(level.columns, level.nodes, self._costs)
        row_radii = backend.spread_to_rows(level.columns, level.nodes.offsets, radii)
        # A distance beyond the radius costs more than all those within it together.
        costs = backend.asarray(xp.where(self._costs > row_radii[:, None], np.inf, self._costs))
        ceiling = float(fixed_point_scale(n))
        cost_bound = np.nan_to_num(backend.to_host(radii), posinf=1) * self._total_weight
        scales = fixed_point_scale(cost_bound, ceiling / 2)
        return self._scan(level, costs, scales, np.full(len(scales), ceiling))


def grow_greedy(problem: TreeProblem, depth_factor: float = 0.0) -> TreeBuilder:
    """Grow Ex-Greedy's tree for k-means or k-medians, or with a depth factor ExShallow's."""
    # Each side of a cut needs as many distinct rows as centres, so equal rows must count once.
    problem = problem.of_distinct_rows or problem
    return grow_by_levels(problem, _SumOfCosts(problem, depth_factor))


def grow_greedy_kcenter(problem: TreeProblem) -> TreeBuilder:
    """Grow the tree whose every cut leaves the least k-center radius."""
    problem = problem.of_distinct_rows or problem
    return grow_by_levels(problem, _LargestCost(problem))


def grow_shallow(problem: TreeProblem) -> TreeBuilder:
    """Grow ExShallow's tree."""
    return grow_greedy(
        problem, DEPTH_FACTOR if problem.depth_factor is None else problem.depth_factor
    )
