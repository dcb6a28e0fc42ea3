"""Iterative Mistake Minimization (Dasgupta, Frost, Moshkovitz and Rashtchian 2020).

Each node takes the cut that parts the fewest rows from their nearest centres, and those rows play
no further part. Esfandiari, Mirrokni and Narayanan divide that number by the centres on the side
with fewer.
"""

import numpy as np

from gpuclust.backends.layout import Array, Columns, Cuts
from gpuclust.explainable.builders.level_by_level import Level, Scoring, grow_by_levels
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem


class _Mistakes(Scoring):
    def __init__(self, task: TreeProblem, per_center: bool) -> None:
        self.rows, self.owners = task.cut_rows, task.nearest
        self._backend, self._masses = task.sample.backend, task.sample.masses
        self._per_center = per_center

    def start(self, columns: Columns) -> None:
        rows = self._backend.xp.arange(len(self.rows), dtype=np.int32)
        self._balance = self._backend.side_balance(columns, rows, self.owners, self._masses)

    def best_cuts(self, level: Level) -> Cuts:
        return self._backend.fewest_mistakes(
            level.columns, level.nodes, self.owners, self._masses, self._balance, self._per_center
        )

    def drop(self, columns: Columns, rows: Array) -> None:
        self._balance -= self._backend.side_balance(columns, rows, self.owners, self._masses)


def grow_imm(task: TreeProblem) -> TreeBuilder:
    return grow_by_levels(task, _Mistakes(task, per_center=False))


def grow_emn(task: TreeProblem) -> TreeBuilder:
    return grow_by_levels(task, _Mistakes(task, per_center=True))
