"""Iterative Mistake Minimization (IMM; Dasgupta, Frost, Moshkovitz and Rashtchian 2020).

A mistake is a row that a cut separates from its nearest centre. Each node takes the cut with the
fewest mistakes, and those rows are then ignored. EMN (Esfandiari, Mirrokni and Narayanan 2022)
first divides the mistakes by the number of centres on the side that has fewer.
"""

import numpy as np

from gpuclust.backends.cpu.small import SmallBackend
from gpuclust.backends.layout import Array, Columns, Cuts
from gpuclust.explainable.builders.level_by_level import Level, Score, Scoring, grow_by_levels
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem
from gpuclust.explainable.result_check import Claim, check_claims


class _Mistakes(Scoring):
    """Scores a cut by its mistakes, and keeps Backend.side_balance current as rows drop out."""

    def __init__(self, problem: TreeProblem, per_center: bool) -> None:
        self.row_centers = problem.nearest
        self._backend = problem.data.backend
        self._fixed_point_weights = problem.data.fixed_point_weights
        self._problem, self._per_center = problem, per_center
        self.units = 1 / problem.fixed_point_unit

    def start(self, columns: Columns) -> None:
        rows = self._backend.row_numbers(self.row_centers)
        self._balance = self._backend.side_balance(
            columns, rows, self.row_centers, self._fixed_point_weights
        )

    def best_cuts(self, level: Level) -> Cuts:
        return self._backend.fewest_mistakes(
            level.columns,
            level.nodes,
            self.row_centers,
            self._fixed_point_weights,
            self._balance,
            self._per_center,
        )

    def drop(self, columns: Columns, rows: Array) -> None:
        self._balance -= self._backend.side_balance(
            columns, rows, self.row_centers, self._fixed_point_weights
        )

    def check(self, tree: TreeBuilder, scores: dict[int, Score]) -> None:
        """The mistakes of all the cuts are the rows that are not at their centre's leaf."""
        problem, backend = self._problem, self._backend
        homes = SmallBackend().route(problem.cut_centers, tree.flat())
        counts, mistakes = tree.subtree_sums(np.bincount(homes, minlength=len(tree.feature))), 0.0
        for node, score in scores.items():
            fewer = min(counts[tree.left[node]], counts[tree.right[node]])
            mistakes += score.value * (fewer if self._per_center else 1)
        claim = Claim.about(mistakes, len(problem.cut_rows) / problem.fixed_point_unit)
        own_homes = backend.xp.take(backend.asarray(homes), problem.nearest)
        check_claims(problem, tree, {0: claim}, lambda leaves: (leaves != own_homes) * 1.0)


def grow_imm(problem: TreeProblem) -> TreeBuilder:
    """Grow the tree whose every cut makes the fewest mistakes."""
    return grow_by_levels(problem, _Mistakes(problem, per_center=False))


def grow_emn(problem: TreeProblem) -> TreeBuilder:
    """Grow the tree whose every cut makes the fewest mistakes per centre on its smaller side."""
    return grow_by_levels(problem, _Mistakes(problem, per_center=True))
