"""Grow a tree that parts the centres, cutting all the nodes of a level at once."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gpuclust.backends.layout import Array, Columns, Cuts, Nodes
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem
from gpuclust.progress import Progress


class Level(NamedTuple):
    columns: Columns
    nodes: Nodes
    tested: np.ndarray  # (n_nodes, n_features), as Backend.cheapest_cuts takes it


class Scoring(ABC):
    """What sets one method apart."""

    rows: Array  # in the features that cuts may use
    owners: Array  # each row's centre, to drop the rows that leave theirs; or empty

    def start(self, columns: Columns) -> None:  # noqa: B027
        """These are the columns of the root."""

    @abstractmethod
    def best_cuts(self, level: Level) -> Cuts: ...

    def drop(self, columns: Columns, rows: Array) -> None:  # noqa: B027
        """These rows have left their centres."""


class _Open(NamedTuple):
    node: int
    centers: np.ndarray
    tested: np.ndarray


def grow_by_levels(task: TreeProblem, scoring: Scoring) -> TreeBuilder:
    backend, centers, tree = task.sample.backend, task.cut_centers, TreeBuilder()
    n, (k, n_features) = len(scoring.rows), centers.shape
    if k == 1:
        return tree
    columns = backend.index_columns(scoring.rows, backend.asarray(centers))
    scoring.start(columns)
    opened, sizes = [_Open(0, np.arange(k), np.zeros(n_features, np.int8))], np.array([n + k])
    with Progress("tree", k - 1, "cuts") as progress:
        while True:
            offsets = np.append(0, sizes.cumsum())
            counts = np.array([len(each.centers) for each in opened])
            depth = tree.depth[opened[0].node]
            nodes = Nodes(offsets, counts, np.array([task.least_centers(c, depth) for c in counts]))
            tested = np.array([each.tested for each in opened])
            cuts = _best_cuts(scoring, Level(columns, nodes, tested))
            opened, kept = _split(task, tree, opened, cuts)
            progress.advance(int(np.count_nonzero(cuts.features >= 0)))
            if not opened:
                return tree
            parts = backend.split_columns(columns, offsets, cuts, kept, scoring.owners)
            columns, sizes = parts.columns, parts.sizes.T[kept.T]
            if len(parts.parted):
                scoring.drop(columns, parts.parted)


def _best_cuts(scoring: Scoring, level: Level) -> Cuts:
    """Where equal values rule out the balance that a depth limit asks for, do without it."""
    cuts, least = scoring.best_cuts(level), level.nodes.least_centers
    if ((cuts.features < 0) & (least > 1)).any():
        nodes = level.nodes._replace(least_centers=np.where(cuts.features < 0, 1, least))
        return scoring.best_cuts(level._replace(nodes=nodes))
    return cuts


def _split(
    task: TreeProblem, tree: TreeBuilder, opened: list[_Open], cuts: Cuts
) -> tuple[list[_Open], np.ndarray]:
    """The open children, left ones first; and which they are, by parent and side."""
    children: tuple[list[_Open], list[_Open]] = [], []
    kept = np.zeros((len(opened), 2), bool)
    for place in np.flatnonzero(cuts.features >= 0):
        (node, own, tested), feature = opened[place], cuts.features[place]
        values = task.cut_centers[own, feature]
        parts = tree.split_centers(node, feature, cuts.thresholds[place], own, values)
        for side, (child, inherited) in enumerate(parts):
            if len(inherited) > 1 and task.may_cut(tree.depth[child]):
                children[side].append(_Open(child, inherited, tested.copy()))
                children[side][-1].tested[feature] |= 1 << side
                kept[place, side] = True
    return children[0] + children[1], kept
