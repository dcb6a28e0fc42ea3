"""Ex-Greedy (Laber and Murtinho 2021) and ExShallow (Laber, Murtinho and Oliveira 2023).

Each node takes the cut after which its rows are cheapest at the centres on their sides. ExShallow
adds a penalty for the size of the explanations that the cut promises.
"""

import numpy as np

from gpuclust.backends.layout import Array, Cuts, Terms
from gpuclust.distances.duplicates import first_duplicate_index
from gpuclust.explainable.builders.level_by_level import Level, Scoring, grow_by_levels
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import FIXED_RANGE, TreeProblem, scale_for

DEPTH_FACTOR = 0.03  # the authors' choice
MOST_SCANS = 4
FINE_ENOUGH = 1e10  # a score over the rounding that it may hold


class _Costs(Scoring):
    def __init__(self, task: TreeProblem, depth_factor: float = 0.0) -> None:
        self._backend = backend = task.sample.backend
        self._depth_factor, self.owners = depth_factor, backend.xp.empty(0, np.int32)
        self.rows, self._costs, self._weights = task.cut_rows, task.center_costs(), task.weights
        # Adding zero turns -0 into 0, so that equal rows have equal bits.
        firsts = first_duplicate_index(backend.to_host(task.sample.X) + 0.0)
        distinct = np.flatnonzero(firsts == np.arange(len(firsts)))
        if len(distinct) < len(firsts):
            weights = np.bincount(firsts, backend.to_host(self._weights))[distinct]
            self._weights, kept = backend.asarray(weights), backend.asarray(distinct)
            self.rows, self._costs = self.rows[kept], self._costs[kept]

    def _scan(self, level: Level, costs: Array, scales: np.ndarray, ceilings: np.ndarray) -> Cuts:
        backend = self._backend
        terms = Terms(costs, self._weights, backend.asarray(scales), backend.asarray(ceilings))
        tested = backend.asarray(level.tested)
        return backend.cheapest_cuts(level.columns, level.nodes, terms, self._depth_factor, tested)


class _Sums(_Costs):
    def __init__(self, task: TreeProblem, depth_factor: float) -> None:
        super().__init__(task, depth_factor)
        self._scale = scale_for(float((self._costs.max(axis=1) * self._weights).sum()))

    def best_cuts(self, level: Level) -> Cuts:
        """A far centre makes the fixed point coarse. Then scan again, with costs clipped.

        No best cut has a row that costs more than the score just found.
        """
        sizes = np.diff(level.nodes.offsets)
        scales, ceilings = np.full(len(sizes), self._scale), np.full(len(sizes), FIXED_RANGE)
        for _ in range(MOST_SCANS):
            cuts = self._scan(level, self._costs, scales, ceilings)
            is_coarse = cuts.scores < FINE_ENOUGH * sizes
            most = 2 * (np.where(is_coarse, cuts.scores, 0) + sizes) / scales
            most *= 1 + self._depth_factor * level.nodes.n_centers
            finer = scale_for(most * sizes)
            is_coarse &= finer > 4 * scales
            if not is_coarse.any():
                break
            scales[is_coarse], ceilings[is_coarse] = finer[is_coarse], (finer * most)[is_coarse]
        return cuts


class _Radii(_Costs):
    """The least largest distance, and then the least sum of distances."""

    def __init__(self, task: TreeProblem) -> None:
        super().__init__(task)
        self._costs = self._backend.xp.sqrt(self._costs)
        self._total_weight = float(self._weights.sum())

    def best_cuts(self, level: Level) -> Cuts:
        backend, xp, n = self._backend, self._backend.xp, len(self._costs)
        radii = backend.least_radii(level.columns, level.nodes, self._costs)
        by_item = xp.zeros(n + self._costs.shape[1])
        members, ends = level.columns.members, backend.asarray(level.nodes.offsets[1:])
        by_item[members] = radii[xp.searchsorted(ends, xp.arange(len(members)), side="right")]
        # A distance beyond the radius costs more than all those within it together.
        costs = backend.asarray(xp.where(self._costs > by_item[:n, None], np.inf, self._costs))
        ceiling = float(scale_for(n))
        most = np.nan_to_num(backend.to_host(radii), posinf=1) * self._total_weight
        return self._scan(level, costs, scale_for(most, ceiling / 2), np.full(len(most), ceiling))


def grow_greedy(task: TreeProblem) -> TreeBuilder:
    is_radius = task.sample.objective == "kcenter"
    return grow_by_levels(task, _Radii(task) if is_radius else _Sums(task, 0.0))


def grow_shallow(task: TreeProblem) -> TreeBuilder:
    factor = DEPTH_FACTOR if task.depth_factor is None else task.depth_factor
    return grow_by_levels(task, _Sums(task, factor))
