"""Grow a tree that separates the reference centres, cutting all the nodes of a level at once.

A node is open while it has more than one centre and max_depth allows another cut.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gpuclust.backends.layout import Array, Columns, Cuts, OpenNodes
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem
from gpuclust.progress import Progress


class Level(NamedTuple):
    """The open nodes of one level, with their rows and centres."""

    columns: Columns
    nodes: OpenNodes
    tested: np.ndarray  # (n_nodes, n_features): bit 0 if the path went left on it, bit 1 if right


class Score(NamedTuple):
    """What the scan claimed for one cut."""

    value: float
    rounding: float  # the most that fixed point can have changed it by
    n_centers: int  # of its node


class Scoring(ABC):
    """What distinguishes one level-by-level method from another: how it chooses its cuts."""

    # A method that drops a row once a cut separates it from its centre lists each row's centre
    # here, (n_rows,). A method that keeps all its rows has an empty array.
    row_centers: Array
    # What one fixed-point unit of the last scores is worth: for all the nodes, or for each.
    units: float | np.ndarray

    def start(self, columns: Columns) -> None:  # noqa: B027
        """Prepare to score cuts, given the columns of the root."""

    @abstractmethod
    def best_cuts(self, level: Level) -> Cuts:
        """Choose the cut of every open node of a level."""

    def drop(self, columns: Columns, rows: Array) -> None:  # noqa: B027
        """Forget these rows, which the last cuts separated from their centres."""

    @abstractmethod
    def check(self, tree: TreeBuilder, scores: dict[int, Score]) -> None:
        """Hold a GPU's finished tree to the scores of its cuts, by node."""


class _OpenNode(NamedTuple):
    node: int
    centers: np.ndarray  # the indices of the centres that reach it
    tested: np.ndarray  # by feature: bit 0 is set if its path goes left on it, bit 1 if right


def grow_by_levels(problem: TreeProblem, scoring: Scoring) -> TreeBuilder:
    """Grow the tree until every leaf has one centre, or cannot be cut."""
    backend, centers, tree = problem.data.backend, problem.cut_centers, TreeBuilder()
    n, (k, n_features) = len(problem.cut_rows), centers.shape
    if k == 1:
        return tree
    columns = problem.center_columns
    scoring.start(columns)
    open_nodes = [_OpenNode(0, np.arange(k), np.zeros(n_features, np.int8))]
    sizes, scores = np.array([n + k]), dict[int, Score]()
    with Progress("tree", k - 1, "cuts") as progress:
        while True:
            offsets = np.append(0, sizes.cumsum())
            counts = np.array([len(each.centers) for each in open_nodes])
            depth = tree.depth[open_nodes[0].node]
            least = np.array([problem.least_centers(count, depth) for count in counts])
            nodes = OpenNodes(offsets, counts, least)
            tested = np.array([each.tested for each in open_nodes])
            cuts = _best_cuts(scoring, Level(columns, nodes, tested))
            claimed = zip(cuts.scores * scoring.units, sizes * scoring.units, counts, strict=True)
            for each, feature, score in zip(open_nodes, cuts.features, claimed, strict=True):
                if feature >= 0:
                    scores[each.node] = Score(*score)
            open_nodes, kept = _apply_cuts(problem, tree, open_nodes, cuts)
            progress.advance(int(np.count_nonzero(cuts.features >= 0)))
            if not open_nodes:
                break
            parts = backend.split_columns(columns, offsets, cuts, kept, scoring.row_centers)
            columns, sizes = parts.columns, parts.sizes.T[kept.T]
            if len(parts.parted):
                scoring.drop(columns, parts.parted)
    if backend.checks_results:
        scoring.check(tree, scores)
    return tree


def _best_cuts(scoring: Scoring, level: Level) -> Cuts:
    """Choose a level's cuts, as balanced as max_depth asks for.

    Where centres with equal values leave a node no such cut, it gets its best unbalanced one.
    """
    cuts, least = scoring.best_cuts(level), level.nodes.least_centers
    if ((cuts.features < 0) & (least > 1)).any():
        nodes = level.nodes._replace(least_centers=np.where(cuts.features < 0, 1, least))
        return scoring.best_cuts(level._replace(nodes=nodes))
    return cuts


def _apply_cuts(
    problem: TreeProblem, tree: TreeBuilder, open_nodes: list[_OpenNode], cuts: Cuts
) -> tuple[list[_OpenNode], np.ndarray]:
    """Add a level's cuts to the tree, and return the next level's open nodes.

    All the left children come before the right ones, as in Backend.split_columns. Also returns an
    (n_nodes, 2) mask of the children that are open, by parent and side.
    """
    children: tuple[list[_OpenNode], list[_OpenNode]] = [], []
    kept = np.zeros((len(open_nodes), 2), bool)
    for index in np.flatnonzero(cuts.features >= 0):
        (node, centers, tested), feature = open_nodes[index], cuts.features[index]
        values = problem.cut_centers[centers, feature]
        parts = tree.split_centers(node, feature, cuts.thresholds[index], centers, values)
        for side, (child, inherited) in enumerate(parts):
            if len(inherited) > 1 and problem.may_cut(tree.depth[child]):
                children[side].append(_OpenNode(child, inherited, tested.copy()))
                children[side][-1].tested[feature] |= 1 << side
                kept[index, side] = True
    return children[0] + children[1], kept
