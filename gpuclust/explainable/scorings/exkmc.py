"""ExKMC (Frost, Moshkovitz and Rashtchian 2020).

Each leaf is labelled with the one reference centre at which its rows cost least. Each step makes
the cut, over all the leaves, that lowers the sum of those costs most. Leaves may share a centre.
"""

import numpy as np

from gpuclust.backends.layout import Columns, SplitCriterion
from gpuclust.explainable.builders.best_first import LazySplit, grow_best_first
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import FIXED_POINT_RANGE, TreeProblem, fixed_point_scale
from gpuclust.explainable.result_check import check_claims, costs_at
from gpuclust.explainable.scorings.imm import grow_imm
from gpuclust.explainable.scorings.leaf_scans import (
    BOUND_SLACK,
    Ledger,
    best_leaf_split,
    channel_sums,
)


def grow_exkmc(problem: TreeProblem) -> TreeBuilder:
    """Grow from a single leaf, or from IMM's tree if more than k leaves are asked for."""
    backend, costs, k = problem.data.backend, problem.center_costs, len(problem.centers)
    tree = grow_imm(problem) if problem.max_leaves > k else TreeBuilder()
    nearest_entries = backend.row_numbers(costs).astype(np.int64) * k + problem.nearest
    nearest_costs = costs.ravel()[nearest_entries] * problem.data.weights
    origin, criterion, ledger = np.zeros(k), SplitCriterion.BEST_CHANNEL, Ledger()

    def score_leaf(leaf: int, columns: Columns, *, is_new: bool) -> LazySplit | None:
        rows = columns.members
        totals = channel_sums(problem, costs, rows, origin)[:-1]
        if is_new:
            tree.label[leaf] = int(totals.argmin())
        if not (problem.nearest[rows] != tree.label[leaf]).any():
            return None
        # Neither side costs more at its best centre than the whole leaf does. So larger costs can
        # be clipped, which stops a far centre from using up the fixed-point range.
        largest_cost = 2 * totals.min()
        scale = float(fixed_point_scale(min(totals.max(), largest_cost * len(rows))))
        ceiling = max(min(largest_cost * scale, FIXED_POINT_RANGE), 1)
        ledger.costs[leaf], ledger.errors[leaf] = totals.min(), 2 * len(rows) / scale
        scan = problem, columns, costs, origin, criterion, scale, ceiling
        # No cut gains more than giving every row its own nearest centre would.
        return LazySplit(
            totals.min() * (1 + BOUND_SLACK) - float(nearest_costs[rows].sum()),
            lambda: ledger.noted(leaf, best_leaf_split(*scan)),
        )

    grow_best_first(problem, tree, score_leaf)
    if backend.checks_results:
        row_costs = costs_at(problem, problem.centers[tree.label])
        check_claims(problem, tree, ledger.claims(tree), row_costs)
    return tree
