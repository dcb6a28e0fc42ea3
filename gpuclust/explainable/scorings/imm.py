"""Iterative Mistake Minimization (IMM; Dasgupta, Frost, Moshkovitz and Rashtchian 2020).

A mistake is a row that a cut separates from its nearest centre. Each node takes the cut with the
fewest mistakes, and those rows are then ignored. EMN (Esfandiari, Mirrokni and Narayanan 2022)
first divides the mistakes by the number of centres on the side that has fewer.
"""

from gpuclust.backends.layout import Array, Columns, Cuts
from gpuclust.explainable.builders.level_by_level import Level, Scoring, grow_by_levels
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem


class _Mistakes(Scoring):
    """Scores a cut by its mistakes, and keeps Backend.side_balance current as rows drop out."""

    def __init__(self, problem: TreeProblem, per_center: bool) -> None:
        self.row_centers = problem.nearest
        self._backend = problem.data.backend
        self._fixed_point_weights = problem.data.fixed_point_weights
        self._per_center = per_center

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


def grow_imm(problem: TreeProblem) -> TreeBuilder:
    """Grow the tree whose every cut makes the fewest mistakes."""
    return grow_by_levels(problem, _Mistakes(problem, per_center=False))


def grow_emn(problem: TreeProblem) -> TreeBuilder:
    """Grow the tree whose every cut makes the fewest mistakes per centre on its smaller side."""
    return grow_by_levels(problem, _Mistakes(problem, per_center=True))
