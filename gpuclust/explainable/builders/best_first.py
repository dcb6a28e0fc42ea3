"""Grow a tree by cutting, again and again, the leaf that gains most."""

import heapq
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, Columns, Cuts
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.progress import Progress


class Split(NamedTuple):
    gain: float
    feature: int
    threshold: float


class LazySplit(NamedTuple):
    """A leaf is scanned only once no other is known to gain more than it could."""

    gain: float  # at least that of its offer
    offer: Callable[[], Split | None]


# Given a leaf and its rows, labels it if it is new, and has a prospect if it is to be cut.
LeafScorer = Callable[[int, Columns, bool], LazySplit | None]


def row_columns(backend: Backend, X: Array) -> Columns:
    return backend.index_columns(X, backend.xp.empty((0, X.shape[1])))


def side_of(
    backend: Backend, columns: Columns, feature: int, threshold: float, side: int
) -> Columns:
    """One node's rows on the left (0) or the right (1) of a cut."""
    cuts = Cuts(np.array([feature]), np.array([threshold], np.float64), np.zeros(1))
    offsets, kept = np.array([0, len(columns.members)]), np.array([[side == 0, side == 1]])
    no_labels = backend.xp.empty(0, np.int32)
    return backend.split_columns(columns, offsets, cuts, kept, no_labels).columns


def descend(backend: Backend, tree: TreeBuilder, columns: Columns) -> Iterator[tuple[int, Columns]]:
    """Each node that has rows, with them. A cut is read only after its node has been yielded."""
    waiting = [(0, columns)]
    while waiting:
        node, columns = waiting.pop()
        yield node, columns
        if tree.feature[node] >= 0:
            for side, child in enumerate((tree.left[node], tree.right[node])):
                own = side_of(backend, columns, tree.feature[node], tree.threshold[node], side)
                if len(own.members):
                    waiting.append((child, own))


def grow_best_first(
    backend: Backend,
    X: Array,
    tree: TreeBuilder,
    appraise: LeafScorer,
    max_leaves: int,
    max_depth: int | None,
) -> TreeBuilder:
    """Go on from `tree`, in place. Ties go to the oldest leaf."""
    waiting: list[tuple[float, int, LazySplit | Split, Columns]] = []

    def wait(leaf: int, entry: LazySplit | Split | None, columns: Columns) -> None:
        if entry and (max_depth is None or tree.depth[leaf] < max_depth):
            heapq.heappush(waiting, (-entry.gain, leaf, entry, columns))

    for node, columns in descend(backend, tree, row_columns(backend, X)):
        if tree.feature[node] < 0:
            wait(node, appraise(node, columns, False), columns)

    n_cuts = max_leaves - tree.feature.count(-1)
    with Progress("tree", n_cuts, "cuts") as progress:
        while waiting and n_cuts > 0:
            _, leaf, entry, columns = heapq.heappop(waiting)
            if isinstance(entry, LazySplit):
                wait(leaf, entry.offer(), columns)
                continue
            for side, child in enumerate(tree.split(leaf, entry.feature, entry.threshold)):
                own = side_of(backend, columns, entry.feature, entry.threshold, side)
                wait(child, appraise(child, own, True), own)
            n_cuts -= 1
            progress.advance()
    return tree
