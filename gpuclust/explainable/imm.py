"""Iterative Mistake Minimization (Dasgupta, Frost, Moshkovitz and Rashtchian 2020).

Each node takes the cut that parts the fewest rows from their nearest centres, and those rows play
no further part. Esfandiari, Mirrokni and Narayanan divide that number by the centres on the side
with fewer.
"""

import numpy as np

from gpuclust.backends.layout import Array, Cuts
from gpuclust.explainable.levels import Level, Scoring, grow_by_levels
from gpuclust.explainable.sapling import Sapling
from gpuclust.explainable.task import Task


class _Mistakes(Scoring):
    def __init__(self, task: Task, per_center: bool) -> None:
        self.rows, self.owners = task.cut_rows, task.nearest
        self._backend = backend = task.sample.backend
        self._per_center = per_center
        self._masses = task.sample.masses
        self._centers = backend.asarray(task.cut_centers)
        self._balance = self._balance_of(backend.xp.arange(len(self.rows), dtype=np.int32))

    def _balance_of(self, rows: Array) -> Array:
        return self._backend.side_balance(self.rows, rows, self.owners, self._masses, self._centers)

    def best_cuts(self, level: Level) -> Cuts:
        return self._backend.fewest_mistakes(
            level.columns, level.nodes, self.owners, self._masses, self._balance, self._per_center
        )

    def drop(self, rows: Array) -> None:
        self._balance -= self._balance_of(rows)


def grow_imm(task: Task) -> Sapling:
    return grow_by_levels(task, _Mistakes(task, per_center=False))


def grow_emn(task: Task) -> Sapling:
    return grow_by_levels(task, _Mistakes(task, per_center=True))
