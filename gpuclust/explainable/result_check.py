"""Hold a tree from a GPU to what its builder claimed. A CPU's trees are not checked.

A builder's claims come from the scans' sums by bin. The check walks the rows down the tree and
measures them again, by other kernels.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuclust.backends import GpuFault
from gpuclust.backends.cpu.small import SmallBackend
from gpuclust.backends.layout import Array, FlatTree, Measure, Norm
from gpuclust.explainable.builders.tree_builder import TreeBuilder, upload
from gpuclust.explainable.problem import TreeProblem

TOLERANCE = 1e-7  # Cuts are exact to 1e-9, and a sum of many costs rounds a little more.
SAMPLED_ROWS = 64


class Claim(NamedTuple):
    """The range of the weighted cost of a node's rows, each at its own leaf."""

    least: float
    most: float

    @classmethod
    def about(cls, cost: float, error: float) -> "Claim":
        return cls(cost - error, cost + error)


def check_claims(
    problem: TreeProblem,
    tree: TreeBuilder,
    claims: dict[int, Claim],
    row_costs: Callable[[Array], Array],
) -> None:
    """Raise GpuFault unless each node's claim holds. `row_costs` is given each row's leaf."""
    data, backend, n_nodes = problem.data, problem.data.backend, len(tree.feature)
    leaves = backend.route(problem.cut_rows, upload(backend, tree.flat()))
    given = row_costs(leaves).reshape(-1, 1), leaves, data.weights, backend.xp.zeros((n_nodes, 1))
    costs = tree.subtree_sums(backend.to_host(backend.cluster_sums(*given))[:, 0])
    for node, claim in claims.items():
        check_claim(claim, float(costs[node]), f"node {node} of a tree")


def check_claim(claim: Claim, cost: float, subject: str) -> None:
    if not claim.least * (1 - TOLERANCE) <= cost <= claim.most * (1 + TOLERANCE):
        claimed = claim.least if cost < claim.least else claim.most
        raise GpuFault(f"{subject} costs {cost:.9g}, but its builder claimed {claimed:.9g}")


def costs_at(
    problem: TreeProblem, by_node: np.ndarray, norm: Norm | None = None
) -> Callable[[Array], Array]:
    """Return the row_costs of a tree whose leaves have these centres, (n_nodes, n_features)."""
    data, backend = problem.data, problem.data.backend
    rows, centers = backend.row_numbers(data.X), backend.asarray(by_node)
    measure = Measure(data.norm if norm is None else norm)
    return lambda leaves: backend.pair_distances(data.X, rows, centers, leaves, measure)


def check_finished_tree(problem: TreeProblem, tree: FlatTree, leaves: Array) -> None:
    """Check that the final thresholds give these leaves. The host repeats that for a few rows.

    For those rows it also checks the nearest reference centres, on which every claim rests.
    """
    data, backend, host = problem.data, problem.data.backend, SmallBackend()
    if not backend.checks_results:
        return
    picks = np.unique(np.linspace(0, len(data.X) - 1, SAMPLED_ROWS).astype(np.int64))
    rows, own_leaves = data.entries(problem.cut_rows, picks), data.entries(leaves, picks)
    is_astray = backend.route(problem.cut_rows, upload(backend, tree)) != leaves
    if is_astray.any() or not np.array_equal(host.route(rows, tree), own_leaves):
        raise GpuFault("a tree's rules do not give its rows the labels that they got")
    if data.objective.is_spacing:
        return
    nearest, measure = data.entries(problem.nearest, picks), Measure(data.norm)
    k, everyone = len(problem.centers), np.arange(len(picks))
    pairs = data.rows(picks), everyone.repeat(k), problem.centers, np.tile(np.arange(k), len(picks))
    costs = host.pair_distances(*pairs, measure).reshape(-1, k)
    is_nearest = costs <= costs.min(axis=1, keepdims=True) * (1 + TOLERANCE)
    if not (is_nearest & (np.arange(k) == nearest[:, None])).any(axis=1).all():
        raise GpuFault("a row was not given its nearest reference centre")
