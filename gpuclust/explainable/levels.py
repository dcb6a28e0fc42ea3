"""Grow a tree that parts the centres, cutting all the nodes of a level at once."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gpuclust.backends.layout import Array, Cuts, Nodes, SortedColumns
from gpuclust.explainable.sapling import Sapling
from gpuclust.explainable.task import Task
from gpuclust.progress import Progress


class Level(NamedTuple):
    columns: SortedColumns
    nodes: Nodes
    tested: np.ndarray  # (n_nodes, n_features), as Backend.cheapest_cuts takes it
    segments: Array  # the node at each position


class Scoring(ABC):
    """What sets one method apart."""

    rows: Array  # the rows to sort, in the features that cuts may use

    @abstractmethod
    def best_cuts(self, level: Level) -> Cuts: ...

    def drop(self, items: Array, children: Array, center_children: np.ndarray) -> None:  # noqa: B027
        """Set to 0 the children of the items that play no further part. Closed nodes are 0 too."""


class _Open(NamedTuple):
    node: int
    centers: np.ndarray
    tested: np.ndarray


def grow_by_levels(task: Task, scoring: Scoring) -> Sapling:
    backend, xp = task.sample.backend, task.sample.backend.xp
    centers, tree = task.cut_centers, Sapling()
    n, (k, n_features) = len(scoring.rows), centers.shape
    if k == 1:
        return tree
    columns = backend.sort_columns(scoring.rows, backend.asarray(centers))
    opened, sizes = [_Open(0, np.arange(k), np.zeros(n_features, np.int8))], np.array([n + k])
    sides = xp.empty(n + k, np.int8)
    with Progress("tree", k - 1, "cuts") as progress:
        while True:
            offsets = np.append(0, sizes.cumsum())
            places = xp.arange(offsets[-1])
            segments = xp.searchsorted(backend.asarray(offsets[1:]), places, side="right")
            counts = np.array([len(each.centers) for each in opened])
            depth = tree.depth[opened[0].node]
            nodes = Nodes(offsets, counts, np.array([task.least_centers(c, depth) for c in counts]))
            tested = np.array([each.tested for each in opened])
            features, positions, _ = _best_cuts(scoring, Level(columns, nodes, tested, segments))

            along = np.maximum(features, 0)
            items = columns.items.ravel()[backend.asarray(along * offsets[-1])[segments] + places]
            last_left = backend.to_host(items[backend.asarray(np.maximum(positions, 0))])
            thresholds = _values(task, scoring.rows, last_left, along)
            opened, numbers = _split(task, tree, opened, features, thresholds)
            progress.advance(int(np.count_nonzero(features >= 0)))
            if not opened:
                return tree

            goes_right = places > backend.asarray(positions)[segments]
            children = backend.asarray(numbers.ravel())[2 * segments + goes_right]
            center_children = np.zeros(k, np.int32)
            for number, each in enumerate(opened, 1):
                center_children[each.centers] = number
            scoring.drop(items, children, center_children)
            sizes = backend.to_host(xp.bincount(children, minlength=len(opened) + 1))[1:]
            n_left = int(np.count_nonzero(numbers[:, 0]))
            child_sides = np.repeat(
                np.array([-1, 0, 1], np.int8), [1, n_left, len(opened) - n_left]
            )
            sides[items] = backend.asarray(child_sides)[children]
            lengths = int(sizes[:n_left].sum()), int(sizes[n_left:].sum())
            columns = backend.partition_columns(columns, sides, *lengths)


def _best_cuts(scoring: Scoring, level: Level) -> Cuts:
    """Where equal values rule out the balance that a depth limit asks for, do without it."""
    cuts, least = scoring.best_cuts(level), level.nodes.least_centers
    if ((cuts.features < 0) & (least > 1)).any():
        nodes = level.nodes._replace(least_centers=np.where(cuts.features < 0, 1, least))
        return scoring.best_cuts(level._replace(nodes=nodes))
    return cuts


def _split(
    task: Task, tree: Sapling, opened: list[_Open], features: np.ndarray, thresholds: np.ndarray
) -> tuple[list[_Open], np.ndarray]:
    """The open children, left ones first; and their numbers from 1, by parent and side."""
    children: tuple[list[_Open], list[_Open]] = [], []
    numbers = np.zeros((len(opened), 2), np.int32)
    for place in np.flatnonzero(features >= 0):
        (node, own, tested), feature = opened[place], features[place]
        values = task.cut_centers[own, feature]
        parts = tree.split_centers(node, feature, thresholds[place], own, values)
        for side, (child, inherited) in enumerate(parts):
            if len(inherited) > 1 and task.may_cut(tree.depth[child]):
                children[side].append(_Open(child, inherited, tested.copy()))
                children[side][-1].tested[feature] |= 1 << side
                numbers[place, side] = len(children[side])
    numbers[numbers[:, 1] > 0, 1] += len(children[0])
    return children[0] + children[1], numbers


def _values(task: Task, rows: Array, items: np.ndarray, features: np.ndarray) -> np.ndarray:
    backend, n = task.sample.backend, len(rows)
    entries = backend.asarray(np.minimum(items, n - 1).astype(np.int64) * rows.shape[1] + features)
    of_centers = task.cut_centers[np.maximum(items - n, 0), features]
    return np.where(items < n, backend.to_host(rows.ravel()[entries]), of_centers)
