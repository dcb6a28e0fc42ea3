"""ExKMC (Frost, Moshkovitz and Rashtchian 2020), and bisection by the sum of squares."""

import math

import numpy as np

from gpuclust.backends.layout import Array, Columns, Measure, Norm, SplitCriterion, Terms
from gpuclust.explainable.builders.best_first import LazySplit, Split, grow_best_first
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import FIXED_RANGE, TreeProblem, scale_for
from gpuclust.explainable.scorings.imm import grow_imm

SLACK = 1e-6  # in a prospect, for the rounding of the gain that it bounds


def grow_exkmc(task: TreeProblem) -> TreeBuilder:
    """A leaf costs what its rows do at the one centre that suits them best, which labels it."""
    backend, costs, k = task.sample.backend, task.center_costs(), len(task.centers)
    tree = grow_imm(task) if task.max_leaves > k else TreeBuilder()
    floors = costs.ravel()[backend.xp.arange(0, costs.size, k) + task.nearest] * task.weights

    def appraise(leaf: int, columns: Columns, is_new: bool) -> LazySplit | None:
        rows = columns.members
        totals = _sums(task, costs, rows, np.zeros(k))[:-1]
        if is_new:
            tree.label[leaf] = int(totals.argmin())
        if not (task.nearest[rows] != tree.label[leaf]).any():
            return None
        # No side's best centre costs more than the whole leaf's, so a far centre can be clipped.
        most = 2 * totals.min()
        scale = float(scale_for(min(totals.max(), most * len(rows))))
        ceiling = max(min(most * scale, FIXED_RANGE), 1)
        return LazySplit(
            totals.min() * (1 + SLACK) - float(floors[rows].sum()),
            lambda: _best_offer(task, columns, costs, np.zeros(k), scale, ceiling),
        )

    return grow_best_first(backend, task.cut_rows, tree, appraise, task.max_leaves, task.max_depth)


def grow_bisect(task: TreeProblem, tree: TreeBuilder | None = None) -> TreeBuilder:
    """Reads no centres. Each leaf is a cluster. Goes on from `tree`, if there is one."""
    backend, X, grown = task.sample.backend, task.sample.X, tree or TreeBuilder()

    def appraise(leaf: int, columns: Columns, is_new: bool) -> LazySplit:
        grown.label[leaf], rows = leaf, columns.members
        first = task.sample.rows(backend.to_host(rows[:1]))[0]
        sums = _sums(task, X, rows, first)
        mean = first + sums[:-1] / sums[-1]
        squares = backend.pair_distances(
            X, rows, backend.asarray(mean[None]), rows * 0, Measure(Norm.SQUARES)
        )
        cost = float((squares * task.weights[rows]).sum())
        # By Cauchy and Schwarz, no sum of weighted deviations is larger.
        scale = float(scale_for(math.sqrt(cost) * math.sqrt(sums[-1])))
        return LazySplit(
            cost * (1 + SLACK) / task.mass_unit,
            lambda: _best_offer(task, columns, X, mean, scale, charge=SplitCriterion.SQUARED_SUMS),
        )

    return grow_best_first(backend, task.cut_rows, grown, appraise, task.max_leaves, task.max_depth)


def _sums(task: TreeProblem, values: Array, rows: Array, origin: np.ndarray) -> np.ndarray:
    """The rows' weighted sums of value - origin, and then their weight."""
    backend = task.sample.backend
    origin = backend.asarray(origin[None])
    own = values.take(rows, axis=0), rows * 0, task.weights[rows]
    return backend.to_host(backend.cluster_sums(*own, origin))[0]


def _best_offer(
    task: TreeProblem,
    columns: Columns,
    values: Array,
    origin: np.ndarray,
    scale: float,
    ceiling: float = FIXED_RANGE,
    charge: SplitCriterion = SplitCriterion.BEST_CHANNEL,
) -> Split | None:
    backend = task.sample.backend
    limits = backend.asarray([scale], np.float64), backend.asarray([ceiling], np.float64)
    terms, origin = Terms(values, task.weights, *limits), backend.asarray(origin)
    least = task.least_mass, task.least_mass
    cuts = backend.best_split(columns, terms, origin, task.sample.masses, charge, least)
    if cuts.features[0] < 0:
        return None
    gain = -cuts.scores[0] / scale / (scale if charge == SplitCriterion.SQUARED_SUMS else 1)
    return Split(gain, int(cuts.features[0]), float(cuts.thresholds[0]))
