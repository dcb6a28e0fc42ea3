"""ExKMC (Frost, Moshkovitz and Rashtchian 2020), and bisection by the sum of squares."""

import math

import numpy as np

from gpuclust.backends.layout import Array, Measure, Norm, SortedColumns, Terms
from gpuclust.explainable.best_first import Offer, grow_best_first
from gpuclust.explainable.imm import grow_imm
from gpuclust.explainable.sapling import Sapling
from gpuclust.explainable.task import FIXED_RANGE, Task, scale_for


def grow_exkmc(task: Task) -> Sapling:
    """A leaf costs what its rows do at the one centre that suits them best, which labels it."""
    backend, costs, k = task.sample.backend, task.center_costs(), len(task.centers)
    tree = grow_imm(task) if task.max_leaves > k else Sapling()

    def appraise(leaf: int, columns: SortedColumns, is_new: bool) -> Offer | None:
        rows = columns.items[0]
        totals = _sums(task, costs, rows, np.zeros(k))[:-1]
        if is_new:
            tree.label[leaf] = int(totals.argmin())
        if not (task.nearest[rows] != tree.label[leaf]).any():
            return None
        # No side's best centre costs more than the whole leaf's, so a far centre can be clipped.
        most = 2 * totals.min()
        scale = float(scale_for(min(totals.max(), most * len(rows))))
        ceiling = max(min(most * scale, FIXED_RANGE), 1)
        return _offer(task, columns, costs, np.zeros(k), scale, ceiling, squares=False)

    return grow_best_first(backend, task.cut_rows, tree, appraise, task.max_leaves, task.max_depth)


def grow_bisect(task: Task) -> Sapling:
    """Reads no centres. Each leaf is a cluster."""
    backend, X, tree = task.sample.backend, task.sample.X, Sapling()

    def appraise(leaf: int, columns: SortedColumns, is_new: bool) -> Offer | None:
        tree.label[leaf], rows = leaf, columns.items[0]
        first = task.sample.rows(backend.to_host(rows[:1]))[0]
        sums = _sums(task, X, rows, first)
        mean = first + sums[:-1] / sums[-1]
        squares = backend.pair_distances(
            X, rows, backend.asarray(mean[None]), rows * 0, Measure(Norm.SQUARES)
        )
        # By Cauchy and Schwarz, no sum of weighted deviations is larger.
        most = math.sqrt(float((squares * task.weights[rows]).sum())) * math.sqrt(sums[-1])
        return _offer(task, columns, X, mean, float(scale_for(most)), FIXED_RANGE, squares=True)

    return grow_best_first(backend, task.cut_rows, tree, appraise, task.max_leaves, task.max_depth)


def _sums(task: Task, values: Array, rows: Array, origin: np.ndarray) -> np.ndarray:
    """The rows' weighted sums of value - origin, and then their weight."""
    backend = task.sample.backend
    origin = backend.asarray(origin[None])
    return backend.to_host(
        backend.cluster_sums(values[rows], rows * 0, task.weights[rows], origin)
    )[0]


def _offer(
    task: Task,
    columns: SortedColumns,
    values: Array,
    origin: np.ndarray,
    scale: float,
    ceiling: float,
    squares: bool,
) -> Offer | None:
    backend = task.sample.backend
    limits = backend.asarray([scale], np.float64), backend.asarray([ceiling], np.float64)
    terms = Terms(values, task.weights, *limits)
    cuts = backend.best_split(columns, terms, backend.asarray(origin), task.sample.masses, squares)
    if cuts.features[0] < 0:
        return None
    gain = -cuts.scores[0] / scale / (scale if squares else 1)
    return Offer(gain, int(cuts.features[0]), int(cuts.positions[0]))
